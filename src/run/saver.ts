import type { RunIdentity, RunStore } from "../store/store.js";
import type { StartValue } from "./entries.js";
import type { Journal } from "./journal.js";

/** Owns a run's store from one start to the next stop, and writes its snapshots. Without a store it saves nothing. */
export class Saver {
  readonly #store: RunStore | undefined;
  readonly #journal: Journal;
  readonly #snapshot: () => Iterable<string>;
  #decide: (isOurs: boolean) => void = () => {};
  /** Pending while the store is being taken or given up. */
  #isOurs = new Promise<boolean>((resolve) => {
    this.#decide = resolve;
  });
  #hasSnapshot = false;

  constructor(store: RunStore | undefined, journal: Journal, snapshot: () => Iterable<string>) {
    this.#store = store;
    this.#journal = journal;
    this.#snapshot = snapshot;
  }

  /** Sets the work up with `begin`, and takes the store. If either throws, nothing has been written. */
  async open<T>(run: RunIdentity, begin: () => T): Promise<T> {
    try {
      const begun = begin();
      this.#hasSnapshot = (await this.#store?.open(run)) ?? false;
      return begun;
    } catch (error) {
      this.#decide(false);
      throw error;
    }
  }

  /** Writes the first entry and a snapshot. With `isSaved`, a snapshot that is there already will do. */
  async start(settings: StartValue, isSaved = false): Promise<void> {
    this.#decide(true);
    void this.#journal.append({ kind: "start", value: settings });
    // What is added while the snapshot is being written waits, and follows it in the journal.
    if (!isSaved || !this.#hasSnapshot) await this.#save();
    await this.#journal.attach(this.#store);
  }

  /** Saves a snapshot in the middle of a run. While it is starting or stopping, it is saving one anyway. */
  async saveNow(): Promise<void> {
    if (await this.#isOurs) await this.#save();
  }

  /** Saves, and releases the store even if that fails. Gives the first thing that went wrong with it. */
  close(): Promise<unknown> {
    const closing = this.#close();
    this.#isOurs = closing.then(() => false);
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
    return this.#store?.saveSnapshot([...this.#snapshot()].join(""));
  }
}
