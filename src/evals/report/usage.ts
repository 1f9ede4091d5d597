import { type Charge, sumDetails, type Usage } from "../../run/budget/ledger.js";

export const noUsage: Usage = Object.freeze({ calls: 0, inputTokens: 0, outputTokens: 0, cost: 0 });

/** Adds a usage, or the charge of one call. The cost is unknown if that of either is. */
export function addUsage(a: Usage, b: Usage | Charge): Usage {
  return {
    calls: a.calls + ("calls" in b ? b.calls : 1),
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    ...sumDetails(a, b),
    cost: a.cost === null || b.cost === null ? null : Math.round((a.cost + b.cost) * 1e12) / 1e12,
  };
}
