import { z } from "zod";

const count = z.number().nonnegative();

export const usageSchema = z.object({
  calls: count,
  inputTokens: count,
  outputTokens: count,
  /** The parts of `inputTokens` that were read from a cache, and written to one. Absent if 0. */
  cachedInputTokens: count.optional(),
  cacheWriteTokens: count.optional(),
  /** The part of `outputTokens` that was reasoning, where the server says. */
  reasoningTokens: count.optional(),
  /** US dollars, or null where a price is unknown. */
  cost: count.nullable(),
});
/** A total of model calls, tokens and cost. The cost is in US dollars, or null if a price is unknown. */
export type Usage = z.infer<typeof usageSchema>;

/** What one call used. */
export const chargeSchema = usageSchema.omit({ calls: true }).extend({
  /** True if the server gave no counts, so that these are estimates. */
  estimated: z.literal(true).optional(),
});
/** The tokens and cost of one model call. */
export type Charge = z.infer<typeof chargeSchema>;

const detailKeys = ["cachedInputTokens", "cacheWriteTokens", "reasoningTokens"] as const;
type TokenDetails = Pick<Usage, (typeof detailKeys)[number]>;

/** Adds up the optional token counts, and leaves out those that are 0. */
export function sumDetails(a: TokenDetails, b: TokenDetails = {}): TokenDetails {
  const sums: TokenDetails = {};
  for (const key of detailKeys) if (a[key] || b[key]) sums[key] = (a[key] ?? 0) + (b[key] ?? 0);
  return sums;
}

// Infinity lifts a cap, and JSON says that by leaving the key out.
const cap = z.union([count, z.literal(Infinity).transform(() => undefined)], "expected a number, 0 or more").optional();
export const capsSchema = z.strictObject({ dollars: cap, tokens: cap, calls: cap });
export const budgetSchema = z.preprocess(
  (given) => (typeof given === "number" ? { dollars: given } : given),
  capsSchema,
);

/** US dollars, or caps on any of dollars, tokens and calls. */
export type Budget = number | z.input<typeof capsSchema>;

export type Caps = z.output<typeof capsSchema>;

/** What a run saves of its limits. `invested` is the program's own budget, which a run option may have gone over. */
export const limitsSchema = z.object({ budget: capsSchema, invested: capsSchema.optional() });
export type Limits = z.output<typeof limitsSchema>;

/** US dollars for a million tokens of a model whose price is unknown. It is high, so that the real cost stays under the cap. */
export const assumedPrice = { input: 15, output: 75 } as const;

/** What counts against a budget. */
export interface Amount {
  dollars: number;
  tokens: number;
}

export function amountOf({ inputTokens, outputTokens, cost }: Charge): Amount {
  const dollars = cost ?? (inputTokens * assumedPrice.input + outputTokens * assumedPrice.output) / 1e6;
  return { dollars, tokens: inputTokens + outputTokens };
}

/** `cost` is the part that is known. `assumedCost` is that of the `unpricedCalls`, at the assumed price. */
export const spendingSchema = usageSchema.extend({ cost: count, unpricedCalls: count, assumedCost: count.optional() });
export type Spending = z.infer<typeof spendingSchema>;

/** The one account of a run, shared by all its roles and models. */
export class Ledger {
  spent: Spending = { calls: 0, inputTokens: 0, outputTokens: 0, cost: 0, unpricedCalls: 0 };
  /** Calls that are paid for and not in the journal yet. */
  readonly #unrecorded = new Set<Charge>();
  #caps: Caps = {};
  #invested: Caps | undefined;
  /** What a run option has set, and the limits of a loaded run. Both wait for the next start. */
  #option: Caps | undefined;
  #loaded: Limits | undefined;

  /** The caps in force. A loaded run keeps its own, unless a run option or a changed `invest` replaces them. */
  get caps(): Caps {
    const loaded = this.#loaded;
    if (this.#option || !loaded) return this.#option ?? this.#caps;
    const invested = this.#invested;
    return invested && !areEqual(invested, loaded.invested ?? loaded.budget) ? invested : loaded.budget;
  }

  /** The program's own budget, if it has set one. */
  get invested(): Caps | undefined {
    return this.#invested;
  }

  get limits(): Limits {
    return { budget: this.caps, invested: this.#invested ?? this.#loaded?.invested ?? {} };
  }

  /** Sets the program's own budget. */
  invest(caps: Caps): void {
    this.#caps = this.#invested = caps;
    this.#option = undefined;
  }

  /** Sets the budget of this run, over the program's own and over a saved one. */
  override(caps: Caps): void {
    this.#option = caps;
  }

  load(limits: Limits): void {
    this.#loaded = limits;
  }

  /** Settles which caps are in force, as the run starts. */
  start(): Limits {
    const { limits } = this;
    this.#caps = limits.budget;
    if (Object.values(limits.invested ?? {}).some((cap) => cap !== undefined)) this.#invested = limits.invested;
    this.#option = this.#loaded = undefined;
    return limits;
  }

  get usage(): Usage {
    const { calls, inputTokens, outputTokens, cost, unpricedCalls } = this.spent;
    return { calls, inputTokens, outputTokens, ...sumDetails(this.spent), cost: unpricedCalls > 0 ? null : cost };
  }

  /** Counts a charge against the caps until `add` is given it. */
  expect(charge: Charge): void {
    this.#unrecorded.add(charge);
  }

  add(charge: Charge): void {
    const { spent } = this;
    this.#unrecorded.delete(charge);
    spent.calls += 1;
    spent.inputTokens += charge.inputTokens;
    spent.outputTokens += charge.outputTokens;
    Object.assign(spent, sumDetails(spent, charge));
    if (charge.cost !== null) spent.cost = rounded(spent.cost + charge.cost);
    else {
      spent.unpricedCalls += 1;
      spent.assumedCost = rounded((spent.assumedCost ?? 0) + amountOf(charge).dollars);
    }
  }

  /** Which cap forbids another call, if any does once `running` is added. */
  exhausted(running = { dollars: 0, tokens: 0, calls: 0 }): string | undefined {
    const { calls = Infinity } = this.caps;
    const made = this.spent.calls + this.#unrecorded.size + running.calls;
    return this.passed(running) ?? (made >= calls ? `${calls} calls` : undefined);
  }

  /** Which cap on dollars or tokens is reached, if any is once `running` is added. */
  passed(running: Amount): string | undefined {
    const { caps, spent } = this;
    if (caps.dollars === undefined && caps.tokens === undefined) return undefined;
    let dollars = spent.cost + (spent.assumedCost ?? 0) + running.dollars;
    let tokens = spent.inputTokens + spent.outputTokens + running.tokens;
    for (const charge of this.#unrecorded) {
      const amount = amountOf(charge);
      dollars += amount.dollars;
      tokens += amount.tokens;
    }
    if (rounded(dollars) >= (caps.dollars ?? Infinity)) return `$${caps.dollars}`;
    return tokens >= (caps.tokens ?? Infinity) ? `${caps.tokens} tokens` : undefined;
  }
}

function areEqual(a: Caps, b: Caps): boolean {
  return a.dollars === b.dollars && a.tokens === b.tokens && a.calls === b.calls;
}

/** Keeps ten calls at $0.10 from adding up to just under $1. */
function rounded(dollars: number): number {
  return Math.round(dollars * 1e12) / 1e12;
}
