import type { Caps, Usage } from "../src/run/budget/ledger.js";

export interface BudgetFlags {
  readonly investment?: number;
  readonly maxTokens?: number;
  readonly maxCalls?: number;
}

/** The caps that these flags give, if any. */
export function toCaps({ investment, maxTokens, maxCalls }: BudgetFlags): Caps | undefined {
  const caps = Object.entries({ dollars: investment, tokens: maxTokens, calls: maxCalls });
  const given = caps.filter(([, cap]) => cap !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

/** The flags that double the caps which have stopped a run. */
export function doubleSpentCaps({ dollars, tokens, calls }: Caps, usage: Usage): BudgetFlags {
  const doubled = (used: number, cap = Infinity): number | undefined => (used >= cap ? used * 2 || 1 : undefined);
  const [maxTokens, maxCalls] = [doubled(usage.inputTokens + usage.outputTokens, tokens), doubled(usage.calls, calls)];
  // With an unknown price there is no cost to compare.
  const isSpent = dollars !== undefined && ((usage.cost ?? 0) >= dollars || !(maxTokens ?? maxCalls));
  const investment = Math.ceil(Math.max(usage.cost ?? 0, dollars ?? 0) * 200) / 100 || 1;
  return { ...(isSpent && { investment }), ...(maxTokens && { maxTokens }), ...(maxCalls && { maxCalls }) };
}

export function budgetArguments({ investment, maxTokens, maxCalls }: BudgetFlags): string[] {
  const flags = Object.entries({ "--investment": investment, "--max-tokens": maxTokens, "--max-calls": maxCalls });
  return flags.flatMap(([flag, value]) => (value === undefined ? [] : [flag, String(value)]));
}
