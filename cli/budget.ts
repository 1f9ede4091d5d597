import type { BudgetFlags } from "../src/history/resume-command.js";
import type { Caps } from "../src/run/budget/ledger.js";

export { type BudgetFlags, budgetArguments, doubleSpentCaps } from "../src/history/resume-command.js";

/** The caps that these flags give, if any. */
export function toCaps({ investment, maxTokens, maxCalls }: BudgetFlags): Caps | undefined {
  const caps = Object.entries({ dollars: investment, tokens: maxTokens, calls: maxCalls });
  const given = caps.filter(([, cap]) => cap !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}
