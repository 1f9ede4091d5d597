import { z } from "zod";
import type { LlmSettings } from "../config/schema.js";
import { type Amount, amountOf, assumedPrice, type Charge, sumDetails } from "../run/budget/ledger.js";
import { type NestedBudget, nestedBudgetsOf } from "../run/budget/nested-budgets.js";
import type { Reservation } from "../run/budget/reservations.js";
import type { Step } from "../run/step.js";
import { CallCosts } from "./call-costs.js";
import type { BaseRequest } from "./layer.js";
import type { Pricer } from "./prices.js";
import type { ModelReply, ModelUsage, ToolCall } from "./provider.js";

const tokens = z.number().nonnegative();
const detail = tokens.optional().catch(undefined);
const reportedSchema = z.object({
  inputTokens: tokens,
  outputTokens: tokens,
  cachedInputTokens: detail,
  cacheWriteTokens: detail,
  reasoningTokens: detail,
  cost: detail,
});
type Tokens = Omit<ModelUsage, "cost">;

/** Reserved for the answer of a model that has given none yet and has no `max_token`. */
const maxAnswerTokens = 128_000;
/** Reserved for an answer however short the others have been, unless `max_token` is less. */
const minAnswerTokens = 4000;
/** An answer this short may finish past a cap: stopped, it would be paid for again on resume. */
const shortAnswerTokens = 1000;
const checkEveryTokens = 50;

/** What a model's answers in this run say about its next one. */
interface AnswerStats {
  readonly costs: CallCosts;
  maxOutput: number;
  /** The maximum by which a prompt was larger than its estimate. */
  maxExtraInput: number;
  /** The batch of the latest answer, and at first one that stands for the start. */
  latest: Batch;
}

/** Requests that were made together, or after answers to the same batch. Their answers are likely to be of one size. */
interface Batch {
  unanswered: number;
  answered: number;
  next?: Batch;
}

const statsByModel = new WeakMap<LlmSettings, AnswerStats>();

/** Writes a charge to the journal as an entry of its own, for a request whose answer is not recorded. */
export function recordCharge({ run, path }: Step, model: string, usage: Charge): void {
  void run.journal.append({ kind: "charge", value: { path, model }, usage });
}

/** Measures one request against the budget: before it starts, while it streams, and when it ends or fails. */
export class Meter {
  readonly #step: Step;
  readonly #llm: LlmSettings;
  readonly #stats: AnswerStats;
  readonly #batch: Batch;
  readonly #promptTokens: number;
  readonly #maxTokens: number;
  /** With the budget that each is on, unless that is the run's own. */
  #reservations: { reservation: Reservation; other?: NestedBudget }[] = [];
  #reported: Tokens | undefined;
  #reportedCost: number | undefined;
  #hasDollarCap = false;
  #bytes = 0;
  #nextCheck = shortAnswerTokens;
  #controller: AbortController | undefined;
  #stopping: NodeJS.Immediate | undefined;

  constructor(step: Step, { model: { llm }, estimate, maxTokens = Infinity }: BaseRequest, pricer: Pricer | undefined) {
    this.#step = step;
    this.#llm = llm;
    this.#stats = statsByModel.get(llm) ?? {
      costs: new CallCosts(llm, pricer),
      maxOutput: 0,
      maxExtraInput: 0,
      latest: { unanswered: 0, answered: 0 },
    };
    statsByModel.set(llm, this.#stats);
    const { latest } = this.#stats;
    this.#batch = latest.next?.unanswered ? latest.next : { unanswered: 0, answered: 0 };
    latest.next = this.#batch;
    this.#batch.unanswered += 1;
    this.#promptTokens = estimate;
    this.#maxTokens = maxTokens;
  }

