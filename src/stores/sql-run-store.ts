import { randomUUID } from "node:crypto";
import type {
  DeleteOptions,
  LockOptions,
  ReadOptions,
  RunIdentity,
  RunReader,
  RunStore,
  Store,
  StoredRun,
} from "../store/store.js";
import { TroupeError } from "../util/errors.js";
import type { Database, Transaction } from "./database.js";
import { findHolder, holdsLock, inUseError, type Lock } from "./lock.js";
import type { Locks } from "./locks.js";
import { findRun, isRunSaved, lockNameOf, type RunRow, readRecords, readRun, toJournal } from "./read-run.js";
import { type SharedMessages, shareMessages } from "./shared-messages.js";
import { appendRecords, deleteRun, insertRun, replaceSnapshot } from "./write-run.js";

const maxBatchRecords = 32;
const maxBatchLength = 4_000_000;

/** The run as a handle last read or wrote it. */
interface Known extends Pick<RunRow, "run" | "revision" | "parent"> {
  length: number;
  /** Whether this handle made that revision. */
  readonly isOwn: boolean;
  /** The lock under which it was loaded. */
  readonly loadedUnder?: Lock;
}

interface Opened {
  readonly known: Known;
  readonly hasSnapshot: boolean;
}

/** From an `open` to its `close`. */
interface Writer {
  readonly lock: Lock;
  /** The id of the run, and the revision that this writer gives it. */
  readonly id: string;
  readonly revision: string;
  /** Absent until the run is opened in the database. */
  known?: Known;
  /** Records that wait for the write before them, and are then sent together. */
  batch?: { readonly records: string[]; length: number; readonly written: Promise<void> };
  queue: Promise<unknown>;
  /** The first error of an append. No later record may be written, since that would leave a gap. */
  failure?: unknown;
}

/** One run in SQLite or PostgreSQL, as storage/README.md describes. */
export class SqlRunStore implements RunStore {
  readonly store: Store;
  readonly name: string;
  readonly location: string;
  readonly #database: Database;
  readonly #locks: Locks;
  /** The run and its database, for messages. */
  readonly #place: string;
  readonly #parent: SqlRunStore | undefined;
  /** What it has seen of the messages that it shares. The parts of one parent use the parent's. */
  readonly #shared: SharedMessages;
  #ownLock: Lock | undefined;
  #known: Known | undefined;
  #writer: Writer | undefined;

  constructor(store: Store, name: string, database: Database, locks: Locks, parent?: RunStore) {
    this.store = store;
    this.name = name;
    this.location = name;
    this.#database = database;
    this.#locks = locks;
    this.#place = `the run ${name} in ${database.location}`;
    this.#parent = parent instanceof SqlRunStore && parent.store === store ? parent : undefined;
    this.#shared = this.#parent ? this.#parent.#shared : new Map();
  }

