import { causeChain, type ErrorCode, TroupeError } from "../util/errors.js";
import { type EvalRow, isScored } from "./report/schema.js";

/** Every case would get these, so the eval stops at the first. */
const fatalCodes: readonly string[] = [
  "BAD_KEY",
  "QUOTA_EXHAUSTED",
  "DOWNLOAD_FAILED",
  "INVALID_CONFIG",
  "INVALID_GRAPH",
  "INVALID_SAVE",
  "MISSING_DEPENDENCY",
  "UNKNOWN_TOOL",
  "NO_SANDBOX",
  "NO_CONSENT",
  "STORAGE_FAILED",
  "STORAGE_IN_USE",
] satisfies ErrorCode[];
/** These say nothing about a case, so it is not scored. */
const outageCodes: readonly string[] = ["MODEL_UNAVAILABLE", "RATE_LIMITED"] satisfies ErrorCode[];
const maxOutagesInARow = 5;
const maxEqualFailures = 20;

export function isFatal(code: string | undefined): boolean {
  return fatalCodes.includes(code ?? "");
}

export function isOutage(code: string | undefined): boolean {
  return outageCodes.includes(code ?? "");
}

/** The error or cause that keeps a case from being scored, if there is one. */
export function findInterruption(error: unknown): TroupeError | undefined {
  return causeChain(error).find(
    (link): link is TroupeError => link instanceof TroupeError && (isFatal(link.code) || isOutage(link.code)),
  );
}

/** Finds out when further cases would only fail as the last ones did. It counts cases, and not their repetitions. */
export class CircuitBreaker {
  readonly #earlierError: string | undefined;
  /** The ids of the cases without an answer, since the last that had one. */
  readonly #unanswered = new Set<string>();
  readonly #failed = new Set<string>();
  /** The message with which every row so far has failed. Null once one has ended otherwise. */
  #onlyMessage: string | null | undefined;

  /** `earlierError` is the message with which the eval stopped before this resume. */
  constructor(earlierError: string | undefined) {
    this.#earlierError = earlierError;
  }

  /** Gives the error with which to stop, if the eval should. */
  add(row: EvalRow): TroupeError | undefined {
    const { code, message = "" } = row.error ?? {};
    const stopWith = (text: string): TroupeError => new TroupeError(code as ErrorCode, text);
    if (isFatal(code)) return stopWith(message);
    if (isOutage(code) || code === "MODEL_TIMEOUT") this.#unanswered.add(row.id);
    else if (isScored(row)) this.#unanswered.clear();
    if (this.#unanswered.size >= maxOutagesInARow && code)
      return stopWith(`The eval stopped, since ${maxOutagesInARow} cases in a row got no answer. ${message}`);
    if (!isScored(row) || this.#onlyMessage === null) return undefined;
    this.#onlyMessage = row.status === "failed" && (this.#onlyMessage ?? message) === message ? message : null;
    if (this.#onlyMessage === null || this.#failed.add(row.id).size < maxEqualFailures) return undefined;
    const text = `The eval stopped, since its first ${maxEqualFailures} cases all failed in the same way. Resume it to run the others too. ${message}`;
    // Only once, since the cases may be sorted so that those which fail come first.
    return text === this.#earlierError ? undefined : stopWith(text);
  }
}