  /** Waits until the budget has room for the request, or throws the pause. `controller` is aborted if its reply runs past a cap. */
  async reserve(controller: AbortController | undefined): Promise<void> {
    const { run } = this.#step;
    const { signal } = controller ?? run;
    this.#controller = controller;
    // Always inner before outer, so that no two requests can each hold what the other waits for.
    const others = nestedBudgetsOf(this.#step);
    for (const other of [
      ...others.filter(({ isInner }) => isInner),
      undefined,
      ...others.filter(({ isInner }) => !isInner),
    ]) {
      const { ledger, reservations } = other ?? run;
      this.#hasDollarCap ||= ledger.caps.dollars !== undefined;
      const reservation = await reservations.reserve(() => this.#amount("reserve", this.#expected(other)), signal);
      if (reservation) this.#reservations.push({ reservation, other });
      signal.throwIfAborted();
      if (!reservation) throw this.#pause(ledger.exhausted(), other);
    }
  }

  #pause(cap: string | undefined, other: NestedBudget | undefined): Error {
    other?.onSpent?.(cap);
    if (other) this.#step.warn("CONFIG", `The budget of ${other.owner}, ${cap}, is spent. Raise that one to go on.`);
    return this.#step.run.budgetSpent(cap);
  }

  /** Counts a piece of the reply. */
  count(piece: string): void {
    // Judged by what came before this piece, so that a reply that arrives whole is never thrown away.
    if (this.#outputTokens >= this.#nextCheck) this.#check();
    this.#bytes += Buffer.byteLength(piece);
  }

  #check(): void {
    const used = this.#amount("running", this.#estimate);
    const passed = this.#reservations
      .map(({ reservation, other }) => ({ cap: reservation.update(used), other }))
      .find(({ cap }) => cap);
    this.#nextCheck = this.#outputTokens + (passed ? shortAnswerTokens : checkEveryTokens);
    if (!passed) return;
    const stop = (): void => this.#controller?.abort(this.#pause(passed.cap, passed.other));
    // The end of the reply may be here already, so what has arrived is read first.
    if (this.#stopping) stop();
    else this.#stopping = setImmediate(stop);
  }

  /** Accounting never fails a call: counts that make no sense are left out. */
  report(usage: ModelReply["usage"]): void {
    const parsed = usage && reportedSchema.safeParse(usage).data;
    if (!parsed) return;
    const hasTokens = parsed.inputTokens + parsed.outputTokens > 0;
    if (hasTokens) this.#reported = consistentTokens(parsed);
    if (hasTokens || parsed.cost) this.#reportedCost = parsed.cost;
  }

  /** The charge of a request that was answered. The step that asked writes it to the journal. */
  finish(toolCalls: readonly ToolCall[] = []): Charge {
    // A provider may hand on a tool call only at the end.
    if (toolCalls.length > 0) this.#bytes = Math.max(this.#bytes, Buffer.byteLength(JSON.stringify(toolCalls)));
    const charge = this.#charge();
    this.#step.run.ledger.expect(charge);
    this.#end(charge);
    return charge;
  }

  /** Charges a request that failed, if the model had begun to answer it. */
  fail(): void {
    const usage = this.#reported || this.#reportedCost || this.#bytes > 0 ? this.#charge() : undefined;
    if (usage) recordCharge(this.#step, this.#llm.model, usage);
    this.#end(usage);
  }

  #end(charge: Charge | undefined): void {
    const stats = this.#stats;
    this.#batch.unanswered -= 1;
    if (charge) {
      this.#batch.answered += 1;
      stats.latest = this.#batch;
      stats.maxOutput = Math.max(stats.maxOutput, charge.outputTokens);
      stats.maxExtraInput = Math.max(stats.maxExtraInput, charge.inputTokens - this.#promptTokens);
    }
    clearImmediate(this.#stopping);
    for (const { reservation, other } of this.#reservations.splice(0)) {
      if (charge) other?.charge(charge);
      reservation.release();
    }
  }

  /**
   * Short answers so far say little about a new fan-out, so the reserve falls only as its own answers come in.
   * Similar runs under one budget are a fan-out too, in which each finished run counts as an answer.
   */
  #expected(budget: NestedBudget | undefined): Tokens {
    const { maxOutput, maxExtraInput, latest } = this.#stats;
    const { runs = 0, maxOutput: maxOfRuns = 0 } = budget?.finished ?? {};
    const answers = runs + this.#batch.answered + (latest.answered > 0 && latest !== this.#batch ? 1 : 0);
    const cautious = Math.min(this.#maxTokens, Math.max(Math.ceil(maxAnswerTokens / (answers + 1)), minAnswerTokens));
    return {
      inputTokens: this.#promptTokens + maxExtraInput,
      outputTokens: Math.max(maxOutput, Math.min(maxOfRuns, this.#maxTokens), cautious),
    };
  }

  get #outputTokens(): number {
    return Math.ceil(this.#bytes / 4);
  }

  get #estimate(): Tokens {
    return { inputTokens: this.#promptTokens, outputTokens: this.#outputTokens };
  }

  #charge(): Charge {
    const usage = this.#reported ?? this.#estimate;
    const cost = this.#stats.costs.charge({ ...usage, cost: this.#reportedCost });
    // Not before the call, since the server may report its cost.
    if (cost === null && this.#hasDollarCap) this.#warnOfUnknownPrice();
    return { ...usage, cost, ...(!this.#reported && { estimated: true }) };
  }

  #amount(kind: "reserve" | "running", usage: Tokens): Amount {
    return amountOf({ ...usage, cost: this.#stats.costs[kind](usage) });
  }

  #warnOfUnknownPrice(): void {
    const { input, output } = assumedPrice;
    this.#step.warn(
      "UNKNOWN_PRICE",
      `The price of ${this.#llm.model} is unknown, so the budget counts $${input} for a million input tokens and ` +
        `$${output} for a million output tokens. Set input_price and output_price in its config, to 0 if it is free.`,
    );
  }
}

/** Keeps each part within its total, and leaves out those that are 0. */
function consistentTokens({ inputTokens, outputTokens, ...parts }: Tokens): Tokens {
  const cachedInputTokens = Math.min(parts.cachedInputTokens ?? 0, inputTokens);
  const cacheWriteTokens = Math.min(parts.cacheWriteTokens ?? 0, inputTokens - cachedInputTokens);
  const reasoningTokens = Math.min(parts.reasoningTokens ?? 0, outputTokens);
  return { inputTokens, outputTokens, ...sumDetails({ cachedInputTokens, cacheWriteTokens, reasoningTokens }) };
}
