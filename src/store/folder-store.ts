import { copyFileSync, existsSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { activeRuns } from "../run/run.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { makePrivate } from "../util/file-modes.js";
import { replaceFile } from "./atomic-write.js";
import { assertUnowned, own, ownerOf, type Release } from "./folder-lock.js";
import { type JournalEnd, JournalWriter, readJournal, readRecords } from "./journal-file.js";
import { datedFolder, folderBehind, latestAt, linkLatest, unusedFolder } from "./latest-link.js";
import { ownBesideLink, ownGivenFolder } from "./new-folder.js";
import { isDiskFull, Reserve } from "./reserve.js";
import {
  importedName,
  isReplaceable,
  isUnfinished,
  journalName,
  replaceByLink,
  reserveName,
  runIn,
  snapshotName,
} from "./run-files.js";
import type { RunIdentity, RunReader, RunStore, StoredRun } from "./store.js";

interface FolderOptions {
  /** Unless set, a new run takes another folder if this one is in use. */
  readonly exactly?: boolean;
  /** "team", or the name of a graph. With it, the store knows the default storage of such a run. */
  readonly name?: string;
}

/** The link to the latest run of a team or graph that was given no storage. */
export function defaultStorage(name: string): string {
  return `storage/${name}`;
}

/** The store for the `storage` option. That is the `current` one, if the option names it. */
export function storeFor(storage: string | false, name: string, current?: RunStore): RunStore | undefined {
  if (storage === false) return undefined;
  const store = new FolderStore(storage, { name });
  return current instanceof FolderStore && (current.isAt(storage) || current.path === store.path) ? current : store;
}

/** Keeps a run in a folder, as storage/README.md describes. */
export class FolderStore implements RunStore {
  /** The folder as it was named. It may be the link to the latest run. */
  readonly path: string;
  location: string;
  readonly warnings: string[] = [];
  readonly #exactly: boolean;
  readonly #isDefault: boolean;
  readonly #snapshotFile: string | undefined;
  /** How the files stood when we last read or wrote them. */
  #seen: { fingerprint: string; end: JournalEnd | undefined } | undefined;
  #owned: { run: RunIdentity; release: Release; reserve: Reserve; writer?: JournalWriter } | undefined;
  #isLinkDue = false;
  #saving: Promise<unknown> = Promise.resolve();

  /** `path` is the folder, or a file in it. */
  constructor(path: string, { exactly = false, name }: FolderOptions = {}) {
    this.#exactly = exactly;
    const given = resolve(path);
    const isFile = /\.jsonl?$/i.test(given) && existsSync(given) && statSync(given).isFile();
    this.path = isFile || basename(given) === snapshotName ? dirname(given) : given;
    this.location = this.path;
    this.#isDefault = name !== undefined && this.path === resolve(defaultStorage(name));
    if (isFile && ![snapshotName, journalName].includes(basename(given))) this.#snapshotFile = given;
  }

  /** Whether a path leads to this run now. */
  isAt(path: string): boolean {
    const folder = new FolderStore(path).path;
    return folder === this.location || folderBehind(folder) === this.location;
  }

  get folder(): string {
    return this.location;
  }

  load(): Promise<StoredRun> {
    return this.#explaining("read", async () => {
      // A copy under another name stands alone, and goes on as if it were a new run in that folder.
      if (this.#snapshotFile) return this.#read();
      this.location = folderBehind(this.location);
      assertUnowned(this.location);
      const fingerprint = this.#fingerprint();
      const stored = this.#read();
      this.#seen = { fingerprint, end: stored.journal?.end };
      return stored;
    });
  }

  peek(): Promise<RunReader> {
    return this.#explaining("read", async () => {
      this.location = folderBehind(this.location);
      const fingerprint = this.#fingerprint();
      const stored = this.#read();
      const { run = "", placeOf } = stored.journal ?? {};
      const file = this.#file(journalName);
      const identity = (): number | undefined => statSync(file, { throwIfNoEntry: false })?.ino;
      const ours = identity();
      let [end, count] = [stored.journal?.end, stored.journal?.records.length ?? 0];
      const more = async (): Promise<StoredRun["journal"]> => {
        if (!end) return this.#fingerprint() === fingerprint ? { run, records: [], placeOf: () => file } : undefined;
        if (identity() !== ours || statSync(file).size < end.bytes) return undefined;
        const [added, before] = [readRecords(file, end), count];
        [end, count] = [added.end, count + added.records.length];
        return { run, records: added.records, placeOf: (index) => placeOf?.(before + index) ?? file };
      };
      // What is wrong with the files is told, with its line, when they are read anew.
      return {
        ...stored,
        more: () => more().catch(() => undefined),
        isOwned: async () => Boolean(ownerOf(this.location)),
      };
    });
  }

  #read(): StoredRun & { journal?: { end: JournalEnd } } {
    const snapshotPlace = this.#snapshotFile ?? this.#file(snapshotName);
    if (!existsSync(snapshotPlace)) {
      const remedy = "Give the folder that the stopped run named, such as storage/team.";
      throw new TroupeError(
        "INVALID_SAVE",
        `There is no saved run at ${this.location}: it has no ${snapshotName}. ${remedy}`,
      );
    }
    const snapshot = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(snapshotPlace));
    const file = this.#file(journalName);
    const journal = !this.#snapshotFile && existsSync(file) ? readJournal(file) : undefined;
    const placeOf = (index: number): string => `${file}:${index + 2}`;
    return { snapshot, snapshotPlace, journal: journal && { ...journal, placeOf } };
  }

  open(run: RunIdentity): Promise<boolean> {
    return this.#explaining("save", async () => {
      if (this.#seen && this.#fingerprint() !== this.#seen.fingerprint) this.#follow(run);
      const release = await (this.#seen ? this.#ownSaved(run, this.#seen.fingerprint) : this.#ownFresh(run));
      this.#owned = { run, release, reserve: new Reserve(this.#file(reserveName)) };
      return this.#seen?.end !== undefined;
    });
  }

  reserve(calls: number): void {
    const reserve = this.#owned?.reserve;
    try {
      reserve?.hold(calls);
    } catch (error) {
      const failure = this.#failure("save", error);
      const kilobytes = Math.ceil((reserve?.bytesFor(calls) ?? 0) / 1024);
      if (isDiskFull(error)) failure.message += ` The next answers need ${kilobytes} KB.`;
      throw failure;
    }
  }

  append(record: string): undefined {
    const owned = this.#owned;
    if (!owned) throw this.#failure("save", new Error("the store is not open"));
    const bytes = Buffer.byteLength(record);
    if (record.includes('"usage":')) owned.reserve.expect(bytes);
    for (;;) {
      try {
        owned.writer ??= new JournalWriter(this.#file(journalName), owned.run, this.#seen?.end);
        return void owned.writer.append(record);
      } catch (error) {
        if (isDiskFull(error) && owned.reserve.free(bytes)) continue;
        if (isDiskFull(error)) owned.reserve.owe(bytes);
        throw this.#failure("save", error);
      }
    }
  }

  saveSnapshot(text: string): Promise<void> {
    const owned = this.#owned;
    if (!owned) return Promise.reject(this.#failure("save", new Error("the store is not open")));
    const write = (): Promise<void> => replaceFile(this.#file(snapshotName), text);
    const save = async (): Promise<void> => {
      await write().catch((error) =>
        isDiskFull(error) && owned.reserve.free(Buffer.byteLength(text)) ? write() : Promise.reject(error),
      );
      // Only now, so that the link always leads to a run that can be resumed.
      if (this.#isLinkDue) this.#link();
    };
    const saved = this.#saving.then(() => this.#explaining("save", save));
    this.#saving = saved.catch(() => {});
    return saved;
  }

  close(): Promise<void> {
    return this.#explaining("save", async () => {
      const owned = this.#owned;
      this.#owned = undefined;
      try {
        await this.#saving;
        await owned?.writer?.close();
        owned?.reserve.close();
      } finally {
        if (owned) this.#seen = { fingerprint: this.#fingerprint(), end: owned.writer?.end ?? this.#seen?.end };
        owned?.release();
      }
    });
  }

  /** A newer run may have moved ours aside since it stopped. If ours is gone altogether, it is saved anew. */
  #follow(run: RunIdentity): void {
    const isHere = (folder: string): boolean => runIn(folder)?.id === run.id;
    if (isHere(this.location)) return;
    if (isHere(datedFolder(this.path, run))) this.location = datedFolder(this.path, run);
    // A file from another program has no id of ours; if it changed, somebody else has resumed it.
    else if (!existsSync(this.#file(importedName))) this.#seen = undefined;
  }

  async #ownSaved(run: RunIdentity, fingerprint: string): Promise<Release> {
    this.location = folderBehind(this.location);
    const release = await own(this.location);
    try {
      if (this.#fingerprint() !== fingerprint) {
        const what = `${this.location} was changed by someone else since it was loaded.`;
        throw new TroupeError("STORAGE_IN_USE", `${what} Load it again with deserialize() or --recover-path.`);
      }
      if (!this.#seen?.end && existsSync(this.#file(snapshotName)) && !runIn(this.location)) {
        copyFileSync(this.#file(snapshotName), this.#file(importedName));
        makePrivate(this.#file(importedName));
      }
      if (this.location === this.path && this.#usesLink()) this.#leaveDefaultFolder(run);
    } catch (error) {
      release(this.location);
      throw error;
    }
    const folder = this.location;
    return () => release(folder);
  }

  /** The next new run would take that name, and this run's `storage` must stay true. */
  #leaveDefaultFolder(run: RunIdentity): void {
    const folder = unusedFolder(datedFolder(this.path, run));
    try {
      replaceByLink(this.path, folder);
    } catch (error) {
      this.warnings.push(`${shown(this.path)} cannot become a link (${messageOf(error)}), so this run stays in it.`);
    }
    if (existsSync(folder)) this.location = folder;
  }

  async #ownFresh(run: RunIdentity): Promise<Release> {
    const usesLink = this.#usesLink();
    const { folder, release, previous } = await (usesLink
      ? ownBesideLink(this.path, run)
      : ownGivenFolder(this.path, run, this.#exactly));
    // After a kill, it is the enclosing run that must be resumed, and not one that its action started.
    const isEnclosed = activeRuns().some(({ store }) => previous && store !== this && store?.location === previous);
    this.location = folder;
    this.#isLinkDue = usesLink && !isEnclosed;
    if (previous && !ownerOf(previous) && isUnfinished(previous) && runIn(previous)?.id !== run.id) {
      const what = "This run starts afresh, and the one before it is unfinished.";
      this.warnings.push(
        `${what} To resume that one, give --recover-path ${shown(previous)}, or that folder as recoverPath.`,
      );
    }
    return release;
  }

  #usesLink(): boolean {
    const isLink = (): boolean => latestAt(this.path) !== undefined;
    // Asked twice, since another process may be putting the link in the folder's place.
    return isLink() || (this.#isDefault && (isReplaceable(this.path) || isLink()));
  }

  #link(): void {
    this.#isLinkDue = false;
    try {
      linkLatest(this.path, this.location);
    } catch (error) {
      const what = `${shown(this.path)} does not lead to this run (${messageOf(error).split(",")[0]}).`;
      this.warnings.push(`${what} To resume it, give --recover-path ${shown(this.location)}.`);
    }
  }

  #file(name: string): string {
    return join(this.location, name);
  }

  #fingerprint(): string {
    const stats = [snapshotName, journalName].map((name) => statSync(this.#file(name), { throwIfNoEntry: false }));
    return stats.map((stat) => `${stat?.ino}:${stat?.size}:${stat?.mtimeMs}`).join();
  }

  #explaining<T>(verb: "read" | "save", work: () => Promise<T>): Promise<T> {
    return work().catch((error) => Promise.reject(this.#failure(verb, error)));
  }

  #failure(verb: "read" | "save", cause: unknown): TroupeError {
    if (cause instanceof TroupeError) return cause;
    if ((cause as NodeJS.ErrnoException).code === "ERR_ENCODING_INVALID_ENCODED_DATA") {
      const file = this.#snapshotFile ?? this.#file(snapshotName);
      return new TroupeError("INVALID_SAVE", `${file} is not UTF-8. Nothing was changed. Save it as UTF-8.`, { cause });
    }
    const remedy = isDiskFull(cause)
      ? "The disk is full. What was saved before is intact: free some space and resume."
      : "Check that it is a folder that you may use, or choose another one.";
    const message = `Cannot ${verb} the run in ${this.location} (${messageOf(cause)}). ${remedy}`;
    return new TroupeError(verb === "read" ? "INVALID_SAVE" : "STORAGE_FAILED", message, { cause });
  }
}

/** From the working folder, if it lies in that. */
function shown(path: string): string {
  const within = relative(".", path);
  const short = within.startsWith("..") ? path : within;
  return /\s/.test(short) ? `"${short}"` : short;
}
