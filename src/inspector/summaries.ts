import { z } from "zod";
import { graphFormat } from "../graph/graph-file.js";
import { fieldsToText } from "../graph/keys.js";
import { RunProgress, shortenIdea } from "../history/run-progress.js";
import { parseEntries, readSnapshot, type SavedSnapshot } from "../history/saved.js";
import { Ledger } from "../run/budget/ledger.js";
import type { RunStatus } from "../run/entries.js";
import { savedRunSchema } from "../run/snapshot.js";
import { numberOfRecord, RepeatReader } from "../store/repeats.js";
import type { ListedRun, RunReader, Store } from "../store/store.js";
import { teamFormat } from "../team/persistence/team-file.js";
import { shortHash } from "../util/ids.js";
import { tryJson } from "../util/json.js";
import { damagedSummary } from "./source.js";
import type { RunSummary } from "./view.js";

interface CachedRun extends Pick<RunReader, "readNewRecords" | "isOwned"> {
  /** It holds large records, so only a run that is running keeps it. Any other is read again if it goes on. */
  reader?: RepeatReader;
  readonly format: SavedSnapshot["format"];
  readonly progress: RunProgress;
}

const savedSummarySchema = z.object({
  format: z.string(),
  version: z.number(),
  name: z.string().default("team"),
  idea: z.string().default(""),
  input: z.record(z.string(), z.unknown()).optional(),
  run: savedRunSchema.pick({ id: true, started: true, status: true, entries: true, spent: true }),
  questions: z.int(),
});
const lastEntrySchema = z.object({ n: z.int(), kind: z.string(), value: z.unknown().optional() });

/** The summaries of the runs in a store. Each later call reads only what has been added. */
export class Summaries {
  readonly #store: Store;
  readonly #cached = new Map<string, CachedRun>();
  readonly #stopped = new WeakMap<ListedRun, RunSummary | undefined>();

  constructor(store: Store) {
    this.#store = store;
  }

  /** It reads only the runs that have no summary, or have gone on since their snapshot. It forgets all others. */
  async ofAll(listed: readonly (ListedRun | Pick<ListedRun, "name">)[]): Promise<RunSummary[]> {
    const names = new Set(listed.map(({ name }) => name));
    for (const gone of this.#cached.keys()) if (!names.has(gone)) this.#cached.delete(gone);
    const runs: RunSummary[] = [];
    for (const run of listed) runs.push(("updated" in run && this.#ofStopped(run)) || (await this.at(run.name)));
    return runs;
  }

  at(location: string): Promise<RunSummary> {
    return this.#update(location).catch((error) => {
      this.#cached.delete(location);
      return damagedSummary(location, error);
    });
  }

  #ofStopped(run: ListedRun): RunSummary | undefined {
    if (!this.#stopped.has(run)) this.#stopped.set(run, ofStoppedRun(run));
    return this.#stopped.get(run);
  }

  async #update(location: string): Promise<RunSummary> {
    let cached = this.#cached.get(location);
    // First, or a run that stops just after its journal was read would seem to be killed.
    let isOwned = await cached?.isOwned();
    const added = await cached?.readNewRecords();
    if (cached && added && (cached.reader || added.records.length === 0))
      for (const entry of parseEntries(cached, added, { reader: cached.reader })) cached.progress.apply(entry);
    else cached = await this.#read(location);
    this.#cached.set(location, cached);
    isOwned ||= await cached.isOwned();
    if (!isOwned) cached.reader = undefined;
    return toSummary(cached.progress, location, isOwned);
  }

  async #read(location: string): Promise<CachedRun> {
    const { readNewRecords, isOwned, ...stored } = await this.#store.run(location).peek({ recent: true });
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

/** Newest first. A run is known by its id, which a copy of it has too, so a copy gets a longer key. */
export function sortWithUniqueKeys(runs: readonly RunSummary[]): RunSummary[] {
  const ids = new Set<string>();
  return runs
    .toSorted((a, b) => b.started - a.started || b.updated - a.updated)
    .map((run) =>
      ids.size < ids.add(run.key).size ? run : { ...run, key: `${run.key}-${shortHash(run.location, 6)}` },
    );
}

/** Undefined unless the snapshot is current. */
function ofStoppedRun({ name: location, updated, summary = "", lastRecord }: ListedRun): RunSummary | undefined {
  const saved = savedSummarySchema.safeParse(tryJson(summary)).data;
  const last = lastEntrySchema.safeParse(tryJson(lastRecord ?? "")).data;
  if (!saved || !last || last.n > saved.run.entries) return undefined;
  const { format, version, name, idea, input, run, questions } = saved;
  const isKnown = [teamFormat, graphFormat].some((known) => known.format === format && known.version >= version);
  if (!isKnown || run.status === "running" || run.status === "new") return undefined;
  const { message } = Object(last.kind === "stop" && last.value);
  return {
    key: run.id,
    location,
    name,
    idea: shortenIdea(input ? fieldsToText(input) : idea),
    state: "stopped",
    reason: run.status,
    isNewFork: hasWorkLeft(run.status) && last.kind === "fork" ? true : undefined,
    error: typeof message === "string" ? message : undefined,
    usage: Object.assign(new Ledger(), { spent: run.spent }).usage,
    started: Date.parse(run.started),
    updated,
    questions,
  };
}

function hasWorkLeft(status: RunStatus): boolean {
  return status === "aborted" || status === "limit";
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
    isNewFork: hasWorkLeft(status) && progress.isNewFork ? true : undefined,
    error,
    usage,
    started: Date.parse(identity.started),
    updated,
    questions: questions.length,
  };
}
