import type { ChatReply, ChatRequest, Layer } from "../../llm/layer.js";
import { noCharge } from "../../llm/middleware/call-hook.js";
import type { Ledger } from "../../run/budget/ledger.js";
import { nestedBudgetsOf } from "../../run/budget/nested-budgets.js";
import type { Step } from "../../run/step.js";
import { TroupeError, toStopReason } from "../../util/errors.js";
import type { SampleLog, SavedAnswer } from "./log.js";
import { SentRequest } from "./sent-request.js";

export type CallLayer = Layer<ChatRequest, ChatReply>;

/** Where the answers of one repetition of a case come from, and where they are saved. */
export interface CallSources {
  readonly evalId: string;
  readonly workspace: string;
  readonly log: SampleLog;
  /** That of the same repetition of the same case. */
  readonly baseline: SampleLog | undefined;
}

/** Numbers equal requests, so that each is a sample of its own. */
export class CallNames {
  readonly #taken: Set<string>;

  constructor(taken: Iterable<string> = []) {
    this.#taken = new Set(taken);
  }

  take(hash: string): string {
    let number = 1;
    while (this.#taken.has(`${hash}#${number}`)) number++;
    this.#taken.add(`${hash}#${number}`);
    return `${hash}#${number}`;
  }

  free(name: string): void {
    this.#taken.delete(name);
  }
}

/**
 * Counts a saved answer against the budgets that the user's code has set, unless one of them is spent.
 * Otherwise a run would get further with reuse than without. It is not added to their usage.
 */
export function fitsOwnBudgets(step: Step, { charge }: SavedAnswer, evalLedger?: Ledger): boolean {
  const ledgers = [step.run, ...nestedBudgetsOf(step)].map(({ ledger }) => ledger).filter((one) => one !== evalLedger);
  if (ledgers.some((ledger) => ledger.exhausted())) return false;
  for (const ledger of ledgers) ledger.expect({ ...charge });
  return true;
}

/** Answers the calls of one run or one scorer from what is saved, and saves those that it has to pay for. */
export class SavedCalls {
  /** The answers that a scorer has used. Those of a run are in the log. */
  readonly used: SavedAnswer[] = [];
  readonly #sources: CallSources;
  readonly #evalLedger: Ledger;
  readonly #scorer: string | undefined;
  readonly #names: CallNames;
  /** The calls of the run before it was resumed. */
  readonly #earlier: { call: string; path: string }[];

  constructor(sources: CallSources, evalLedger: Ledger, scorer?: string) {
    this.#sources = sources;
    this.#evalLedger = evalLedger;
    this.#scorer = scorer;
    this.#earlier = scorer === undefined ? sources.log.all("used") : [];
    this.#names = new CallNames(this.#earlier.map(({ call }) => call));
  }

  readonly layer: CallLayer = async (request, next, step) => {
    const { log, baseline, workspace, evalId } = this.#sources;
    const sent = new SentRequest(request, step.run.secrets, workspace, this.#scorer);
    const again = this.#takeEarlier(sent.hash, step);
    if (again) return sent.decrypt(again.encrypted);

    const call = this.#names.take(sent.hash);
    const saved = log.answers.get(call) ?? baseline?.answers.get(call);
    if (saved && fitsOwnBudgets(step, saved, this.#evalLedger)) {
      const reply = sent.decrypt(saved.encrypted);
      this.#save(saved, step);
      return reply;
    }
    const began = performance.now();
    const reply = await next(request).catch((error) => {
      this.#names.free(call);
      if (this.#scorer === undefined && error instanceof TroupeError && !toStopReason(error))
        log.add({ type: "unanswered", hash: sent.hash, code: error.code, overflow: error.overflow });
      throw error;
    });
    const { charge = noCharge } = reply;
    const seconds = Math.round(performance.now() - began) / 1000;
    const { model } = request.model.llm;
    this.#save({ type: "answer", call, encrypted: sent.encrypt(reply), model, charge, seconds, paidBy: evalId }, step);
    return reply;
  };

  /** A resumed step gets the answer that it had, if a kill kept that from its journal or the run failed over it. */
  #takeEarlier(hash: string, { path, run }: Step): SavedAnswer | undefined {
    const at = this.#earlier.findIndex((used) => used.path === path && used.call.startsWith(hash));
    // Middleware that asks several times has its earlier answers in the journal, so this request is a further one.
    if (at < 0 || run.journal.finishedWithin(path).length > 0) return undefined;
    return this.#sources.log.answers.get(this.#earlier.splice(at, 1)[0]?.call ?? "");
  }

  /** An answer of the baseline is copied, so that this eval can be a baseline by itself. */
  #save(answer: SavedAnswer, { path }: Step): void {
    const { log } = this.#sources;
    const fresh = log.answers.get(answer.call) === answer ? [] : [answer];
    if (this.#scorer === undefined) log.add(...fresh, { type: "used", call: answer.call, path });
    else {
      log.add(...fresh);
      this.used.push(answer);
    }
  }
}
