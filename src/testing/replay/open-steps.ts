import { setImmediate as nextTick } from "node:timers/promises";
import { ancestorsOf } from "../../run/paths.js";
import { PendingIo } from "./pending-io.js";

/** How long busy code is waited for, in milliseconds, if the expected step can only come from that code. */
const busyTimeout = 10_000;
/** The same if it may not, or if the code has a request held too: its timer may be just a deadline for that request. */
const parallelTimeout = 1000;
const pollInterval = 5;
/** For code that polls with `setImmediate`, and so never settles. */
const maxSettleTicks = 100;

/** The steps that today's code has open in one session, and whether it can start another without the sequencer. */
export class OpenSteps {
  readonly io = new PendingIo();
  readonly #open = new Set<string>();
  /** The steps in which nothing more will start. */
  readonly #closed = new Set<string>();
  /** The longest timeout that each step has already used up. */
  readonly #timedOut = new Map<string, number>();
  #onChange = (): void => {};

  /** Runs the body of a step. Nothing inside an effect runs, so that counts as closed from the start. */
  async run<T>(path: string, isContainer: boolean, body: () => Promise<T>): Promise<T> {
    (isContainer ? this.#open : this.#closed).add(path);
    this.notify();
    try {
      return await this.io.track(path, body);
    } finally {
      this.#open.delete(path);
      this.#closed.add(path);
      this.notify();
    }
  }

  isClosed(path: string): boolean {
    return this.#closed.has(path);
  }

  /** Ends a wait for a change. */
  notify(): void {
    this.#onChange();
  }

  /** Resolves to true at the next change, or to false after `timeout`. */
  nextChange(timeout?: number): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = timeout === undefined ? undefined : setTimeout(resolve, timeout, false);
      this.#onChange = () => {
        clearTimeout(timer);
        resolve(true);
      };
    });
  }

  /** Lets today's code run as far as it can without a timer or I/O. A step that fails takes a tick to do so. */
  async settle(): Promise<void> {
    let ticks = 0;
    do await nextTick();
    while (this.io.hasImmediate && ++ticks < maxSettleTicks);
  }

  /**
   * Waits while today's code is busy outside any step, as when it sleeps or reads a file. Says whether it then did
   * something. If every open step is waiting for one of the `held` steps, the answer is no, at once.
   */
  async waitWhileBusy(expected: string, held: readonly string[]): Promise<boolean> {
    const blocked = new Set(held.flatMap((path) => [path, ...ancestorsOf(path)]));
    const source = [expected, ...ancestorsOf(expected)].find((path) => this.#open.has(path));
    for (let waited = 0; ; waited += pollInterval) {
      const busy = [...this.#timeouts(blocked, source)].filter(([path, ms]) => ms > (this.#timedOut.get(path) ?? 0));
      if (busy.every(([, timeout]) => timeout <= waited)) {
        for (const [path, timeout] of busy) this.#timedOut.set(path, timeout);
        return false;
      }
      if (await this.nextChange(pollInterval)) return true;
    }
  }

  /** How long to wait for each busy step. `source` is the open step that the expected one would come from. */
  #timeouts(blocked: ReadonlySet<string>, source: string | undefined): Map<string, number> {
    const withIo = this.io.paths.filter((path) => path === "" || this.#open.has(path));
    const timeouts = new Map(withIo.map((path) => [path, parallelTimeout]));
    for (const path of this.#open) {
      const isInSource = source !== undefined && (path === source || path.startsWith(`${source}/`));
      if (!blocked.has(path)) timeouts.set(path, isInSource ? busyTimeout : parallelTimeout);
    }
    return timeouts;
  }
}
