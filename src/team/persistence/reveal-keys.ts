import { type Message, revived } from "../../agent/message.js";
import type { TeamState } from "../team-state.js";

/**
 * Puts the keys back that were blanked in a loaded stage. That cannot be done while it is loaded, since the config
 * that has them may come later. Gives `others` with their keys back too.
 */
export function revealKeys(stage: TeamState, others: Message[] = []): Message[] {
  const { runtime } = stage;
  if (!runtime.hasConcealedKeys) return others;
  const known = new Map<Message, Message>();
  function reveal(saved: Message): Message {
    if (!known.has(saved)) {
      const whole = runtime.revealed(saved);
      known.set(saved, whole === saved ? saved : revived(whole));
    }
    return known.get(saved) as Message;
  }

  const rounds = [...stage.roundOf];
  stage.roundOf.clear();
  for (const [message, round] of rounds) stage.roundOf.set(reveal(message), round);
  stage.history = stage.history.map(reveal);
  for (const seat of [...stage.members.values(), ...stage.absent.values()]) {
    const { role, turn } = seat;
    const memory = role.memory.messages.map(reveal);
    role.memory.truncate(0);
    for (const message of memory) role.memory.append(message);
    seat.inbox = seat.inbox.map(reveal);
    seat.turn = turn && {
      ...turn,
      news: Object.freeze(turn.news.map(reveal)),
      reply: turn.reply && reveal(turn.reply),
      outbox: turn.outbox.map(reveal),
      held: turn.held.map(reveal),
    };
    seat.showCommitted();
  }
  return others.map(reveal);
}