  /** The one that `lock` took, on this handle or on its parent. */
  get #lock(): Lock | undefined {
    return this.#ownLock ?? (this.#parent ? this.#parent.#ownLock : undefined);
  }

  isAt(name: string): boolean {
    return name === this.name;
  }

  exists(): Promise<boolean> {
    return isRunSaved(this.#database, this.name);
  }

  async lock(options: LockOptions = {}): Promise<() => Promise<void>> {
    const hasParentsLock = this.#lock !== this.#ownLock;
    if (hasParentsLock) return async () => {};
    const { lock, release } = await this.#locks.waitFor(this.name, options);
    this.#ownLock = lock;
    return async () => {
      if (this.#ownLock === lock) this.#ownLock = undefined;
      await release();
      // Once, for all that was written under the lock.
      await this.#database.sync();
    };
  }

  interrupt(): Promise<void> {
    return this.#locks.interrupt(this.name);
  }

  async load(options?: ReadOptions): Promise<StoredRun> {
    const holder = this.#lock
      ? undefined
      : await findHolder(this.#database, await lockNameOf(this.#database, this.name));
    if (holder) throw inUseError(this.#database, this.name, holder);
    const { row, stored } = await this.#database.transaction("read", () => this.#read(options));
    const { run, parent, revision, length } = row;
    this.#known = { run, parent, revision, length, isOwn: false, loadedUnder: this.#lock };
    return stored;
  }

  async peek(options?: ReadOptions): Promise<RunReader> {
    const { row, stored } = await this.#database.transaction("read", () => this.#read(options));
    return { ...stored, ...this.#follow(row) };
  }

  async open({ id }: RunIdentity): Promise<boolean> {
    const lock = this.#lock ?? (await this.#takeLock());
    const writer: Writer = { lock, id, revision: randomUUID(), queue: Promise.resolve() };
    // In these cases nobody else can have taken the name, so the first write opens it, which saves a transaction.
    const isPart = lock === this.#lock && lock !== this.#ownLock;
    const canWait = this.#known ? this.#known.loadedUnder === lock : isPart;
    try {
      const hasSnapshot = canWait ? this.#known !== undefined : (await this.#openNow(writer)).hasSnapshot;
      this.#writer = writer;
      return hasSnapshot;
    } catch (error) {
      if (lock !== this.#lock) await lock.release();
      throw error;
    }
  }

  /** So that no call is paid for once its answer is known to be unsavable. */
  reserve(): void {
    if (this.#writer?.lock.state === "lost") throw this.#lostError();
  }

  append(record: string): Promise<void> {
    const writer = this.#requireWriter();
    let { batch } = writer;
    if (!batch || batch.records.length === maxBatchRecords || batch.length + record.length > maxBatchLength) {
      const records: string[] = [];
      batch = { records, length: 0, written: enqueue(writer, () => this.#appendAll(writer, records)) };
      writer.batch = batch;
    }
    batch.records.push(record);
    batch.length += record.length;
    return batch.written;
  }

  async saveSnapshot(pieces: Iterable<string>): Promise<void> {
    const writer = this.#requireWriter();
    const whole = [...pieces];
    await enqueue(writer, async () => {
      const { known, added } = await this.#write(writer.lock, () => this.#saveSnapshot(writer, whole));
      // Only now are they committed.
      this.#known = writer.known = known;
      for (const [key, saved] of added ?? []) this.#shared.set(key, saved);
    });
  }

  async close(): Promise<void> {
    const writer = this.#writer;
    if (!writer) return;
    this.#writer = undefined;
    await writer.queue;
    if (writer.lock === this.#lock) return;
    await writer.lock.release();
    await this.#database.sync();
  }

  async delete({ before = Infinity }: DeleteOptions = {}): Promise<boolean> {
    const lock = this.#lock ?? (await this.#takeLock());
    const { name } = this;
    try {
      const wasDeleted = await this.#write(lock, function* () {
        const row = yield* findRun(name);
        if (!row || row.updated >= before) return undefined;
        yield* deleteRun(row.run);
        return row;
      });
      if (wasDeleted) this.#known = undefined;
      this.#shared.clear();
      return isSaved(wasDeleted);
    } finally {
      if (lock !== this.#lock) await lock.release();
    }
  }

  async #takeLock(): Promise<Lock> {
    return this.#locks.takeNow(await lockNameOf(this.#database, this.name));
  }

  *#read(options: ReadOptions = {}): Transaction<{ row: RunRow; stored: StoredRun }> {
    const row = yield* findRun(this.name);
    if (isSaved(row)) return { row, stored: yield* readRun(row, this.#place, options, this.#shared) };
    const what = `There is no saved run ${this.name} in ${this.#database.location}.`;
    throw new TroupeError("INVALID_SAVE", `${what} "troupe runs --store" lists the runs of a store.`);
  }

  /** Apart from `peek`, so that following a run does not keep what was read of it in memory. */
  #follow(first: RunRow): Pick<RunReader, "isOwned" | "readNewRecords"> {
    const [database, name, place] = [this.#database, this.name, this.#place];
    let { length } = first;
    return {
      isOwned: async () => (await findHolder(database, await lockNameOf(database, name))) !== undefined,
      async readNewRecords() {
        const added = await database.transaction("read", function* () {
          const row = yield* findRun(name);
          return row?.run === first.run ? { row, records: yield* readRecords(row, place, length) } : undefined;
        });
        length = added?.row.length ?? length;
        return added && toJournal(added.row, place, added.records);
      },
    };
  }

  async #openNow(writer: Writer): Promise<Opened> {
    const opened = await this.#write(writer.lock, () => this.#open(writer));
    this.#known = writer.known = opened.known;
    return opened;
  }

  *#open({ id, revision }: Writer): Transaction<Opened> {
    const known = this.#known;
    const row = yield* findRun(this.name);
    if (!known) {
      // It has this revision if the transaction is run again after its commit.
      if (isSaved(row) && row.revision !== revision) {
        const remedy = "To resume it, give that name as recoverPath. Otherwise choose another name, or delete it.";
        throw this.#refusal(`Another run is saved under this name. ${remedy}`);
      }
      if (row) yield* deleteRun(row.run);
      const parent = this.#parent ? (this.#parent.#known?.run ?? null) : null;
      const run = yield* insertRun(this.name, id, revision, parent);
      return { known: { run, parent, revision, length: 0, isOwn: true }, hasSnapshot: false };
    }
    if (row?.run !== known.run) throw this.#refusal("It was deleted since it was loaded. Give it another name.");
    // Its own last append may have been written although it failed. The journal then sends those records again.
    const isUnchanged = row.revision === known.revision && (known.isOwn || row.length === known.length);
    if (!isUnchanged && row.revision !== revision)
      throw this.#refusal("It was changed by someone else since it was loaded. Load it again with recoverPath.");
    yield ["update troupe_runs set revision = $2 where run = $1", row.run, revision];
    const { run, parent, length } = known;
    return { known: { run, parent, revision, length, isOwn: true }, hasSnapshot: isSaved(row) };
  }

  *#saveSnapshot(writer: Writer, pieces: readonly string[]): Transaction<{ known: Known; added?: SharedMessages }> {
    const known = writer.known ?? (yield* this.#open(writer)).known;
    const shorter = known.parent === null ? undefined : yield* shareMessages(known.parent, pieces, this.#shared);
    yield* replaceSnapshot(known.run, shorter?.pieces ?? pieces);
    return { known, added: shorter?.added };
  }

  async #appendAll(writer: Writer, records: readonly string[]): Promise<void> {
    if (writer.batch?.records === records) writer.batch = undefined;
    if (writer.failure) throw writer.failure;
    const { token } = writer.lock;
    try {
      const known = writer.known ?? (await this.#openNow(writer)).known;
      const { changes } = await this.#database.query(...appendRecords(known.run, known.length, token, records));
      if (changes === 0) throw this.#lostError();
      known.length += records.length;
    } catch (error) {
      writer.failure = error;
      throw error;
    }
  }

  /** A transaction that changes nothing unless the lock is still held. */
  #write<T>(lock: Lock, body: () => Transaction<T>): Promise<T> {
    return this.#database.transaction("write", () => this.#ifHeld(lock, body));
  }

  *#ifHeld<T>(lock: Lock, body: () => Transaction<T>): Transaction<T> {
    if ((yield [holdsLock("$1"), lock.token]).rows.length === 0) throw this.#lostError();
    return yield* body();
  }

  #requireWriter(): Writer {
    if (this.#writer) return this.#writer;
    throw new TroupeError("STORAGE_FAILED", `Cannot save ${this.#place}: it is not open.`);
  }

  #refusal(why: string): TroupeError {
    return new TroupeError("STORAGE_IN_USE", `Cannot save ${this.#place}. ${why}`);
  }

  #lostError(): TroupeError {
    const what = `Cannot save ${this.#place}: this process has lost its lock, and another may be running it.`;
    const remedy = "If this process was blocked or suspended for longer than the store's lockTimeout, raise that.";
    return new TroupeError("STORAGE_FAILED", `${what} ${remedy}`);
  }
}

function isSaved(row: RunRow | undefined): row is RunRow & { summary: string } {
  return typeof row?.summary === "string";
}

/** Writes go one at a time, since a pool may give each another connection. */
function enqueue(writer: Writer, write: () => Promise<void>): Promise<void> {
  writer.batch = undefined;
  const written = writer.queue.then(write);
  writer.queue = written.catch(() => {});
  return written;
}
