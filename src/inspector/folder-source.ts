import { RunProgress } from "../history/run-progress.js";
import { parseEntries, readSnapshot, type SavedSnapshot } from "../history/saved.js";
import { numberOfRecord, RepeatReader } from "../store/repeats.js";
import { runStore } from "../store/select-store.js";
import type { RunReader } from "../store/store.js";
import { shortHash } from "../util/ids.js";
import { FolderAccess } from "./folder-access.js";
import { findMoved, findRuns } from "./folders.js";
import type { LiveRun } from "./live.js";
import { damagedSummary, type RunAccess, type RunSource } from "./source.js";
import type { RunSummary } from "./view.js";

interface CachedRun extends Pick<RunReader, "readNewRecords" | "isOwned"> {
  /** It holds large records, so only a run that is running keeps it. Any other is read again if it goes on. */
  reader?: RepeatReader;
  readonly format: SavedSnapshot["format"];
  readonly progress: RunProgress;
}

/** The runs in some folders. Each later call reads only what has been added. */
export class FolderSource implements RunSource {
  readonly #folders: readonly string[];
  readonly #live: LiveRun | undefined;
  readonly #cached = new Map<string, CachedRun>();
  /** Where each run of the last list was, by its id. */
  #listed = new Map<string, string>();
  /** Runs that were moved out of `folders` while they were listed. */
  readonly #moved = new Set<string>();
  #listing: Promise<RunSummary[]> | undefined;

  /** `folders` may grow later. `live` is the run of this process, if it has one. */
  constructor(folders: readonly string[], live?: LiveRun) {
    this.#folders = folders;
    this.#live = live;
  }

  open(run: RunSummary): RunAccess {
    return new FolderAccess(run, (last) => this.#find(last), this.#live);
  }

  list(): Promise<RunSummary[]> {
    this.#listing ??= this.#list().finally(() => {
      this.#listing = undefined;
    });
    return this.#listing;
  }

  async #list(): Promise<RunSummary[]> {
    const locations = new Set(findRuns([...this.#folders, ...this.#moved]));
    for (const gone of this.#cached.keys()) if (!locations.has(gone)) this.#cached.delete(gone);
    const runs: RunSummary[] = [];
    for (const location of locations) runs.push(await this.#summaryAt(location));
    const found = new Set(runs.map(({ key }) => key));
    for (const [id, location] of this.#listed) {
      for (const aside of found.has(id) ? [] : findMoved(location, id)) {
        const run = await this.#summaryAt(aside);
        if (run.key !== id) continue;
        this.#moved.add(aside);
        runs.push(run);
      }
    }
    this.#listed = new Map(runs.map(({ key, location }) => [key, location]));
    // A run is known by its id, which moves aside with it. A copy of it has the same id.
    const ids = new Set<string>();
    return runs
      .sort((a, b) => b.started - a.started || b.updated - a.updated)
      .map((run) =>
        ids.size < ids.add(run.key).size ? run : { ...run, key: `${run.key}-${shortHash(run.location, 6)}` },
      );
  }

  /** Wherever it is now, since a newer run may have moved it aside. */
  async #find({ key, location }: RunSummary): Promise<RunSummary> {
    const there = await this.#summaryAt(location);
    if (there.state !== "damaged" && (key.startsWith(there.key) || key === shortHash(location)))
      return { ...there, key };
    const elsewhere = (await this.list()).find((run) => run.key === key);
    return (
      elsewhere ?? {
        ...damagedSummary(location, there.error ?? `Another run has taken its place in ${location}.`),
        key,
      }
    );
  }

  #summaryAt(location: string): Promise<RunSummary> {
    return this.#update(location).catch((error) => {
      this.#cached.delete(location);
      return damagedSummary(location, error);
    });
  }

  async #update(location: string): Promise<RunSummary> {
    let cached = this.#cached.get(location);
    // First, or a run that stops just after its journal was read would seem to be killed.
    const wasOwned = await cached?.isOwned();
    const added = await cached?.readNewRecords();
    if (cached && added && (cached.reader || added.records.length === 0))
      for (const entry of parseEntries(cached, added, { reader: cached.reader })) cached.progress.apply(entry);
    else cached = await this.#read(location);
    this.#cached.set(location, cached);
    const isOwned = wasOwned || (await cached.isOwned());
    if (!isOwned) cached.reader = undefined;
    return toSummary(cached.progress, location, isOwned);
  }

  async #read(location: string): Promise<CachedRun> {
    const { readNewRecords, isOwned, ...stored } = await runStore(location).peek();
    const saved = readSnapshot(stored);
    const progress = new RunProgress(saved);
    // The last one tells when and why it stopped. Those before it that the snapshot includes are of no use here.
    const records = stored.journal?.records ?? [];
    const lastIncluded = records.findLastIndex((record) => numberOfRecord(record) <= saved.run.entries);
    const [first, reader] = [Math.max(lastIncluded, 0), new RepeatReader()];
    for (const entry of parseEntries(saved, stored.journal, { first, reader })) progress.apply(entry);
    return { format: saved.format, progress, reader, readNewRecords, isOwned };
  }
}

function toSummary(progress: RunProgress, location: string, isOwned: boolean): RunSummary {
  const { identity, name, idea, status, error, usage, updated, questions } = progress;
  return {
    key: identity.id,
    location,
    name,
    idea,
    state: status !== "running" ? "stopped" : isOwned ? "running" : "killed",
    reason: status === "running" || status === "new" ? undefined : status,
    error,
    usage,
    started: Date.parse(identity.started),
    updated,
    questions: questions.length,
  };
}
