import { z } from "zod";
import type { LlmSettings } from "../config/schema.js";
import { amountOf, assumedPrice, type Charge } from "../run/budget/ledger.js";
import { type NestedBudget, nestedBudgetsOf } from "../run/budget/nested-budgets.js";
import type { Reservation } from "../run/budget/reservations.js";
import type { Step } from "../run/step.js";
import type { BaseRequest } from "./layer.js";
import type { Pricer } from "./prices.js";
import type { ModelReply, ToolCall } from "./provider.js";

const tokens = z.number().nonnegative();
const reportedSchema = z.object({ inputTokens: tokens, outputTokens: tokens, cachedInputTokens: tokens.optional() });
type Tokens = z.infer<typeof reportedSchema>;

/** Reserved for the answer of a model that has given none yet and has no `max_token`. */
const maxAnswerTokens = 128_000;
/** Reserved for an answer however short the others have been, unless `max_token` is less. */
const minAnswerTokens = 4000;
/** An answer this short may finish past a cap: stopped, it would be paid for again on resume. */
const shortAnswerTokens = 1000;
const checkEveryTokens = 50;

/** What a model's answers in this run say about its next one. */
interface AnswerStats {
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
  readonly #pricer: Pricer | undefined;
  readonly #stats: AnswerStats;
  readonly #batch: Batch;
  readonly #promptTokens: number;
  readonly #maxTokens: number;
  /** With the budget that each is on, unless that is the run's own. */
  #reservations: { reservation: Reservation; other?: NestedBudget }[] = [];
  #reported: Tokens | undefined;
  #bytes = 0;
  #nextCheck = shortAnswerTokens;
  #controller: AbortController | undefined;
  #stopping: NodeJS.Immediate | undefined;

  constructor(step: Step, { model: { llm }, estimate, maxTokens = Infinity }: BaseRequest, pricer: Pricer | undefined) {
    this.#step = step;
    this.#llm = llm;
    this.#pricer = pricer;
    this.#stats = statsByModel.get(llm) ?? {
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
      if (!this.#pricer && ledger.caps.dollars !== undefined) this.#warnOfUnknownPrice();
      const reservation = await reservations.reserve(() => amountOf(this.#priced(this.#expected())), signal);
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
    const used = amountOf(this.#priced(this.#estimate));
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
    const reported = usage && reportedSchema.safeParse(usage).data;
    if (reported && reported.inputTokens + reported.outputTokens > 0) this.#reported = reported;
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
    const usage = this.#reported || this.#bytes > 0 ? this.#charge() : undefined;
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

  /** Short answers so far say little about a new fan-out, so the reserve falls only as its own answers come in. */
  #expected(): Tokens {
    const { maxOutput, maxExtraInput, latest } = this.#stats;
    const answers = this.#batch.answered + (latest.answered > 0 && latest !== this.#batch ? 1 : 0);
    const cautious = Math.min(this.#maxTokens, Math.max(Math.ceil(maxAnswerTokens / (answers + 1)), minAnswerTokens));
    return { inputTokens: this.#promptTokens + maxExtraInput, outputTokens: Math.max(maxOutput, cautious) };
  }

  get #outputTokens(): number {
    return Math.ceil(this.#bytes / 4);
  }

  get #estimate(): Tokens {
    return { inputTokens: this.#promptTokens, outputTokens: this.#outputTokens };
  }

  #charge(): Charge {
    if (!this.#reported) return { ...this.#priced(this.#estimate), estimated: true };
    const { cachedInputTokens = 0, ...usage } = this.#reported;
    const cached = Math.min(cachedInputTokens, usage.inputTokens);
    return this.#priced(cached > 0 ? { ...usage, cachedInputTokens: cached } : usage);
  }

  #priced(usage: Tokens): Charge {
    return { ...usage, cost: this.#pricer ? this.#pricer(usage) : null };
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
