import type { ProgressListener } from "./progress.js";

/** Settles as `work` does, or rejects as soon as the signal fires. */
export function untilAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Work that several callers wait for. All of them hear its notices, and it stops when the last one cancels. */
export class SharedJob<Result> {
  readonly #controller = new AbortController();
  readonly #listeners = new Set<{ readonly listener: ProgressListener }>();
  readonly #result: Promise<Result>;
  #state: "running" | "done" | "failed" = "running";
  #latest?: Parameters<ProgressListener["notice"]>;

  constructor(work: (listener: ProgressListener) => Promise<Result>) {
    const notice: ProgressListener["notice"] = (...latest) => {
      this.#latest = latest;
      for (const { listener } of this.#listeners) listener.notice(...latest);
    };
    this.#result = work({ signal: this.#controller.signal, notice });
    this.#result.then(
      () => {
        this.#state = "done";
      },
      () => {
        this.#state = "failed";
      },
    );
  }

  /** True if a new caller must start a new job. */
  get isSpent(): boolean {
    return this.#state === "failed" || (this.#state === "running" && this.#controller.signal.aborted);
  }

  async join(listener: ProgressListener): Promise<Result> {
    if (this.#state === "done") return this.#result;
    const seat = { listener };
    this.#listeners.add(seat);
    try {
      if (this.#latest) listener.notice(...this.#latest);
      return await untilAborted(this.#result, listener.signal);
    } finally {
      this.#listeners.delete(seat);
      if (this.#listeners.size === 0 && this.#state === "running") {
        this.#controller.abort();
        // The process may exit once we return, so let the work remove its files first.
        await this.#result.catch(() => {});
      }
    }
  }
}
