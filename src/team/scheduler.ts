import type { Step } from "../run/step.js";
import type { StopReason } from "../util/errors.js";
import type { RoleState } from "./role-state.js";
import type { TeamState } from "./team-state.js";
import { runTurn } from "./turn.js";

export const defaultRounds = 100;

/** Plays by the stage's schedule until it is idle, or `lastRound` is over. */
export function runSchedule(stage: TeamState, scope: Step, lastRound: number): Promise<StopReason> {
  return (stage.schedule === "eager" ? playEagerly : playRounds)(stage, scope, lastRound);
}

/** The woken roles run together, and what they publish is delivered when the last has finished, in hiring order. */
async function playRounds(stage: TeamState, scope: Step, lastRound: number): Promise<StopReason> {
  const { runtime } = stage;
  while (!stage.isIdle) {
    if (roundsDone(stage) >= lastRound) return "limit";
    runtime.assertLive();
    const seats = [...stage.members.values()];
    if (!seats.some((seat) => seat.turn)) {
      const roles = seats.filter((seat) => seat.hasWork).map((seat) => seat.role.name);
      await stage.record("turn", { round: stage.round + 1, roles });
    }
    const turns = seats.filter((seat) => seat.turn).map((seat) => runTurn(runtime, scope, seat));
    // Most rounds have one.
    if (turns.length === 1) await turns[0];
    else await runtime.settle(turns);
    await stage.record("deliver", {});
    await runtime.yieldToEventLoop();
  }
  return "done";
}

/** A role starts as soon as it is woken and free. A turn's round is its distance from the idea. */
async function playEagerly(stage: TeamState, scope: Step, lastRound: number): Promise<StopReason> {
  const { runtime } = stage;
  const playing = new Set<RoleState>();
  const errors: unknown[] = [];
  let allDone = (): void => {};

  const roundsFor = (seat: RoleState): number[] => roundsOpenTo(stage, seat).filter((round) => round <= lastRound);

  async function play(seat: RoleState): Promise<void> {
    const role = seat.role.name;
    const deliver = async (): Promise<void> => {
      if (seat.turn?.finished || seat.turn?.outbox.length) await stage.record("deliver", { role });
    };
    const deliverAndWake = (): Promise<void> => deliver().then(wake);
    try {
      if (runtime.recording && !seat.turn && scope.path === "") await runtime.recording.turnOfRole(role);
      const round = roundsFor(seat).reduce((a, b) => Math.max(a, b));
      await (seat.turn ? deliverAndWake() : stage.record("turn", { round, roles: [role] }));
      await runtime.yieldToEventLoop();
      if (seat.turn) await runTurn(runtime, scope, seat, deliverAndWake);
      await deliver();
    } catch (error) {
      errors.push(error);
    }
    playing.delete(seat);
    wake();
  }

  function wake(): void {
    for (const seat of errors.length === 0 && !runtime.signal.aborted ? stage.members.values() : []) {
      if (!seat.hasWork || playing.has(seat) || roundsFor(seat).length === 0) continue;
      playing.add(seat);
      void play(seat);
    }
    if (playing.size === 0) allDone();
  }

  // Later, so that the message has reached every seat before any turn begins.
  stage.onArrival = () => queueMicrotask(() => stage.onArrival && wake());
  await new Promise<void>((resolve) => {
    allDone = () => {
      stage.onArrival = undefined;
      resolve();
    };
    wake();
  });
  runtime.throwMostSevere(errors);
  if (stage.isIdle) return "done";
  runtime.assertLive();
  return "limit";
}

/** The rounds that are wholly over. */
export function roundsDone(stage: TeamState): number {
  const seats = [...stage.members.values()];
  if (stage.schedule === "rounds") return seats.some((seat) => seat.turn) ? stage.round - 1 : stage.round;
  return seats
    .flatMap((seat) => roundsOpenTo(stage, seat))
    .reduce((least, round) => Math.min(least, round - 1), stage.round);
}

function roundsOpenTo(stage: TeamState, { turn, inbox }: RoleState): number[] {
  return turn ? [turn.round] : inbox.map((message) => (stage.roundOf.get(message) ?? 0) + 1);
}
