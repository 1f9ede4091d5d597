import { setTimeout as sleep } from "node:timers/promises";
import type { LockOptions } from "../store/store.js";
import type { Database } from "./database.js";
import { Lock } from "./lock.js";
import { encodeName } from "./schema.js";

/** The longest time between two looks at a lock that another process has, in milliseconds. */
const maxPollInterval = 50;

export interface HeldLock {
  readonly lock: Lock;
  release(): Promise<void>;
}

/** Those in this process who hold one name or wait for it. */
interface LocalQueue {
  readonly locks: Set<Lock>;
  /** Settles when the last of them has its place in the database. */
  enqueued: Promise<unknown>;
  /** Resolves when all of them have left. */
  released: Promise<unknown>;
}

/** The locks of one store. Of those who wait for a name in this process, only the first polls the database often. */
export class Locks {
  readonly #database: Database;
  readonly #timeout: number;
  readonly #queues = new Map<string, LocalQueue>();

  /** `timeout` is in milliseconds. */
  constructor(database: Database, timeout: number) {
    this.#database = database;
    this.#timeout = timeout;
  }

  /** Takes the lock, or throws STORAGE_IN_USE. */
  async takeNow(name: string): Promise<Lock> {
    const lock = new Lock(this.#database, name, this.#timeout);
    await lock.takeNow();
    return lock;
  }

  async waitFor(name: string, { signal, onInterrupt }: LockOptions): Promise<HeldLock> {
    signal?.throwIfAborted();
    const lock = new Lock(this.#database, name, this.#timeout);
    lock.onInterrupt = onInterrupt;
    const queue = this.#queues.get(name) ?? {
      locks: new Set(),
      enqueued: Promise.resolve(),
      released: Promise.resolve(),
    };
    this.#queues.set(name, queue);
    queue.locks.add(lock);
    // One at a time, so that their places are in the order of the calls.
    const enqueued = queue.enqueued.then(() => lock.enqueue());
    queue.enqueued = enqueued.catch(() => {});
    const earlier = queue.released;
    let leave = (): void => {};
    queue.released = new Promise<void>((resolve) => {
      leave = resolve;
    }).then(() => earlier);
    const release = async (): Promise<void> => {
      await lock.release();
      if (queue.locks.delete(lock) && queue.locks.size === 0) this.#queues.delete(name);
      leave();
    };
    try {
      await enqueued;
      await this.#waitForEarlier(lock, earlier, signal);
      for (let wait = 2; !(await lock.takeIfFirst()); wait = Math.min(wait * 2, maxPollInterval))
        await untilAborted(sleep(wait), signal);
      signal?.throwIfAborted();
      return { lock, release };
    } catch (error) {
      await release();
      throw error;
    }
  }

  /** It still looks now and then, since one who was earlier may have lost its place, and now be behind this one. */
  async #waitForEarlier(lock: Lock, earlier: Promise<unknown>, signal: AbortSignal | undefined): Promise<void> {
    const left = earlier.then(() => true);
    while (lock.state === "waiting") {
      const later = sleep(this.#timeout / 2, false, { ref: false });
      if (await untilAborted(Promise.race([left, later]), signal)) return;
      await lock.takeIfFirst();
    }
  }

  async interrupt(name: string): Promise<void> {
    // A holder in another process sees the mark when it next renews its lock.
    const local = [...(this.#queues.get(name)?.locks ?? [])].find(({ state }) => state === "held");
    local?.interrupt();
    if (!local)
      await this.#database.query(
        "update troupe_locks set interrupted = 1 where name = $1 and held = 1",
        encodeName(name),
      );
  }
}

function untilAborted(work: Promise<unknown>, signal: AbortSignal | undefined): Promise<unknown> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
