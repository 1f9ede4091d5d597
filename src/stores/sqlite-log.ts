import { closeSync, fdatasync, openSync } from "node:fs";
import { promisify } from "node:util";

/** As in a folder: how long after a write the disk is synced, in milliseconds. */
const syncDelay = 200;
const syncFile = promisify(fdatasync);

/** Syncs SQLite's write-ahead log. SQLite would do that on the main thread, at every commit or only at a checkpoint. */
export class LogSync {
  readonly #file: string;
  #descriptor: number | undefined;
  #timer: NodeJS.Timeout | undefined;
  #syncing: Promise<void> = Promise.resolve();
  /** Set while a sync waits for the one before it. It will cover all writes so far, so no other is needed. */
  #isQueued = false;
  #failure: unknown;

  /** `database` is the real path, since the log is not beside a link to it. */
  constructor(database: string) {
    this.#file = `${database}-wal`;
  }

  noteWrite(): void {
    // SQLite holds no lock on this file, so closing it releases none.
    this.#descriptor ??= openSync(this.#file, "r+");
    this.#timer ??= setTimeout(() => this.#start(), syncDelay).unref();
  }

  async sync(): Promise<void> {
    this.#start();
    await this.#syncing;
    if (!this.#failure) return;
    // Later, so that all who waited for this sync learn of it.
    queueMicrotask(() => {
      this.#failure = undefined;
    });
    throw this.#failure;
  }

  /** It does not sync what is left. */
  close(): void {
    clearTimeout(this.#timer);
    const descriptor = this.#descriptor;
    [this.#timer, this.#descriptor] = [undefined, undefined];
    if (descriptor !== undefined) this.#enqueue(async () => closeSync(descriptor));
  }

  #start(): void {
    const descriptor = this.#descriptor;
    if (!this.#timer || descriptor === undefined) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#isQueued) return;
    this.#isQueued = true;
    this.#enqueue(() => {
      this.#isQueued = false;
      return syncFile(descriptor);
    });
  }

  #enqueue(work: () => Promise<void>): void {
    this.#syncing = this.#syncing.then(work).catch((error) => {
      this.#failure ??= error;
    });
  }
}
