import { isAbsolute } from "node:path";
import type { OpenQuestion, RunResult, StopReason } from "../src/index.js";
import { listOf } from "../src/util/validate.js";
import { describeUsage, say, shortStorage } from "./print.js";

export interface CommandResult extends RunResult {
  readonly questions: readonly OpenQuestion[];
}

/** What the command reports of a run that has stopped. */
export interface CommandOutcome {
  readonly result: CommandResult;
  /** The output to print. Empty if there is none, or if the progress has just shown it. */
  readonly text: string;
  /** More specific explanations of the reasons. */
  readonly why?: Partial<Record<StopReason, string>>;
  /** The roles that still have work. */
  readonly pending?: readonly string[];
  readonly limitWasChosen?: boolean;
  /** The --n-round to suggest for a resume. */
  readonly nextRounds?: number;
}

export function toExitCode({ reason, failure }: Pick<RunResult, "reason" | "failure">, limitWasChosen = false): number {
  return { done: failure ? 1 : 0, limit: limitWasChosen ? 0 : 3, budget: 3, waiting: 3, aborted: 130 }[reason];
}

export function printStopReason({ result, why, pending = [] }: Omit<CommandOutcome, "text">): void {
  const { reason, failure, usage, questions, storage } = result;
  const defaults = {
    done: "nothing is left to do",
    limit: "the rounds ran out",
    budget: "the budget is spent",
    waiting: `no answer came for ${listOf(new Set(questions.map(({ role }) => role)))}`,
    aborted: "it was interrupted",
  };
  say(
    `\nStopped (${reason}): ${why?.[reason] ?? defaults[reason]}. ${describeUsage(usage)}.`,
    reason === "done" && !failure ? "green" : "yellow",
  );
  if (failure) say(`error: ${failure}`, "red");
  if (pending.length > 0) say(`Still to act: ${listOf(pending)}.`);
  if (storage && reason === "done") say(`Saved ${isAbsolute(storage) ? "in" : "as"} ${shortStorage(storage)}.`, "dim");
}
