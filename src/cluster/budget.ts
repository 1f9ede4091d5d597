import { z } from "zod";
import { configure } from "../agent/run-options.js";
import type { AgentRun } from "../agent/services.js";
import type { Budget, Caps } from "../run/budget/ledger.js";

const capNames = ["dollars", "tokens", "calls"] as const;

/** The caps that a submit or a resume gave. Null removes one, and one that is left out stays as it is. */
export const capChangesSchema = z.partialRecord(z.enum(capNames), z.number().nonnegative().nullable());
type CapChanges = z.infer<typeof capChangesSchema>;

export function toCapChanges(budget: Budget | undefined): CapChanges | undefined {
  // JSON leaves undefined out, and has null for Infinity.
  return budget === undefined
    ? undefined
    : JSON.parse(JSON.stringify(typeof budget === "number" ? { dollars: budget } : budget));
}

/**
 * Sets the caps of a new or loaded run. Each stays as it is (in a new run, the team's own) unless `changes` has
 * another, and is never above the worker's `max`.
 */
export function applyBudget(run: AgentRun, changes: CapChanges = {}, max: Caps = {}): void {
  const { ledger, reporter } = run;
  const budget: Caps = {};
  for (const name of capNames) {
    const requested = (name in changes ? changes[name] : ledger.caps[name]) ?? Infinity;
    const cap = Math.min(requested, max[name] ?? Infinity);
    if (cap < Infinity) budget[name] = cap;
    if (cap === requested || !(name in changes)) continue;
    const what = `The worker allows a run at most ${JSON.stringify(max)}, so the budget given was lowered.`;
    reporter.warn({}, "CONFIG", `${what} For more, raise the worker's budget, and resume the run with yours.`);
  }
  configure(run, { budget });
}
