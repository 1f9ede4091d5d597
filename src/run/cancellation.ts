import { setMaxListeners } from "node:events";

/** Tells the work of a run, or of one tool call, of a cancel. Each start of a run has a new signal. */
export class Cancellation {
  /** As `signal.aborted`, which is too slow to read several times in each step. */
  isAborted = false;
  readonly #listeners = new Set<() => void>();
  #controller = new AbortController();

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Starts afresh, and cancels with `reason` when the user's signal fires. Returns the way to stop following it. */
  follow(signal: AbortSignal | undefined, reason: () => Error): () => void {
    this.#controller = new AbortController();
    this.isAborted = false;
    setMaxListeners(0, this.signal);
    const abort = (): void => this.abort(reason());
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort, { once: true });
    return () => signal?.removeEventListener("abort", abort);
  }

  abort(reason: unknown): void {
    if (this.isAborted) return;
    this.isAborted = true;
    this.#controller.abort(reason);
    for (const cancel of this.#listeners) cancel();
  }

  /** Calls `cancel` if the run is cancelled. Returns the way to stop listening. */
  onAbort(cancel: () => void): () => void {
    if (this.isAborted) cancel();
    this.#listeners.add(cancel);
    return () => this.#listeners.delete(cancel);
  }

  /** Stops waiting at a cancel, or `grace` milliseconds after it, even for code that ignores the signal. */
  unlessAborted<T>(work: Promise<T>, grace = 0): Promise<T> {
    const { signal } = this;
    return new Promise((resolve, reject) => {
      let timer: NodeJS.Timeout | undefined;
      const stopListening = this.onAbort(() => {
        if (grace === 0) reject(signal.reason);
        else timer = setTimeout(reject, grace, signal.reason);
      });
      // What fails after a cancel, such as the user's own fetch, failed because of it.
      void work
        .then(resolve, (error) => reject(signal.aborted ? signal.reason : error))
        .then(() => {
          stopListening();
          clearTimeout(timer);
        });
    });
  }
}
