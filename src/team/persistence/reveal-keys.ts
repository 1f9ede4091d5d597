import { type Message, revived } from "../../agent/message.js";
import type { TeamState } from "../team-state.js";

/**
 * Puts the keys back that were concealed in a loaded team. That cannot be done while it is loaded, since the config
 * that has them may come later.
 */
export function revealKeys(team: TeamState): void {
  const { run } = team;
  if (!run.hasConcealedKeys) return;
  const known = new Map<Message, Message>();
  function reveal(saved: Message): Message {
    if (!known.has(saved)) {
      const whole = run.reveal(saved);
      known.set(saved, whole === saved ? saved : revived(whole));
    }
    return known.get(saved) as Message;
  }

  const rounds = [...team.roundOf];
  team.roundOf.clear();
  for (const [message, round] of rounds) team.roundOf.set(reveal(message), round);
  team.history = team.history.map(reveal);
  team.ideas = team.ideas.map(reveal);
  for (const member of [...team.members.values(), ...team.absent.values()]) {
    const { role, turn, data, plan, inbox } = member;
    member.load({
      data: data.reveal(),
      plan: plan.reveal(),
      memory: role.memory.get().map(reveal),
      inbox: inbox.map(reveal),
      turn: turn && {
        ...turn,
        news: Object.freeze(turn.news.map(reveal)),
        reply: turn.reply && reveal(turn.reply),
        outbox: turn.outbox.map(reveal),
        held: turn.held.map(reveal),
      },
    });
    member.writeToRole();
  }
}
