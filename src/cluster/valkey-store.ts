import { z } from "zod";
import type { RunIdentity, RunReader, RunStore, StoredRun } from "../store/store.js";
import { TroupeError } from "../util/errors.js";
import type { Connection } from "./connection.js";
import { refuseNewer, version } from "./status.js";

/** The right to write. It lasts while `key` holds `token`. */
export interface Lease {
  readonly key: string;
  readonly token: string;
}

const readSchema = z
  .tuple([z.string(), z.string(), z.string(), z.string(), z.string(), z.number(), z.array(z.string())])
  .transform(([revision, owner, run, version, snapshot, length, records]) => ({
    revision,
    owner,
    run,
    version,
    snapshot,
    length,
    records,
  }));

/** Records are kept for this many milliseconds. A Valkey that syncs each second may lose two when it is killed. */
const keptFor = 5000;

const refusals: Record<string, string> = {
  lost: "This worker has lost its lock on it, so another carries it on.",
  owned: "Another worker has it.",
  taken: "Another run is saved under this id.",
  changed: "It was changed by someone else since it was loaded.",
  short: "Valkey has lost the end of its journal. Check its persistence settings.",
};

/** Keeps a run in Valkey. Without a lease it can only be read. */
export class ValkeyStore implements RunStore {
  readonly location: string;
  /** The first thing that went wrong with writing. After it, nothing more is written. */
  failure: unknown;
  readonly #link: Connection;
  readonly #lease: Lease | undefined;
  #revision = "";
  #length = 0;
  #hasSnapshot = false;
  #isOpen = false;
  /** Records that wait for the write before them, and go together. */
  #batch: { readonly records: string[]; readonly written: Promise<void> } | undefined;
  /** The latest batches, and when each was written. */
  #recent: { readonly records: readonly string[]; readonly time: number }[] = [];
  #writing: Promise<unknown> = Promise.resolve();

  constructor(link: Connection, id: string, lease?: Lease) {
    this.#link = link;
    this.location = id;
    this.#lease = lease;
  }

  async load(): Promise<StoredRun> {
    return (await this.loadIfSaved()) ?? this.#refuseMissing();
  }

  async peek(): Promise<RunReader> {
    return (await this.peekIfSaved()) ?? this.#refuseMissing();
  }

  async loadIfSaved(): Promise<StoredRun | undefined> {
    const found = await this.#noting(this.#read(0, "whole"));
    if (found.owner !== "" && found.owner !== this.#lease?.token) throw this.#refusal("owned");
    if (found.snapshot === "") return undefined;
    [this.#revision, this.#length, this.#hasSnapshot] = [found.revision, found.length, true];
    return this.#storedRun(found);
  }

  async peekIfSaved(): Promise<RunReader | undefined> {
    const found = await this.#read(0, "whole");
    if (found.snapshot === "") return undefined;
    let { length } = found;
    return {
      ...this.#storedRun(found),
      isOwned: async () => (await this.#read(2 ** 31)).owner !== "",
      more: async () => {
        const [before, added] = [length, await this.#read(length)];
        length = added.length;
        return length < before ? undefined : this.#journal(added, before);
      },
    };
  }

  async open({ id }: RunIdentity): Promise<boolean> {
    this.failure = undefined;
    this.#revision = String(await this.#afterEachCall(() => this.#send("open", [this.#revision, id, version])));
    this.#recent = [];
    this.#isOpen = true;
    return this.#hasSnapshot;
  }

  append(record: string): Promise<void> {
    this.#assertOpen();
    if (!this.#batch) {
      const records: string[] = [];
      const written = this.#afterEachCall(() => this.#appendAll(records));
      this.#batch = { records, written };
    }
    this.#batch.records.push(record);
    return this.#batch.written;
  }

  async saveSnapshot(text: string): Promise<void> {
    this.#assertOpen();
    await this.#afterEachCall(() => this.#send("saveSnapshot", [text]));
    this.#hasSnapshot = true;
  }

  async close(): Promise<void> {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    await this.#afterEachCall(() => this.#send("close", []));
  }

  async #appendAll(records: readonly string[]): Promise<void> {
    if (this.#batch?.records === records) this.#batch = undefined;
    const first = this.#length;
    this.#length += records.length;
    let length = await this.#send("append", [first, ...records]);
    // It gives its length if that is too short, as after a restart that lost the last writes.
    if (length !== null) {
      const again = [...this.#recent.flatMap((batch) => batch.records), ...records];
      length = await this.#send("append", [this.#length - again.length, ...again]);
    }
    if (length !== null) throw this.#refusal("short");
    const time = performance.now();
    this.#recent.push({ records, time });
    while (time - (this.#recent[0]?.time ?? time) > keptFor) this.#recent.shift();
  }

  /** One at a time, since commands that are sent again after a broken connection may change places. */
  #afterEachCall<T>(write: () => Promise<T>): Promise<T> {
    this.#batch = undefined;
    const written = this.#writing.then(write);
    this.#writing = this.#noting(written).catch(() => {});
    return written;
  }

  async #send(script: "open" | "append" | "saveSnapshot" | "close", args: (string | number)[]): Promise<unknown> {
    if (this.failure) throw this.failure;
    const { key, token = "" } = this.#lease ?? {};
    const reply = await this.#link.onRun(script, this.location, [token, ...args], key);
    if (typeof reply === "string") throw this.#refusal(reply);
    return reply;
  }

  #noting<T>(work: Promise<T>): Promise<T> {
    return work.catch((error) => {
      if (error.code !== "INVALID_SAVE") this.failure ??= error;
      throw error;
    });
  }

  async #read(from: number, what = ""): Promise<z.output<typeof readSchema>> {
    const found = readSchema.parse(await this.#link.onRun("read", this.location, [from, what]));
    refuseNewer(this.location, found.version);
    return found;
  }

  #storedRun(found: z.output<typeof readSchema>): StoredRun {
    const snapshotPlace = this.#link.keyOf("snapshot", this.location);
    return { snapshot: found.snapshot, snapshotPlace, journal: this.#journal(found, 0) };
  }

  #journal({ run, records }: z.output<typeof readSchema>, first: number): StoredRun["journal"] {
    return { run, records, placeOf: (index) => `${this.#link.keyOf("journal", this.location)}[${first + index}]` };
  }

  #assertOpen(): void {
    if (!this.#isOpen)
      throw new TroupeError("STORAGE_FAILED", `Cannot save the run ${this.location}: its store is not open.`);
  }

  #refuseMissing(): never {
    throw new TroupeError(
      "INVALID_SAVE",
      `Nothing of the run ${this.location} is saved: it has not begun, or has expired.`,
    );
  }

  #refusal(reply: string): TroupeError {
    const code = reply === "lost" || reply === "short" ? "STORAGE_FAILED" : "STORAGE_IN_USE";
    return new TroupeError(code, `Cannot save the run ${this.location}. ${refusals[reply]}`);
  }
}
