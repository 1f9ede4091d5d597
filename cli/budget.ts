import { createRun } from "../src/agent/services.js";
import { restoreGraph } from "../src/graph/graph-file.js";
import type { Budget, Usage } from "../src/index.js";
import { FolderStore } from "../src/store/folder-store.js";

type Caps = Exclude<Budget, number>;

export interface BudgetFlags {
  readonly investment?: number;
  readonly maxTokens?: number;
  readonly maxCalls?: number;
}

/** The caps that these flags give, if any. */
export function capsOf({ investment, maxTokens, maxCalls }: BudgetFlags): Caps | undefined {
  const caps = Object.entries({ dollars: investment, tokens: maxTokens, calls: maxCalls });
  const given = caps.filter(([, cap]) => cap !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

/** The run option for these flags. Each replaces one cap, and the others stay as the run would have had them. */
export async function budgetOf(flags: BudgetFlags, present: () => Caps | Promise<Caps>): Promise<Caps | undefined> {
  const given = capsOf(flags);
  return given && { ...(await present()), ...given };
}

/** The caps of a saved run of a graph or a workflow, which have none of their own. */
export async function savedCaps(name: string, storage: string | false | undefined): Promise<Caps> {
  if (!storage) return {};
  const run = createRun(name);
  restoreGraph(run, await new FolderStore(storage).load());
  return run.ledger.caps;
}

/** The flags that double the caps which have stopped a run. */
export function raised({ dollars, tokens, calls }: Caps, usage: Usage): BudgetFlags {
  const doubled = (used: number, cap = Infinity): number | undefined => (used >= cap ? used * 2 || 1 : undefined);
  const [maxTokens, maxCalls] = [doubled(usage.inputTokens + usage.outputTokens, tokens), doubled(usage.calls, calls)];
  // With an unknown price there is no cost to compare.
  const isSpent = dollars !== undefined && ((usage.cost ?? 0) >= dollars || !(maxTokens ?? maxCalls));
  const investment = Math.ceil(Math.max(usage.cost ?? 0, dollars ?? 0) * 200) / 100 || 1;
  return { ...(isSpent && { investment }), ...(maxTokens && { maxTokens }), ...(maxCalls && { maxCalls }) };
}

export function budgetWords({ investment, maxTokens, maxCalls }: BudgetFlags): string[] {
  const flags = Object.entries({ "--investment": investment, "--max-tokens": maxTokens, "--max-calls": maxCalls });
  return flags.flatMap(([flag, value]) => (value === undefined ? [] : [flag, String(value)]));
}
