import { closeSync, fdatasync, openSync } from "node:fs";
import { promisify } from "node:util";

/** As in a folder: how long after a write the disk is synced, in milliseconds. */
const syncDelay = 200;

/** Syncs SQLite's write-ahead log. SQLite would do that on the main thread, at every commit or only at a checkpoint. */
export class LogSync {
  readonly #file: string;
  #descriptor: number | undefined;
  #timer: NodeJS.Timeout | undefined;
  #syncing: Promise<void> = Promise.resolve();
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
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure;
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
    this.#enqueue(() => promisify(fdatasync)(descriptor));
  }

  #enqueue(work: () => Promise<void>): void {
    this.#syncing = this.#syncing.then(work).catch((error) => {
      this.#failure ??= error;
    });
  }
}
