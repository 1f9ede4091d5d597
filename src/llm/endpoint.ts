import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import PQueue from "p-queue";
import { capabilitiesOf } from "../config/api-types.js";
import type { LlmSettings } from "../config/schema.js";
import type { SharedRateLimiter } from "../run/budget/rate-limiter.js";
import { TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";

// A server's limits hold for the whole process, so every role and run that uses it shares one queue.
const endpoints = new Map<string, WeakRef<Endpoint>>();
const collected = new FinalizationRegistry<string>((key) => endpoints.get(key)?.deref() ?? endpoints.delete(key));

const defaultHoldOff = 250;
const maxRetryAfter = 60_000;

/** How long a server asked us to wait, up to a maximum. */
export function cappedRetryAfter({ retryAfter }: TroupeError): number | undefined {
  return retryAfter === undefined ? undefined : Math.min(retryAfter, maxRetryAfter);
}

/** The rate limits of one server and key: how many requests at once, how many a minute, and when to hold off. */
export class Endpoint {
  /** Whether a request has ever come back. Until then, a refused connection most likely means a wrong address. */
  reached = false;
  readonly #queue = new PQueue();
  #spacing = 0;
  #concurrency = Infinity;
  #notBefore = 0;
  #lastWaiter: Promise<unknown> = Promise.resolve();

  /** Its name across processes. For a local server it includes the host name, since each machine has its own. */
  readonly #name: string;

  private constructor(key: string, { base_url, api_type }: LlmSettings) {
    const isLocal =
      capabilitiesOf(api_type).inProcess ||
      /^(localhost|127\.[\d.]+|\[::1\])$/.test(URL.parse(base_url ?? "")?.hostname ?? "");
    this.#name = shortHash(`${key} ${isLocal ? hostname() : ""}`, 24);
  }

  /** Where configs disagree about one endpoint, the strictest limit holds. */
  static of(llm: LlmSettings): Endpoint {
    const key = JSON.stringify([llm.base_url ?? [llm.api_type, llm.model], llm.api_key]);
    let endpoint = endpoints.get(key)?.deref();
    if (!endpoint) {
      endpoint = new Endpoint(key, llm);
      endpoints.set(key, new WeakRef(endpoint));
      collected.register(endpoint, key);
    }
    endpoint.#concurrency = Math.min(endpoint.#concurrency, llm.max_concurrency ?? Infinity);
    // A model in this process answers one call at a time. Queueing here keeps the wait out of the call's timeout.
    endpoint.#queue.concurrency = capabilitiesOf(llm.api_type).inProcess ? 1 : endpoint.#concurrency;
    // Spaced evenly, because services enforce a minute's allowance over shorter spans too.
    endpoint.#spacing = Math.max(endpoint.#spacing, 60_000 / (llm.requests_per_minute ?? Infinity));
    return endpoint;
  }

  #holdOff(milliseconds: number): void {
    this.#notBefore = Math.max(this.#notBefore, performance.now() + milliseconds);
  }

  /** With a `limiter`, the limits hold for all processes that share it. */
  admit<T>(request: () => Promise<T>, signal: AbortSignal, limiter?: SharedRateLimiter): Promise<T> {
    const paced = async (): Promise<T> => {
      const mustWait = limiter || this.#spacing > 0 || this.#notBefore > performance.now();
      const release = mustWait ? await this.#pace(signal, limiter) : undefined;
      try {
        signal.throwIfAborted();
        return await request();
      } catch (error) {
        // One role's 429 holds for all of them, from before the next request is let through.
        if (error instanceof TroupeError && error.code === "RATE_LIMITED") {
          const pause = cappedRetryAfter(error) ?? defaultHoldOff;
          this.#holdOff(pause);
          limiter?.holdOff(this.#name, pause);
        }
        throw error;
      } finally {
        release?.();
      }
    };
    return this.#queue.add(paced, { signal });
  }

  #pace(signal: AbortSignal, limiter?: SharedRateLimiter): Promise<(() => void) | undefined> {
    const waited = this.#lastWaiter.then(async () => {
      signal.throwIfAborted();
      while (this.#notBefore > performance.now())
        await sleep(this.#notBefore - performance.now(), undefined, { signal });
      const limits = { endpoint: this.#name, spacing: this.#spacing, concurrency: this.#concurrency };
      const release = await limiter?.enter(limits, signal);
      this.#holdOff(this.#spacing);
      return release;
    });
    this.#lastWaiter = waited.catch(() => {});
    return waited;
  }
}
