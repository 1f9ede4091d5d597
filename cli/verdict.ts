import type { RunResult } from "../src/index.js";
import { listOf } from "../src/util/validate.js";
import type { Played } from "./players.js";
import { describeUsage, say, shortPath } from "./print.js";

export function exitCodeOf({ reason, failure }: Pick<RunResult, "reason" | "failure">, limitWasChosen = false): number {
  return { done: failure ? 1 : 0, limit: limitWasChosen ? 0 : 3, budget: 3, waiting: 3, aborted: 130 }[reason];
}

interface Stopped extends Pick<Played, "why" | "pending"> {
  readonly result: Pick<Played["result"], "reason" | "failure" | "usage" | "questions" | "storage">;
}

export function sayWhy({ result: { reason, failure, usage, questions, storage }, why, pending = [] }: Stopped): void {
  const usual = {
    done: "nothing is left to do",
    limit: "the rounds ran out",
    budget: "the budget is spent",
    waiting: `no answer came for ${listOf(new Set(questions.map(({ role }) => role)))}`,
    aborted: "it was interrupted",
  };
  say(
    `\nStopped (${reason}): ${why?.[reason] ?? usual[reason]}. ${describeUsage(usage)}.`,
    reason === "done" && !failure ? "green" : "yellow",
  );
  if (failure) say(`error: ${failure}`, "red");
  if (pending.length > 0) say(`Still to act: ${listOf(pending)}.`);
  if (storage && reason === "done") say(`Saved in ${shortPath(storage)}.`, "dim");
}
