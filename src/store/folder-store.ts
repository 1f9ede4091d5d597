import { copyFileSync, existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { z } from "zod";
import { messageOf, TroupeError } from "../run/errors.js";
import { tryJson } from "../run/json.js";
import { savedRunSchema } from "../run/recover.js";
import type { Glimpse, RunIdentity, Store, StoredRun } from "../run/store.js";
import { renamePatiently, replaceFile } from "./files.js";
import { type JournalEnd, JournalWriter, readJournal, readRecords } from "./journal-file.js";
import { assertUnowned, own, ownerOf } from "./owner.js";

export const snapshotName = "team.json";
const journalName = "journal.jsonl";
const importedName = "team.imported.json";
const identitySchema = z.object({ run: savedRunSchema.pick({ id: true, started: true }) });

/** Keeps a run in a folder, as storage/README.md describes. */
export class FolderStore implements Store {
  location: string;
  readonly #home: string;
  readonly #exactly: boolean;
  readonly #snapshotFile: string | undefined;
  /** How the files stood when we last read or wrote them. */
  #seen: { fingerprint: string; end: JournalEnd | undefined } | undefined;
  #owned: { run: RunIdentity; release: () => void; writer?: JournalWriter } | undefined;
  #saving: Promise<unknown> = Promise.resolve();

  /** `path` is the folder, or a file in it. Unless `exactly`, a new run takes another folder if this one is in use. */
  constructor(path: string, { exactly = false } = {}) {
    this.#exactly = exactly;
    const given = resolve(path);
    const isFile = /\.jsonl?$/i.test(given) && existsSync(given) && statSync(given).isFile();
    this.#home = isFile || basename(given) === snapshotName ? dirname(given) : given;
    this.location = this.#home;
    if (isFile && ![snapshotName, journalName].includes(basename(given))) this.#snapshotFile = given;
  }

  get folder(): string {
    return this.location;
  }

  load(): Promise<StoredRun> {
    return this.#explaining("read", async () => {
      // A copy under another name stands alone, and goes on as if it were a new run in that folder.
      if (this.#snapshotFile) return this.#read();
      assertUnowned(this.location);
      const fingerprint = this.#fingerprint();
      const stored = this.#read();
      this.#seen = { fingerprint, end: stored.journal?.end };
      return stored;
    });
  }

  peek(): Promise<Glimpse> {
    return this.#explaining("read", async () => {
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
      const release = await (this.#seen ? own(this.location) : this.#ownFresh(run));
      try {
        if (this.#seen) this.#continue(this.#seen.fingerprint);
        else await this.#moveAside(run);
      } catch (error) {
        release();
        throw error;
      }
      this.#owned = { run, release };
      return this.#seen?.end !== undefined;
    });
  }

  append(record: string): undefined {
    try {
      if (!this.#owned) throw new Error("the store is not open");
      this.#owned.writer ??= new JournalWriter(this.#file(journalName), this.#owned.run, this.#seen?.end);
      this.#owned.writer.append(record);
    } catch (error) {
      throw this.#failure("save", error);
    }
  }

  saveSnapshot(text: string): Promise<void> {
    if (!this.#owned) return Promise.reject(this.#failure("save", new Error("the store is not open")));
    const saved = this.#saving.then(() => this.#explaining("save", () => replaceFile(this.#file(snapshotName), text)));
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
      } finally {
        if (owned) this.#seen = { fingerprint: this.#fingerprint(), end: owned.writer?.end ?? this.#seen?.end };
        owned?.release();
      }
    });
  }

  /** A newer run may have moved ours aside since it stopped. If ours is gone altogether, it is saved anew. */
  #follow(run: RunIdentity): void {
    const isHere = (folder: string): boolean => identityIn(folder)?.id === run.id;
    if (isHere(this.location)) return;
    if (isHere(datedFolder(this.#home, run))) this.location = datedFolder(this.#home, run);
    // A file from another program has no id of ours; if it changed, somebody else has resumed it.
    else if (!existsSync(this.#file(importedName))) this.#seen = undefined;
  }

  #continue(fingerprint: string): void {
    if (this.#fingerprint() !== fingerprint) {
      const remedy = "Load it again with deserialize() or --recover-path.";
      throw new TroupeError(
        "STORAGE_IN_USE",
        `${this.location} was changed by someone else since it was loaded. ${remedy}`,
      );
    }
    const isImported = !this.#seen?.end && existsSync(this.#file(snapshotName)) && !identityIn(this.location);
    if (isImported) copyFileSync(this.#file(snapshotName), this.#file(importedName));
  }

  async #ownFresh(run: RunIdentity): Promise<() => void> {
    const claim = (folder: string): Promise<() => void> => {
      mkdirSync(folder, { recursive: true });
      this.location = folder;
      return own(folder);
    };
    return claim(this.#home).catch((error) => {
      if (this.#exactly || !(error instanceof TroupeError)) throw error;
      return claim(unusedFolder(datedFolder(this.#home, run)));
    });
  }

  /** Only the run's own files move, because the user may have chosen a folder that holds others. */
  async #moveAside(run: RunIdentity): Promise<void> {
    const names = [journalName, importedName, snapshotName].filter((name) => existsSync(this.#file(name)));
    const [first] = names;
    if (first === undefined) return;
    const old = identityIn(this.location) ?? { id: "saved", started: statSync(this.#file(first)).mtime.toISOString() };
    const isOurExport = old.id === run.id && first === snapshotName;
    if (isOurExport) return;
    const aside = unusedFolder(datedFolder(this.#home, old));
    mkdirSync(aside);
    for (const name of names) await renamePatiently(this.#file(name), join(aside, name));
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
    const isFull = ["ENOSPC", "EDQUOT", "EFBIG"].includes((cause as NodeJS.ErrnoException).code ?? "");
    const remedy = isFull
      ? "The disk is full. What was saved before is intact: free some space and resume."
      : "Check that it is a folder that you may use, or choose another one.";
    const message = `Cannot ${verb} the run in ${this.location} (${messageOf(cause)}). ${remedy}`;
    return new TroupeError(verb === "read" ? "INVALID_SAVE" : "STORAGE_FAILED", message, { cause });
  }
}

function identityIn(folder: string): RunIdentity | undefined {
  const file = join(folder, snapshotName);
  if (!existsSync(file)) return undefined;
  return identitySchema.safeParse(tryJson(new TextDecoder().decode(readFileSync(file)))).data?.run;
}

function datedFolder(home: string, { id, started }: RunIdentity): string {
  return `${home}-${started.slice(0, 19).replaceAll(":", "-")}-${id.slice(0, 6)}`;
}

function unusedFolder(wanted: string): string {
  let folder = wanted;
  for (let copy = 2; existsSync(folder); copy++) folder = `${wanted}-${copy}`;
  return folder;
}
