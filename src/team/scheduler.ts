import type { AgentStep } from "../agent/services.js";
import type { StopReason } from "../util/errors.js";
import type { RoleState } from "./role-state.js";
import type { TeamState } from "./team-state.js";
import { runTurn } from "./turn.js";

export const defaultRounds = 100;

export interface ScheduleOptions {
  readonly lastRound: number;
  /** In an eager team: awaited before a woken role takes its news. */
  readonly beforeTurn?: (role: string) => Promise<void> | undefined;
}

/** Runs turns by the team's schedule until it is idle, or `lastRound` is over. */
export function runSchedule(team: TeamState, parent: AgentStep, options: ScheduleOptions): Promise<StopReason> {
  return (team.schedule === "eager" ? runEagerly : runRounds)(team, parent, options);
}

/** The woken roles run together, and what they publish is delivered when the last has finished, in hiring order. */
async function runRounds(team: TeamState, parent: AgentStep, { lastRound }: ScheduleOptions): Promise<StopReason> {
  const { run } = team;
  for (let woken = team.woken; woken.length > 0; woken = team.woken) {
    // A resumed run may be in the middle of a round.
    const isOpen = woken.some(hasTurn);
    const round = isOpen ? team.round : team.round + 1;
    if (round > lastRound) return "limit";
    run.assertLive();
    const written = isOpen ? undefined : team.record("turn", { round, roles: woken.map(({ role }) => role.name) });
    if (written) await written;
    // Most rounds have one turn.
    if (woken.length === 1) await runTurn(team, parent, woken[0] as RoleState);
    else await run.settle(woken.filter(hasTurn).map((member) => runTurn(team, parent, member)));
    const delivered = team.record("deliver", {});
    // A subscriber may publish from a promise callback.
    if (delivered || team.bus.hasListeners) await delivered;
    const yielding = run.yieldToEventLoop();
    if (yielding) await yielding;
  }
  return "done";
}

/** A role starts as soon as it is woken and free. A turn's round is its distance from the idea. */
async function runEagerly(
  team: TeamState,
  parent: AgentStep,
  { lastRound, beforeTurn }: ScheduleOptions,
): Promise<StopReason> {
  const { run } = team;
  const busy = new Set<RoleState>();
  const errors: unknown[] = [];
  let allDone = (): void => {};

  const roundsFor = (member: RoleState): number[] => openRounds(team, member).filter((round) => round <= lastRound);

  async function takeTurn(member: RoleState): Promise<void> {
    const role = member.role.name;
    const deliver = async (): Promise<void> => {
      if (member.turn?.finished || member.turn?.outbox.length) await team.record("deliver", { role });
    };
    const deliverAndWake = (): Promise<void> => deliver().then(wake);
    try {
      if (beforeTurn && !member.turn) await beforeTurn(role);
      const round = roundsFor(member).reduce((a, b) => Math.max(a, b));
      await (member.turn ? deliverAndWake() : team.record("turn", { round, roles: [role] }));
      await run.yieldToEventLoop();
      if (member.turn) await runTurn(team, parent, member, deliverAndWake);
      await deliver();
    } catch (error) {
      errors.push(error);
    }
    busy.delete(member);
    wake();
  }

  function wake(): void {
    for (const member of errors.length === 0 && !run.signal.aborted ? team.members.values() : []) {
      if (!member.hasWork || busy.has(member) || roundsFor(member).length === 0) continue;
      busy.add(member);
      void takeTurn(member);
    }
    if (busy.size === 0) allDone();
  }

  // Later, so that no turn begins inside the call that published the message.
  const arrivals = team.arrivals$.subscribe(() => queueMicrotask(() => arrivals.closed || wake()));
  await new Promise<void>((resolve) => {
    allDone = () => {
      arrivals.unsubscribe();
      resolve();
    };
    wake();
  });
  run.throwMostSevere(errors);
  if (team.isIdle) return "done";
  run.assertLive();
  return "limit";
}

/** The rounds that are wholly over. */
export function roundsDone(team: TeamState): number {
  const { woken } = team;
  if (team.schedule === "rounds") return woken.some(hasTurn) ? team.round - 1 : team.round;
  return woken
    .flatMap((member) => openRounds(team, member))
    .reduce((min, round) => Math.min(min, round - 1), team.round);
}

function hasTurn({ turn }: RoleState): boolean {
  return turn !== undefined;
}

/** The rounds in which a role has work. */
function openRounds(team: TeamState, { turn, inbox }: RoleState): number[] {
  return turn ? [turn.round] : inbox.map((message) => (team.roundOf.get(message) ?? 0) + 1);
}
