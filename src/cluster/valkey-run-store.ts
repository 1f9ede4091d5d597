import { z } from "zod";
import type { DeleteOptions, RunIdentity, RunReader, RunStore, Store, StoredRun } from "../store/store.js";
import { TroupeError } from "../util/errors.js";
import type { Connection } from "./connection.js";
import { refuseNewer, version } from "./status.js";

/** The right to write. It lasts while `key` holds `token`. */
export interface Lease {
  readonly key: string;
  readonly token: string;
}

export interface WriteAccess {
  readonly lease: Lease;
  /** Called when a command fails, or when Valkey refuses a write. */
  readonly onFailure?: (error: unknown) => void;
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

/** How long written records stay in memory, in milliseconds. A Valkey that syncs each second may lose the last two. */
const resendWindow = 5000;
/** Just under the limit of a Valkey string. */
const maxSnapshotBytes = 500_000_000;

const refusals: Record<string, string> = {
  lost: "This worker has lost its lock on it, so another worker resumes it.",
  owned: "Another worker has it.",
  taken: "Another run is saved under this id.",
  changed: "It was changed by someone else since it was loaded.",
  short: "Valkey has lost the end of its journal. Check its persistence settings.",
};

/** One run in Valkey, as storage/README.md describes. */
export class ValkeyRunStore implements RunStore {
  readonly store: Store;
  readonly name: string;
  readonly location: string;
  readonly #connection: Connection;
  readonly #access: WriteAccess | undefined;
  /** The first error. After it, nothing more is written until the next `open`. */
  #failure: unknown;
  #revision = "";
  #length = 0;
  #hasSnapshot = false;
  #isOpen = false;
  /** Records that wait for the write before them, and are then sent together. */
  #batch: { readonly records: string[]; readonly written: Promise<void> } | undefined;
  /** The latest batches, and when each was written. */
  #recent: { readonly records: readonly string[]; readonly time: number }[] = [];
  #writing: Promise<unknown> = Promise.resolve();

  constructor(store: Store, id: string, connection: Connection, access?: WriteAccess) {
    this.store = store;
    this.name = id;
    this.location = id;
    this.#connection = connection;
    this.#access = access;
  }

  isAt(id: string): boolean {
    return id === this.location;
  }

