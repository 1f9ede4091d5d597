import type { Run } from "../../run/run.js";
import { TroupeError } from "../../util/errors.js";
import type { Next } from "../layer.js";

export type UserLayer<Request, Reply> = (request: Request, next: Next<Request, Reply>) => Promise<Reply>;

/**
 * Runs users' layers around `innermost`. A pause ends the chain even if a layer catches it. The run waits for a
 * `next` that no layer has awaited, so that its cost is recorded.
 */
export function runChain<Request, Reply>(
  run: Run,
  layers: readonly UserLayer<Request, Reply>[],
  request: Request,
  innermost: Next<Request, Reply>,
): Promise<Reply> {
  // The signal of this start. A layer may still be running when a cancelled run has been started again.
  const { signal } = run;
  let state: "open" | "paused" | "ended" = "open";
  return new Promise<Reply>((resolve, reject) => {
    async function enter(index: number, given: Request): Promise<Reply> {
      // Never settles, because a layer that retries every error would otherwise loop for ever.
      if (state === "paused") return new Promise(() => {});
      if (state === "ended")
        throw new TroupeError("INVALID_ARGUMENT", "Middleware called next() after its call had ended. Await it.");
      const layer = layers[index];
      if (layer) return layer(given, (changed) => markHandled(enter(index + 1, changed)));
      const work = signal.aborted ? Promise.reject(signal.reason) : innermost(given);
      run.waitFor(work);
      try {
        return await work;
      } catch (error) {
        if (run.isPause(error) && state === "open") {
          state = "paused";
          reject(error);
        }
        throw error;
      }
    }
    enter(0, request)
      .finally(() => {
        if (state === "open") state = "ended";
      })
      .then(resolve, reject);
  });
}

/** A promise that middleware drops must not end the process with an unhandled rejection. */
export function markHandled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}
