import type { LlmSettings } from "../../config/schema.js";
import { TroupeError } from "../../util/errors.js";
import { publicUrl } from "../../util/secrets.js";
import type { BaseRequest, Next } from "../layer.js";

/** In seconds. */
const defaultTimeout = 600;

/** Aborts an attempt that is silent for too long: `timeout` before the first piece, `idle_timeout` between pieces. */
export async function timeout<Request extends BaseRequest, Reply>(
  request: Request,
  next: Next<Request, Reply>,
): Promise<Reply> {
  const { llm } = request.model;
  let hasStarted = false;
  const startTimer = (): NodeJS.Timeout =>
    setTimeout(
      () => request.controller?.abort(timeoutError(llm, hasStarted)),
      currentLimit(llm, hasStarted).seconds * 1000,
    );
  let timer = startTimer();
  function onProgress(piece?: string): void {
    const isNewLimit = !hasStarted && llm.idle_timeout;
    hasStarted = true;
    if (isNewLimit) {
      clearTimeout(timer);
      timer = startTimer();
    } else timer.refresh();
    request.onProgress?.(piece);
  }
  try {
    return await next({ ...request, onProgress });
  } finally {
    clearTimeout(timer);
  }
}

function currentLimit(llm: LlmSettings, hasStarted: boolean): { key: string; seconds: number } {
  return hasStarted && llm.idle_timeout
    ? { key: "idle_timeout", seconds: llm.idle_timeout }
    : { key: "timeout", seconds: llm.timeout || defaultTimeout };
}

function timeoutError(llm: LlmSettings, hasStarted: boolean): TroupeError {
  const { key, seconds } = currentLimit(llm, hasStarted);
  const who = llm.base_url ? `${llm.model} at ${publicUrl(llm.base_url)}` : llm.model;
  const what = hasStarted
    ? `stalled for ${seconds} s in the middle of its answer`
    : `gave no answer within ${seconds} s`;
  return new TroupeError("MODEL_TIMEOUT", `${who} ${what}. If it is only slow, raise ${key} in its config.`);
}
