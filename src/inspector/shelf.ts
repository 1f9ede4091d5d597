import { entriesOf, readSaved, type Saved } from "../record/saved.js";
import { Tally } from "../record/tally.js";
import { messageOf } from "../run/errors.js";
import { shortHash } from "../run/ids.js";
import type { Glimpse, Store } from "../run/store.js";
import type { RunSummary } from "./view.js";

/** Where runs are kept. */
export interface Source {
  locations(): Promise<readonly string[]>;
  storeAt(location: string): Store;
}

interface Known extends Pick<Glimpse, "more" | "isOwned"> {
  readonly format: Saved["format"];
  readonly tally: Tally;
}

/** The list of runs. Asked again, it reads only what has been added since. */
export class Shelf {
  readonly source: Source;
  readonly #known = new Map<string, Known>();
  #listing: Promise<RunSummary[]> | undefined;

  constructor(source: Source) {
    this.source = source;
  }

  /** Newest first. */
  list(): Promise<RunSummary[]> {
    this.#listing ??= this.#list().finally(() => {
      this.#listing = undefined;
    });
    return this.#listing;
  }

  async #list(): Promise<RunSummary[]> {
    const locations = new Set(await this.source.locations());
    for (const gone of this.#known.keys()) if (!locations.has(gone)) this.#known.delete(gone);
    const runs: RunSummary[] = [];
    for (const location of locations)
      runs.push(await this.#summaryAt(location).catch((error) => damagedAt(location, error)));
    // A run is known by its id, which moves aside with it. Copies of it have the same.
    const ids = new Set<string>();
    return runs
      .sort((a, b) => b.started - a.started || b.updated - a.updated)
      .map((run) =>
        ids.size < ids.add(run.key).size ? run : { ...run, key: `${run.key}-${shortHash(run.location, 6)}` },
      );
  }

  async #summaryAt(location: string): Promise<RunSummary> {
    let known = this.#known.get(location);
    this.#known.delete(location);
    // First, or a run that stops just after its journal was read would be taken for killed.
    const wasOwned = await known?.isOwned();
    const added = await known?.more();
    if (known && added) for (const entry of entriesOf(known, added)) known.tally.take(entry);
    else known = await this.#read(location);
    this.#known.set(location, known);
    return summaryOf(known.tally, location, wasOwned || (await known.isOwned()));
  }

  async #read(location: string): Promise<Known> {
    const { more, isOwned, ...stored } = await this.source.storeAt(location).peek();
    const saved = readSaved(stored);
    const tally = new Tally(saved);
    // The last one tells when and why it stopped. Those before it that the snapshot includes are of no use here.
    const first = Math.max((stored.journal?.records.length ?? 0) - 1, 0);
    const [last] = entriesOf(saved, stored.journal, first);
    const later = Math.max((last?.n ?? 0) - saved.run.entries, 0);
    for (const entry of entriesOf(saved, stored.journal, Math.max(first - later, 0))) tally.take(entry);
    return { format: saved.format, tally, more, isOwned };
  }
}

export function summaryOf(tally: Tally, location: string, isOwned: boolean): RunSummary {
  const { identity, name, idea, status, error, usage, updated, questions } = tally;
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

export function damagedAt(location: string, error: unknown): RunSummary {
  const usage = { calls: 0, inputTokens: 0, outputTokens: 0, cost: null };
  const unknown = { name: "", idea: "", usage, started: 0, updated: 0, questions: 0 };
  return { key: shortHash(location), location, state: "damaged", error: messageOf(error), ...unknown };
}
