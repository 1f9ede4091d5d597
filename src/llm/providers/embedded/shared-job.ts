import type { Watcher } from "./progress.js";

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
  readonly #watchers = new Set<{ readonly watcher: Watcher }>();
  readonly #result: Promise<Result>;
  #state: "running" | "done" | "failed" = "running";
  #latest?: Parameters<Watcher["notice"]>;

  constructor(work: (watcher: Watcher) => Promise<Result>) {
    const notice: Watcher["notice"] = (...latest) => {
      this.#latest = latest;
      for (const { watcher } of this.#watchers) watcher.notice(...latest);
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

  /** True if a new caller must start afresh. */
  get isSpent(): boolean {
    return this.#state === "failed" || (this.#state === "running" && this.#controller.signal.aborted);
  }

  async join(watcher: Watcher): Promise<Result> {
    if (this.#state === "done") return this.#result;
    const seat = { watcher };
    this.#watchers.add(seat);
    try {
      if (this.#latest) watcher.notice(...this.#latest);
      return await untilAborted(this.#result, watcher.signal);
    } finally {
      this.#watchers.delete(seat);
      if (this.#watchers.size === 0 && this.#state === "running") {
        this.#controller.abort();
        // The process may exit once we return, so let the work remove its files first.
        await this.#result.catch(() => {});
      }
    }
  }
}
