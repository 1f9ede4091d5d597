export interface RunIdentity {
  readonly id: string;
  /** When the run first began, in ISO form. */
  readonly started: string;
}

export interface StoredRun {
  readonly snapshot: string;
  /** Where the snapshot is, for error messages. */
  readonly snapshotPlace: string;
  /** Absent if the snapshot stands alone. */
  readonly journal?: {
    readonly run: string;
    /** The whole records, oldest first, each a JSON object. */
    readonly records: readonly string[];
    placeOf(index: number): string;
  };
}

/** A run as it stood at one moment, for anyone but its owner. */
export interface RunReader extends StoredRun {
  /** Whether a process is running it now. */
  isOwned(): Promise<boolean>;
  /** The records that were added since this was taken or last asked. Undefined if it must be taken anew. */
  more(): Promise<StoredRun["journal"]>;
}

/** Where one run is kept: a journal that grows, and a snapshot that is replaced. It has one owner at a time. */
export interface RunStore {
  /** Where the run is, as a user would name it to resume. It may change at `open`. */
  readonly location: string;
  /** Its folder, if it is kept in one. */
  readonly folder?: string;
  /** What the user should know of where the run is saved. The run takes them out as it starts. */
  readonly warnings?: string[];
  /** Reads the saved run and changes nothing. The next `open` continues it. */
  load(): Promise<StoredRun>;
  /** Reads it even while someone owns it. */
  peek(): Promise<RunReader>;
  /**
   * Becomes the owner. A store that has loaded or written a run continues it, and refuses if someone else has
   * meanwhile. Any other starts afresh, and moves aside whatever run was there, or refuses. Says whether the run has a snapshot here.
   */
  open(run: RunIdentity): Promise<boolean>;
  /** Makes sure that the answers of so many calls can be saved, or throws. */
  reserve?(calls: number): void;
  /** Once this has returned or resolved, the record outlives the process. Records keep their order. */
  append(record: string): Promise<void> | undefined;
  /** Replaces the snapshot, all or nothing. */
  saveSnapshot(text: string): Promise<void>;
  /** Makes everything outlive the machine, and gives up ownership. */
  close(): Promise<void>;
}
