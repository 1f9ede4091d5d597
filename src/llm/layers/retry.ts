import { setTimeout as sleep } from "node:timers/promises";
import type { Step } from "../../run/step.js";
import { type ErrorCode, TroupeError, toStopReason, withoutAdvice } from "../../util/errors.js";
import { cappedRetryAfter } from "../endpoint.js";
import type { BaseRequest, Next } from "../layer.js";

const transientCodes: ErrorCode[] = ["MODEL_UNAVAILABLE", "MODEL_TIMEOUT", "RATE_LIMITED"];
/** The same request would fail again. An outer layer sends a changed one. */
const neverRetried: ErrorCode[] = ["CONTEXT_OVERFLOW", "TOOLS_UNSUPPORTED"];
const defaultRetries = 6;
const firstBackoff = 500;
const maxBackoff = 30_000;

export function isTransient({ code }: TroupeError): boolean {
  return transientCodes.includes(code);
}

/** Sends the same request again, with exponential backoff. No provider does that by itself. */
export async function retry<Request extends BaseRequest, Reply>(
  request: Request,
  next: Next<Request, Reply>,
  step: Step,
): Promise<Reply> {
  for (let retries = 0; ; retries++) {
    try {
      return await next(request);
    } catch (error) {
      if (!(error instanceof TroupeError)) throw error;
      if (error.status !== undefined) request.model.endpoint.reached = true;
      if (retries >= maxRetries(request, error) || request.isAbandoned?.()) throw error;
      await backOff(step, request, error, retries);
      if (request.isAbandoned?.()) throw error;
    }
  }
}

function maxRetries({ model: { llm, endpoint }, retry: policy }: BaseRequest, error: TroupeError): number {
  const { code } = error;
  if (toStopReason(error) || neverRetried.includes(code)) return 0;
  if (!(policy?.applies?.(error, isTransient(error)) ?? isTransient(error))) return 0;
  // A timeout is slow and may be billed, and a server that never answered is probably not there.
  const isUnpromising = code === "MODEL_TIMEOUT" || (code === "MODEL_UNAVAILABLE" && !endpoint.reached);
  const byDefault = isUnpromising ? 2 : defaultRetries;
  return policy?.retries(byDefault, llm.max_retries) ?? llm.max_retries ?? byDefault;
}

async function backOff(step: Step, request: BaseRequest, error: TroupeError, retries: number): Promise<void> {
  const { run, cancellation } = step;
  const { minWait: min = 0, maxWait: max = maxBackoff } = request.retry ?? {};
  const full = Math.min(Math.max(firstBackoff, min) * 2 ** retries, max);
  const backoff = Math.max(full * (0.5 + Math.random() / 2), min);
  const retryAfter = cappedRetryAfter(error);
  // The jitter keeps roles that failed together from coming back together.
  const wait = Math.ceil(retryAfter === undefined ? backoff : retryAfter + Math.random() * 100);
  const reason = request.isWithheld
    ? `${request.model.llm.model} failed with ${error.code}.`
    : run.secrets.scrub(withoutAdvice(error));
  step.annotate("retry", { reason, wait });
  step.emit({ type: "retry", reason, wait });
  await cancellation.unlessAborted(sleep(wait, undefined, { signal: cancellation.signal }));
}
