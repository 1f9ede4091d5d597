import { z } from "zod";
import { configure } from "../agent/run-options.js";
import type { AgentRun } from "../agent/services.js";
import type { Budget, Ledger } from "../run/budget/ledger.js";

const capNames = ["dollars", "tokens", "calls"] as const;

/** The caps that a submit or a resume gave. Null lifts one, and one that is left out stays as it is. */
export const capChangesSchema = z.partialRecord(z.enum(capNames), z.number().nonnegative().nullable());
type CapChanges = z.infer<typeof capChangesSchema>;

export function capChangesOf(budget: Budget | undefined): CapChanges | undefined {
  // JSON leaves undefined out, and has null for Infinity.
  return budget === undefined
    ? undefined
    : JSON.parse(JSON.stringify(typeof budget === "number" ? { dollars: budget } : budget));
}

/**
 * Restores the run, if it is saved, and sets its caps. Each is the one that the run had (in a new run, the team's own)
 * unless `changes` has another, and never more than the worker's `most`.
 */
export function restoreWithBudget(
  run: AgentRun,
  restore: (() => void) | undefined,
  changes: CapChanges = {},
  most: Ledger["caps"] = {},
): void {
  const { ledger, reporter } = run;
  restore?.();
  const budget: Ledger["caps"] = {};
  for (const name of capNames) {
    const wanted = (name in changes ? changes[name] : ledger.caps[name]) ?? Infinity;
    const cap = Math.min(wanted, most[name] ?? Infinity);
    if (cap < Infinity) budget[name] = cap;
    if (cap === wanted || !(name in changes)) continue;
    const what = `The worker allows a run at most ${JSON.stringify(most)}, so the budget given was lowered.`;
    reporter.warn({}, "CONFIG", `${what} For more, raise the worker's budget, and resume the run with yours.`);
  }
  configure(run, { budget });
}