  async exists(): Promise<boolean> {
    const connection = this.#connection;
    const count = connection.send(() => connection.redis.exists(connection.key("snapshot", this.location)));
    return (await this.#trackFailure(count)) > 0;
  }

  async load(): Promise<StoredRun> {
    const found = await this.#trackFailure(this.#read(0, "whole"));
    if (found.owner !== "" && found.owner !== this.#access?.lease.token) throw this.#refusal("owned");
    if (found.snapshot === "") throw this.#missingError();
    [this.#revision, this.#length, this.#hasSnapshot] = [found.revision, found.length, true];
    return this.#storedRun(found);
  }

  async peek(): Promise<RunReader> {
    const found = await this.#read(0, "whole");
    if (found.snapshot === "") throw this.#missingError();
    let { length } = found;
    return {
      ...this.#storedRun(found),
      isOwned: async () => (await this.#read(2 ** 31)).owner !== "",
      readNewRecords: async () => {
        const [before, added] = [length, await this.#read(length)];
        length = added.length;
        return length < before ? undefined : this.#journal(added, before);
      },
    };
  }

  async open({ id }: RunIdentity): Promise<boolean> {
    this.#failure = undefined;
    this.#revision = String(await this.#enqueueWrite(() => this.#send("open", [this.#revision, id, version])));
    this.#recent = [];
    this.#isOpen = true;
    return this.#hasSnapshot;
  }

  append(record: string): Promise<void> {
    this.#assertOpen();
    if (!this.#batch) {
      const records: string[] = [];
      const written = this.#enqueueWrite(() => this.#appendAll(records));
      this.#batch = { records, written };
    }
    this.#batch.records.push(record);
    return this.#batch.written;
  }

  async saveSnapshot(pieces: Iterable<string>): Promise<void> {
    this.#assertOpen();
    const text = this.#join(pieces);
    await this.#enqueueWrite(() => this.#send("saveSnapshot", [text]));
    this.#hasSnapshot = true;
  }

  async close(): Promise<void> {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    await this.#enqueueWrite(() => this.#send("close", []));
  }

  async delete({ before }: DeleteOptions = {}): Promise<boolean> {
    const reply = await this.#connection.runScript("delete", this.location, [before ?? ""]);
    if (reply !== "owned") return reply === 1;
    throw new TroupeError("STORAGE_IN_USE", `The run ${this.location} is queued or running. Cancel it first.`);
  }

  /** The snapshot is one Valkey string, so that one command replaces it atomically. */
  #join(pieces: Iterable<string>): string {
    const all: string[] = [];
    let bytes = 0;
    for (const piece of pieces) {
      all.push(piece);
      bytes += Buffer.byteLength(piece);
      if (bytes <= maxSnapshotBytes) continue;
      const what = `Cannot save the run ${this.location}: its snapshot is over Valkey's limit of 500 MB.`;
      throw new TroupeError("STORAGE_FAILED", `${what} Export it, and resume it from that folder.`);
    }
    return all.join("");
  }

  async #appendAll(records: readonly string[]): Promise<void> {
    if (this.#batch?.records === records) this.#batch = undefined;
    const first = this.#length;
    this.#length += records.length;
    let length = await this.#send("append", [first, ...records]);
    // The script returns the length of the journal if that is too short, as after a restart that lost the last writes.
    if (length !== null) {
      const resent = [...this.#recent.flatMap((batch) => batch.records), ...records];
      length = await this.#send("append", [this.#length - resent.length, ...resent]);
    }
    if (length !== null) throw this.#refusal("short");
    const time = performance.now();
    this.#recent.push({ records, time });
    while (time - (this.#recent[0]?.time ?? time) > resendWindow) this.#recent.shift();
  }

  /** Writes go one at a time, since commands that are resent after a broken connection may be reordered. */
  #enqueueWrite<T>(write: () => Promise<T>): Promise<T> {
    this.#batch = undefined;
    const written = this.#writing.then(write);
    this.#writing = this.#trackFailure(written).catch(() => {});
    return written;
  }

  async #send(script: "open" | "append" | "saveSnapshot" | "close", args: (string | number)[]): Promise<unknown> {
    if (this.#failure) throw this.#failure;
    const { key, token = "" } = this.#access?.lease ?? {};
    const reply = await this.#connection.runScript(script, this.location, [token, ...args], key);
    if (typeof reply === "string") throw this.#refusal(reply);
    return reply;
  }

  #trackFailure<T>(work: Promise<T>): Promise<T> {
    return work.catch((error) => {
      if (error.code === "INVALID_SAVE") throw error;
      this.#failure ??= error;
      this.#access?.onFailure?.(error);
      throw error;
    });
  }

  async #read(from: number, what = ""): Promise<z.output<typeof readSchema>> {
    const found = readSchema.parse(await this.#connection.runScript("read", this.location, [from, what]));
    refuseNewer(this.location, found.version);
    return found;
  }

  #storedRun(found: z.output<typeof readSchema>): StoredRun {
    const snapshotLocation = this.#connection.key("snapshot", this.location);
    return { snapshot: [found.snapshot], snapshotLocation, journal: this.#journal(found, 0) };
  }

  #journal({ run, records }: z.output<typeof readSchema>, first: number): StoredRun["journal"] {
    return {
      run,
      records,
      locateRecord: (index) => `${this.#connection.key("journal", this.location)}[${first + index}]`,
    };
  }

  #assertOpen(): void {
    if (!this.#isOpen)
      throw new TroupeError("STORAGE_FAILED", `Cannot save the run ${this.location}: its store is not open.`);
  }

  #missingError(): TroupeError {
    return new TroupeError(
      "INVALID_SAVE",
      `Nothing of the run ${this.location} is saved: it has not begun, or has expired.`,
    );
  }

  #refusal(reply: string): TroupeError {
    const code = reply === "lost" || reply === "short" ? "STORAGE_FAILED" : "STORAGE_IN_USE";
    return new TroupeError(code, `Cannot save the run ${this.location}. ${refusals[reply]}`);
  }
}
