import { findVendor } from "../config/api-types.js";
import type { LlmSettings } from "../config/schema.js";
import { assumedPrice } from "../run/budget/ledger.js";
import { configuredPricer, type Pricer } from "./prices.js";
import type { ModelUsage } from "./provider.js";

/** A server's cost above these dollars for a call, plus these for each token, is in some other unit. */
const maxCost = { perCall: 5, perToken: 0.001 };
/** A fee on a very short call says little about a long one, so it raises a reserve by this factor at most. */
const maxReserveRatio = 10;

const assumed = configuredPricer({
  input_price: assumedPrice.input,
  output_price: assumedPrice.output,
  cached_input_price: assumedPrice.input / 10,
}) as Pricer;

/** What one model's calls cost in a run: by its prices, and by the costs that its server has reported so far. */
export class CallCosts {
  readonly #pricer: Pricer | undefined;
  readonly #isConfigured: boolean;
  /** True until the first answer of a service that is known to report costs. */
  #awaitsCost: boolean;
  /** The sum of the reported costs, and of the same calls at the base price. */
  #reported = 0;
  #base = 0;
  #maxRatio = 0;

  constructor(llm: LlmSettings, pricer: Pricer | undefined) {
    this.#pricer = pricer;
    this.#isConfigured = configuredPricer(llm) !== undefined;
    this.#awaitsCost = (findVendor(llm.base_url)?.[0] ?? llm.api_type) === "openrouter";
  }

  /** The cost of a call that has ended, or null if nothing tells. */
  charge(usage: ModelUsage): number | null {
    this.#awaitsCost = false;
    if (this.#isConfigured || !this.#isSane(usage)) return this.#estimate(usage);
    const base = this.#basePrice(usage);
    this.#reported += usage.cost;
    this.#base += base;
    if (base > 0) this.#maxRatio = Math.max(this.#maxRatio, usage.cost / base);
    return usage.cost;
  }

  /** What a reply has cost so far. At the assumed price, a cheap first reply could be stopped before its cost is known. */
  running(usage: ModelUsage): number | null {
    return this.#estimate(usage) ?? (this.#awaitsCost ? 0 : null);
  }

  /** The most that a call is likely to cost: at the highest rate so far, and with all input written to a cache. */
  reserve(usage: ModelUsage): number | null {
    const highest = (price: Pricer): number =>
      Math.max(price(usage), price({ ...usage, cacheWriteTokens: usage.inputTokens }));
    const listed = this.#pricer ? highest(this.#pricer) : null;
    if (this.#base === 0) return listed;
    return Math.max(listed ?? 0, highest(this.#basePrice) * Math.min(this.#maxRatio, maxReserveRatio));
  }

  #estimate(usage: ModelUsage): number | null {
    if (this.#pricer) return this.#pricer(usage);
    return this.#base > 0 ? (assumed(usage) * this.#reported) / this.#base : null;
  }

  readonly #basePrice: Pricer = (usage) => this.#pricer?.(usage) || assumed(usage);

  #isSane(usage: ModelUsage): usage is ModelUsage & { cost: number } {
    const { cost, inputTokens, outputTokens } = usage;
    // A gateway that does not bill a call itself may say 0, although the vendor does.
    if (cost === undefined || (cost === 0 && this.#pricer?.(usage))) return false;
    return cost <= maxCost.perCall + (inputTokens + outputTokens) * maxCost.perToken;
  }
}
