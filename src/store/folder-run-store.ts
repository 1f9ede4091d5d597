import { copyFileSync, existsSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { messageOf, TroupeError } from "../util/errors.js";
import { makePrivate } from "../util/file-modes.js";
import { replaceFile } from "./atomic-write.js";
import { deleteFolderRun } from "./delete-folder.js";
import { assertUnowned, findOwner, lockFolder, type Release } from "./folder-lock.js";
import { type JournalEnd, JournalWriter, readJournal, readRecords } from "./journal-file.js";
import { datedFolder, linkLatest, readLatestLink, resolveLatestLink, unusedFolder } from "./latest-link.js";
import { ownBesideLink, ownGivenFolder } from "./new-folder.js";
import { isDiskFull, Reserve } from "./reserve.js";
import {
  importedName,
  isReplaceable,
  isUnfinished,
  journalName,
  readRunHead,
  readSnapshotFile,
  replaceByLink,
  reserveName,
  snapshotName,
} from "./run-files.js";
import type { DeleteOptions, RunIdentity, RunReader, RunStore, Store, StoredRun } from "./store.js";

interface FolderOptions {
  /** The folder from which relative names are resolved. */
  readonly root: string;
  /** Unless set, a new run takes another folder if this one is in use. */
  readonly exactly: boolean;
  /** The path that is a link to the latest run of this team or graph. */
  readonly defaultPath: string | undefined;
}

/** One run in a folder, as storage/README.md describes. */
export class FolderRunStore implements RunStore {
  readonly store: Store;
  /** The absolute path that was asked for. It may be the link to the latest run. */
  readonly name: string;
  location: string;
  readonly warnings: string[] = [];
  readonly #root: string;
  readonly #exactly: boolean;
  readonly #isDefault: boolean;
  readonly #snapshotFile: string | undefined;
  /** The state of the files when this handle last read or wrote them. */
  #known: { fingerprint: string; end: JournalEnd | undefined } | undefined;
  #owned: { run: RunIdentity; release: Release; reserve: Reserve; writer?: JournalWriter } | undefined;
  #needsLink = false;
  #saving: Promise<unknown> = Promise.resolve();

  /** `name` is the folder, or a file in it. */
  constructor(store: Store, name: string, { root, exactly, defaultPath }: FolderOptions) {
    const { folder, snapshotFile } = parsePath(resolve(root, name));
    this.store = store;
    this.name = folder;
    this.location = folder;
    this.#root = root;
    this.#exactly = exactly;
    this.#isDefault = folder === defaultPath;
    this.#snapshotFile = snapshotFile;
  }

  isAt(name: string): boolean {
    const { folder } = parsePath(resolve(this.#root, name));
    return folder === this.location || resolveLatestLink(folder) === this.location;
  }

  async exists(): Promise<boolean> {
    return existsSync(this.#snapshotFile ?? join(resolveLatestLink(this.location), snapshotName));
  }

  get folder(): string {
    return this.location;
  }

  load(): Promise<StoredRun> {
    return this.#withClearErrors("read", async () => {
      // A snapshot under another file name has no journal, and continues as a new run in that folder.
      if (this.#snapshotFile) return this.#read();
      this.location = resolveLatestLink(this.location);
      assertUnowned(this.location);
      const fingerprint = this.#fingerprint();
      const stored = this.#read();
      this.#known = { fingerprint, end: stored.journal?.end };
      return stored;
    });
  }

  peek(): Promise<RunReader> {
    return this.#withClearErrors("read", async () => {
      this.location = resolveLatestLink(this.location);
      const fingerprint = this.#fingerprint();
      const stored = this.#read();
      const { run = "", locateRecord } = stored.journal ?? {};
      const file = this.#file(journalName);
      const inode = (): number | undefined => statSync(file, { throwIfNoEntry: false })?.ino;
      const journalInode = inode();
      let [end, count] = [stored.journal?.end, stored.journal?.records.length ?? 0];
      const readNew = async (): Promise<StoredRun["journal"]> => {
        if (!end)
          return this.#fingerprint() === fingerprint ? { run, records: [], locateRecord: () => file } : undefined;
        if (inode() !== journalInode || statSync(file).size < end.bytes) return undefined;
        const [added, before] = [readRecords(file, end), count];
        [end, count] = [added.end, count + added.records.length];
        return { run, records: added.records, locateRecord: (index) => locateRecord?.(before + index) ?? file };
      };
      // An error in the files is reported, with its line, by the next `peek`.
      return {
        ...stored,
        readNewRecords: () => readNew().catch(() => undefined),
        isOwned: async () => Boolean(findOwner(this.location)),
      };
    });
  }

  #read(): StoredRun & { journal?: { end: JournalEnd } } {
    const snapshotLocation = this.#snapshotFile ?? this.#file(snapshotName);
    if (!existsSync(snapshotLocation)) {
      const remedy =
        "Give the folder that the stopped run named, such as storage/team. For a run in a database, give its store too.";
      throw new TroupeError(
        "INVALID_SAVE",
        `There is no saved run at ${this.location}: it has no ${snapshotName}. ${remedy}`,
      );
    }
    const snapshot = readSnapshotFile(snapshotLocation);
    const file = this.#file(journalName);
    const journal = !this.#snapshotFile && existsSync(file) ? readJournal(file) : undefined;
    const locateRecord = (index: number): string => `${file}:${index + 2}`;
    return { snapshot, snapshotLocation, journal: journal && { ...journal, locateRecord } };
  }

  open(run: RunIdentity, enclosing: readonly RunStore[] = []): Promise<boolean> {
    return this.#withClearErrors("save", async () => {
      if (this.#known && this.#fingerprint() !== this.#known.fingerprint) this.#findMovedRun(run);
      const release = await (this.#known ? this.#ownSaved(run, this.#known.fingerprint) : this.#ownNew(run, enclosing));
      this.#owned = { run, release, reserve: new Reserve(this.#file(reserveName)) };
      return this.#known?.end !== undefined;
    });
  }

  reserve(calls: number): void {
    const reserve = this.#owned?.reserve;
    try {
      reserve?.allocate(calls);
    } catch (error) {
      const failure = this.#toError("save", error);
      const kilobytes = Math.ceil((reserve?.bytesFor(calls) ?? 0) / 1024);
      if (isDiskFull(error)) failure.message += ` The next answers need ${kilobytes} KB.`;
      throw failure;
    }
  }

  append(record: string): undefined {
    const owned = this.#owned;
    if (!owned) throw this.#toError("save", new Error("the store is not open"));
    owned.reserve.noteRecord(record);
    for (;;) {
      try {
        owned.writer ??= new JournalWriter(this.#file(journalName), owned.run, this.#known?.end);
        return void owned.writer.append(record);
      } catch (error) {
        const bytes = Buffer.byteLength(record);
        if (isDiskFull(error) && owned.reserve.free(bytes)) continue;
        if (isDiskFull(error)) owned.reserve.requireForResume(bytes);
        throw this.#toError("save", error);
      }
    }
  }

  saveSnapshot(pieces: Iterable<string>): Promise<void> {
    const owned = this.#owned;
    if (!owned) return Promise.reject(this.#toError("save", new Error("the store is not open")));
    const save = async (): Promise<void> => {
      // So that the disk syncs the journal while the snapshot is being made.
      owned.writer?.sync();
      await replaceFile(this.#file(snapshotName), pieces, (bytes) => owned.reserve.free(bytes));
      // Only now, so that the link always leads to a run that can be resumed.
      if (this.#needsLink) this.#updateLink();
    };
    const saved = this.#saving.then(() => this.#withClearErrors("save", save));
    this.#saving = saved.catch(() => {});
    return saved;
  }

  close(): Promise<void> {
    return this.#withClearErrors("save", async () => {
      const owned = this.#owned;
      this.#owned = undefined;
      try {
        await this.#saving;
        await owned?.writer?.close();
        owned?.reserve.close();
      } finally {
        if (owned) this.#known = { fingerprint: this.#fingerprint(), end: owned.writer?.end ?? this.#known?.end };
        owned?.release();
      }
    });
  }

  async delete({ before }: DeleteOptions = {}): Promise<boolean> {
    return !this.#snapshotFile && deleteFolderRun(resolveLatestLink(this.location), before);
  }

  /** A newer run may have moved this one aside since it stopped. If its files are gone, it is saved again. */
  #findMovedRun(run: RunIdentity): void {
    const isHere = (folder: string): boolean => readRunHead(folder)?.id === run.id;
    if (isHere(this.location)) return;
    if (isHere(datedFolder(this.name, run))) this.location = datedFolder(this.name, run);
    // An imported file has no run id. If it changed, someone else has resumed it.
    else if (!existsSync(this.#file(importedName))) this.#known = undefined;
  }

  async #ownSaved(run: RunIdentity, fingerprint: string): Promise<Release> {
    this.location = resolveLatestLink(this.location);
    const release = await lockFolder(this.location);
    try {
      if (this.#fingerprint() !== fingerprint) {
        const what = `${this.location} was changed by someone else since it was loaded.`;
        throw new TroupeError("STORAGE_IN_USE", `${what} Load it again with deserialize() or --recover-path.`);
      }
      if (!this.#known?.end && existsSync(this.#file(snapshotName)) && !readRunHead(this.location)) {
        copyFileSync(this.#file(snapshotName), this.#file(importedName));
        makePrivate(this.#file(importedName));
      }
      if (this.location === this.name && this.#usesLink()) this.#leaveDefaultFolder(run);
    } catch (error) {
      release(this.location);
      throw error;
    }
    const folder = this.location;
    return () => release(folder);
  }

  /** The next new run would take that name, and this run's `storage` must stay valid. */
  #leaveDefaultFolder(run: RunIdentity): void {
    const folder = unusedFolder(datedFolder(this.name, run));
    try {
      replaceByLink(this.name, folder);
    } catch (error) {
      this.warnings.push(
        `${displayPath(this.name)} cannot become a link (${messageOf(error)}), so this run stays in it.`,
      );
    }
    if (existsSync(folder)) this.location = folder;
  }

  async #ownNew(run: RunIdentity, enclosing: readonly RunStore[]): Promise<Release> {
    const usesLink = this.#usesLink();
    const { folder, release, previous } = await (usesLink
      ? ownBesideLink(this.name, run)
      : ownGivenFolder(this.name, run, this.#exactly));
    // After a kill, it is the enclosing run that must be resumed, and not one that its action started.
    const isEnclosed = enclosing.some((other) => other !== this && other.location === previous);
    this.location = folder;
    this.#needsLink = usesLink && !isEnclosed;
    if (previous && !findOwner(previous) && isUnfinished(previous) && readRunHead(previous)?.id !== run.id) {
      const what = "This run starts afresh, and the one before it is unfinished.";
      this.warnings.push(
        `${what} To resume that one, give --recover-path ${displayPath(previous)}, or that folder as recoverPath.`,
      );
    }
    return release;
  }

  #usesLink(): boolean {
    const isLink = (): boolean => readLatestLink(this.name) !== undefined;
    // Checked twice, since another process may be putting the link in the folder's place.
    return isLink() || (this.#isDefault && (isReplaceable(this.name) || isLink()));
  }

  #updateLink(): void {
    this.#needsLink = false;
    try {
      linkLatest(this.name, this.location);
    } catch (error) {
      const what = `${displayPath(this.name)} does not lead to this run (${messageOf(error).split(",")[0]}).`;
      this.warnings.push(`${what} To resume it, give --recover-path ${displayPath(this.location)}.`);
    }
  }

  #file(name: string): string {
    return join(this.location, name);
  }

  #fingerprint(): string {
    const stats = [snapshotName, journalName].map((name) => statSync(this.#file(name), { throwIfNoEntry: false }));
    return stats.map((stat) => `${stat?.ino}:${stat?.size}:${stat?.mtimeMs}`).join();
  }

  #withClearErrors<T>(verb: "read" | "save", work: () => Promise<T>): Promise<T> {
    return work().catch((error) => Promise.reject(this.#toError(verb, error)));
  }

  #toError(verb: "read" | "save", cause: unknown): TroupeError {
    if (cause instanceof TroupeError) return cause;
    const remedy = isDiskFull(cause)
      ? "The disk is full. What was saved before is intact: free some space and resume."
      : "Check that it is a folder that you may use, or choose another one.";
    const message = `Cannot ${verb} the run in ${this.location} (${messageOf(cause)}). ${remedy}`;
    return new TroupeError(verb === "read" ? "INVALID_SAVE" : "STORAGE_FAILED", message, { cause });
  }
}

/** The run's folder for a path, and the file if that is a snapshot with another name than team.json. */
function parsePath(path: string): { folder: string; snapshotFile?: string } {
  const isFile = /\.jsonl?$/i.test(path) && existsSync(path) && statSync(path).isFile();
  if (!isFile && basename(path) !== snapshotName) return { folder: path };
  return {
    folder: dirname(path),
    snapshotFile: [snapshotName, journalName].includes(basename(path)) ? undefined : path,
  };
}

/** For a message: relative if it is inside the working folder, and quoted if it has spaces. */
function displayPath(path: string): string {
  const within = relative(".", path);
  const short = within.startsWith("..") ? path : within;
  return /\s/.test(short) ? `"${short}"` : short;
}
