import { z } from "zod";

export const runIdentitySchema = z.object({
  id: z.string().regex(/^[\w-]+$/),
  /** When the run first started. */
  started: z.iso.datetime({ offset: true }),
});
/** The id of a run, and when it first started. */
export type RunIdentity = z.infer<typeof runIdentitySchema>;

export const storeSchema = z.custom<Store>(
  (given) => typeof (given as Store | undefined)?.run === "function" && typeof (given as Store).list === "function",
  "expected a store, such as sqliteStore(path) or postgresStore(url) of troupe/stores",
);

/** A collection of saved runs, each under a name. `storeContract` in "troupe/testing" checks an implementation. */
export interface Store {
  /** A new handle on the run with this name. The run need not exist, and nothing is changed yet. */
  run(name: string, options?: RunStoreOptions): RunStore;
  /** The names of its runs that begin with `prefix`, in no particular order. */
  list(prefix?: string): Promise<string[]>;
  /** The same runs, each with enough to show it in a list. Without this method, a list reads every run. */
  summaries?(prefix?: string): Promise<ListedRun[]>;
  /** Its passwords, which a run then keeps out of all that it saves and reports. */
  secrets?(): readonly string[];
}

/** One run in the result of `store.summaries`. */
export interface ListedRun {
  readonly name: string;
  /** When it was last written, in milliseconds since 1970. */
  readonly updated: number;
  /** JSON with the status and usage in its snapshot, as storage/README.md describes. Without it, the run is read. */
  readonly summary?: string;
  /** The newest record of its journal. One that is long may be cut off. */
  readonly lastRecord?: string;
}

/** The options of `load` and `peek`, which allow a store to read less. */
export interface ReadOptions {
  /** Allows the store to leave out the oldest records, if the snapshot includes them and no later one repeats them. */
  readonly recent?: boolean;
  /** Allows the store to leave out the messages of the snapshot that were not published. It then cannot be resumed. */
  readonly historyOnly?: boolean;
}

/** The options of a RunStore's `lock`. */
export interface LockOptions {
  /** Ends the waiting. `lock` then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  /** Called once, if someone calls `interrupt` while this lock is held. */
  readonly onInterrupt?: () => void;
}

/** The options of a RunStore's `delete`. */
export interface DeleteOptions {
  /** Keeps the run unless it was last written before this time, in milliseconds since 1970. */
  readonly before?: number;
}

/**
 * The options of `store.run`. A store may ignore them. The first two are for a store that can give a new run another
 * location, as the folder store does.
 */
export interface RunStoreOptions {
  /** If the name is in use, `open` fails instead of choosing another location. */
  readonly exactly?: boolean;
  /** "team", or the name of a graph. The default storage of such a run is an alias of the latest one. */
  readonly runnableName?: string;
  /**
   * The handle of the saved run that this one is a part of, as an exchange is of its thread. The store may then use the
   * parent's lock for all its parts, save only once what they repeat, and delete them with the parent.
   */
  readonly parent?: RunStore;
}

/** One run in a store: an append-only journal, and a snapshot that is replaced. It has one owner at a time. */
export interface RunStore {
  /** The store that it belongs to. */
  readonly store: Store;
  /** The name that was asked for, normalised. It may be an alias of the latest run. */
  readonly name: string;
  /** The name by which to resume this very run. `load`, `peek` and `open` may change it. */
  readonly location: string;
  /** Its folder, if it is saved in one. */
  readonly folder?: string;
  /** Warnings about where the run is saved. The run removes and reports them as it starts. */
  readonly warnings?: string[];
  /** Whether this name in its store now refers to this run. */
  isAt(name: string): boolean;
  /** Whether a snapshot is saved, so that there is something to load. */
  exists(): Promise<boolean>;
  /** Reads the run and changes nothing. It fails while the run has an owner. The next `open` continues the run. */
  load(options?: ReadOptions): Promise<StoredRun>;
  /** Reads the run, even while it has an owner. */
  peek(options?: ReadOptions): Promise<RunReader>;
  /**
   * Becomes the owner, and returns whether the run has a snapshot here. A handle that has loaded or written the run
   * continues it, and fails if someone else has changed it since. Any other handle starts a new run, and never
   * overwrites an old one: it moves that aside, or fails. `enclosing` are the runs inside which this one starts.
   */
  open(run: RunIdentity, enclosing?: readonly RunStore[]): Promise<boolean>;
  /** Makes sure that the answers of this many calls can be saved, or throws. */
  reserve?(calls: number): void;
  /**
   * Once this has returned or resolved, the record survives a crash of the process. Records keep their order. Each is
   * an object as `JSON.stringify` writes it, so it has no line break, NUL or lone surrogate.
   */
  append(record: string): Promise<void> | undefined;
  /** Replaces the snapshot atomically. `pieces` can be iterated only once. If that throws, the old snapshot stays. */
  saveSnapshot(pieces: Iterable<string>): Promise<void>;
  /** Makes all writes durable, and gives up ownership. Under `lock`, both may wait for its release. */
  close(): Promise<void>;
  /** Deletes the run, and returns whether it did. It fails while the run has another owner. */
  delete(options?: DeleteOptions): Promise<boolean>;
  /**
   * Waits for its turn to own the name, after all who asked earlier, in any process. The run need not exist. Until the
   * function that it returns is called, only this handle can load, open or delete the run, also after `close`.
   */
  lock?(options?: LockOptions): Promise<() => Promise<void>>;
  /** Calls the `onInterrupt` of whoever holds the lock, in any process. It does not wait for that to happen. */
  interrupt?(): Promise<void>;
}

/** A saved run as a store reads it: the snapshot and the journal. */
export interface StoredRun {
  /** The text of the snapshot, split at line ends, since it may be longer than a string can be. */
  readonly snapshot: readonly string[];
  /** Where the snapshot is, for error messages. */
  readonly snapshotLocation: string;
  /** Absent if there is only a snapshot. */
  readonly journal?: {
    /** The id of the run. */
    readonly run: string;
    /** The complete records, oldest first. Each is a JSON object. */
    readonly records: readonly string[];
    /** Where a record is, for error messages. */
    locateRecord(index: number): string;
  };
}

/** A read-only view of a run at one moment, which can follow its journal. */
export interface RunReader extends StoredRun {
  /** Whether a process is running it now. */
  isOwned(): Promise<boolean>;
  /** The records added since `peek` or the last call. Undefined if the run was replaced, and needs a new `peek`. */
  readNewRecords(): Promise<StoredRun["journal"]>;
}
