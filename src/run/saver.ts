import type { RunIdentity, RunStore } from "../store/store.js";
import type { StartValue } from "./entries.js";
import type { Journal } from "./journal.js";

/** Owns a run's store from one start to the next stop, and writes its snapshots. Without a store it saves nothing. */
export class Saver {
  readonly #store: RunStore | undefined;
  readonly #journal: Journal;
  readonly #snapshot: () => Iterable<string>;
  #setOwned: (isOwned: boolean) => void = () => {};
  /** Pending while the store is being opened or closed. */
  #isOwned = new Promise<boolean>((resolve) => {
    this.#setOwned = resolve;
  });
  #hasSnapshot = false;

  constructor(store: RunStore | undefined, journal: Journal, snapshot: () => Iterable<string>) {
    this.#store = store;
    this.#journal = journal;
    this.#snapshot = snapshot;
  }

  /** Calls `begin`, and opens the store. If either throws, nothing has been written. */
  async open<T>(run: RunIdentity, enclosing: readonly RunStore[], begin: () => T): Promise<T> {
    try {
      const result = begin();
      this.#hasSnapshot = (await this.#store?.open(run, enclosing)) ?? false;
      return result;
    } catch (error) {
      this.#setOwned(false);
      throw error;
    }
  }

  /** Writes the first entry and a snapshot. With `isSnapshotCurrent`, an existing snapshot is kept. */
  async start(settings: StartValue, isSnapshotCurrent = false): Promise<void> {
    this.#setOwned(true);
    await this.#journal.writeMissing(this.#store);
    void this.#journal.append({ kind: "start", value: settings });
    // Entries wait for the snapshot, so that an older Troupe sees its version before any entry that it would misread.
    if (!isSnapshotCurrent || !this.#hasSnapshot) await this.#save();
    await this.#journal.attach(this.#store, this.#hasSnapshot);
  }

  /** Saves a snapshot in the middle of a run. While it is starting or stopping, it is saving one anyway. */
  async saveNow(): Promise<void> {
    if (await this.#isOwned) await this.#save();
  }

  /** Saves, and releases the store even if that fails. Returns the first error of the store. */
  close(): Promise<unknown> {
    const closing = this.#close();
    this.#isOwned = closing.then(() => false);
    return closing;
  }

  async #close(): Promise<unknown> {
    this.#journal.detach();
    let failure = this.#journal.failure;
    for (const finish of [() => this.#save(), () => this.#store?.close()]) {
      try {
        await finish();
      } catch (error) {
        failure ??= error;
      }
    }
    return failure;
  }

  #save(): Promise<void> | undefined {
    return this.#store?.saveSnapshot(this.#snapshot());
  }
}
