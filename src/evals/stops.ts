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

/** Finds out when further cases would only fail as the last ones did. */
export class CircuitBreaker {
  #outages = 0;
  #failures = 0;
  /** The message with which every row so far has failed. Null once one has ended otherwise. */
  #onlyMessage: string | null | undefined;

  /** Gives the error with which to stop, if the time has come. */
  add(row: EvalRow): TroupeError | undefined {
    const { code, message = "" } = row.error ?? {};
    const stopWith = (why: string): TroupeError => new TroupeError(code as ErrorCode, `${why}${message}`);
    if (isFatal(code)) return stopWith("");
    if (isOutage(code) || code === "MODEL_TIMEOUT") this.#outages += 1;
    else if (isScored(row)) this.#outages = 0;
    if (this.#outages >= maxOutagesInARow && code)
      return stopWith(`The eval stopped, since ${maxOutagesInARow} cases in a row got no answer. `);
    if (!isScored(row) || this.#onlyMessage === null) return undefined;
    this.#onlyMessage = row.status === "failed" && (this.#onlyMessage ?? message) === message ? message : null;
    if (this.#onlyMessage === null || ++this.#failures < maxEqualFailures) return undefined;
    return stopWith(`The eval stopped, since its first ${maxEqualFailures} cases all failed in the same way. `);
  }
}
