import { setImmediate as nextTick } from "node:timers/promises";

/**
 * Hands recorded results back in the order in which they first arrived. Parallel chains then go on in their
 * original order, so that identical requests further down are counted as they were the first time.
 */
export class ResumeOrder {
  readonly #waiting: { n: number; release: () => void }[] = [];
  /** Pending while recorded results are being handed back. New results wait for it, as they came later. */
  draining: Promise<void> | undefined;

  waitFor(n: number): Promise<void> {
    return new Promise((release) => {
      this.#waiting.splice(this.#waiting.findLastIndex((other) => other.n < n) + 1, 0, { n, release });
      this.draining ??= this.#drain();
    });
  }

  async #drain(): Promise<void> {
    await nextTick();
    while (this.#waiting.length > 0) {
      this.#waiting.shift()?.release();
      await nextTick();
    }
    this.draining = undefined;
  }
}
