import { z } from "zod";

const count = z.number().nonnegative();

export const usageSchema = z.object({
  calls: count,
  inputTokens: count,
  outputTokens: count,
  /** US dollars, or null where a price is unknown. */
  cost: count.nullable(),
});
export type Usage = z.infer<typeof usageSchema>;

/** What one call used. */
export const chargeSchema = usageSchema.omit({ calls: true }).extend({
  cachedInputTokens: count.optional(),
  /** True if the server gave no counts, so that these are estimates. */
  estimated: z.literal(true).optional(),
});
export type Charge = z.infer<typeof chargeSchema>;

// Infinity lifts a cap, and JSON says that by leaving the key out.
const cap = z.union([count, z.literal(Infinity).transform(() => undefined)], "expected a number, 0 or more").optional();
export const capsSchema = z.strictObject({ dollars: cap, tokens: cap, calls: cap });
export const budgetSchema = z.preprocess(
  (given) => (typeof given === "number" ? { dollars: given } : given),
  capsSchema,
);

/** US dollars, or caps on any of dollars, tokens and calls. */
export type Budget = number | z.input<typeof capsSchema>;

export const spendingSchema = usageSchema.extend({ cost: count, unpricedCalls: count });

/** The one account of a run, shared by all its roles and models. */
export class Ledger {
  caps: z.output<typeof capsSchema> = {};
  capsWereGiven = false;
  /** Here `cost` is the part that is known, so that a budget still binds the priced models. */
  spent: z.infer<typeof spendingSchema> = { calls: 0, inputTokens: 0, outputTokens: 0, cost: 0, unpricedCalls: 0 };
  /** Calls that have started and are not in the journal yet. They count against the caps as far as they are known. */
  readonly inFlight = new Set<Charge>();

  /** The caps that the program has set, if it has set any. */
  get givenCaps(): Ledger["caps"] | undefined {
    return this.capsWereGiven ? this.caps : undefined;
  }

  get usage(): Usage {
    const { unpricedCalls, ...usage } = this.spent;
    return { ...usage, cost: unpricedCalls > 0 ? null : usage.cost };
  }

  add(charge: Charge): void {
    this.inFlight.delete(charge);
    this.spent.calls += 1;
    this.spent.inputTokens += charge.inputTokens;
    this.spent.outputTokens += charge.outputTokens;
    if (charge.cost === null) this.spent.unpricedCalls += 1;
    // Rounding keeps ten calls at $0.10 from adding up to just under $1.
    else this.spent.cost = Math.round((this.spent.cost + charge.cost) * 1e12) / 1e12;
  }

  /** Which cap forbids another call, if any does. */
  exhausted(): string | undefined {
    const { dollars, tokens, calls } = this.caps;
    const total = (of: (charge: Charge) => number): number =>
      [this.spent, ...this.inFlight].reduce((sum, charge) => sum + of(charge), 0);
    if (dollars !== undefined && total(({ cost }) => cost ?? 0) >= dollars) return `$${dollars}`;
    if (tokens !== undefined && total((used) => used.inputTokens + used.outputTokens) >= tokens)
      return `${tokens} tokens`;
    return calls !== undefined && this.spent.calls + this.inFlight.size >= calls ? `${calls} calls` : undefined;
  }
}
