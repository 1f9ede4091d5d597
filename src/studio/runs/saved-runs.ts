import { existsSync } from "node:fs";
import { RunHistory } from "../../history/run-history.js";
import { FolderSource } from "../../inspector/folder-source.js";
import type { RunAccess, RunSource } from "../../inspector/source.js";
import { storeSource } from "../../inspector/store-source.js";
import type { RunSummary } from "../../inspector/view.js";
import { defaultStore } from "../../store/select-store.js";
import type { DeleteOptions, Store } from "../../store/store.js";
import { sqliteStore } from "../../stores/sqlite.js";
import { TroupeError } from "../../util/errors.js";
import type { Studio } from "../studio.js";

/** Not the default file of `Threads`, so that a trial never mixes with a program's own threads. */
const threadsFile = "storage/studio-threads.db";

/** Where some runs are kept. */
export interface Place {
  readonly source: RunSource;
  readonly store: Store;
  /** The value of `--store`, unless they are in folders. */
  readonly url?: string;
}

/** A run, and where it is. */
export interface FoundRun extends Place {
  readonly summary: RunSummary;
}

/** All runs that the studio shows: its source's, the exchanges of its threads, and the runs of evals that were opened. */
export class SavedRuns implements RunSource {
  /** Where new runs are saved. */
  readonly main: Place;
  readonly threads: Place;
  readonly #evals: Place;
  readonly #evalFolders: string[] = [];
  #places = new Map<string, Place>();

  constructor({ source, store, runner: { flags, live } }: Studio) {
    this.main = { source, store: store ?? defaultStore, url: flags.store };
    const own = store ?? sqliteStore(threadsFile);
    const ownSource = storeSource(own, { flags: ["--store", threadsFile], live });
    this.threads = store ? this.main : { source: ownSource, store: own, url: threadsFile };
    this.#evals = { source: new FolderSource(this.#evalFolders, live), store: defaultStore };
  }

  get outage(): string | undefined {
    return this.main.source.outage;
  }

  /** False until the first chat, so that looking makes no database. */
  get hasThreads(): boolean {
    return this.threads === this.main || existsSync(threadsFile);
  }

  async list(): Promise<RunSummary[]> {
    const places = new Map<string, Place>();
    const runs: RunSummary[] = [];
    for (const place of new Set([this.main, this.hasThreads ? this.threads : this.main, this.#evals])) {
      for (const run of await place.source.list()) {
        if (places.has(run.key)) continue;
        places.set(run.key, place);
        runs.push(run);
      }
    }
    this.#places = places;
    return runs.sort((a, b) => b.started - a.started);
  }

  open(run: RunSummary): RunAccess {
    return this.#placeOf(run).source.open(run);
  }

  delete(location: string, options?: DeleteOptions): Promise<boolean> {
    return this.main.source.delete(location, options);
  }

  /** Lists the run in this folder too. */
  addFolder(folder: string): void {
    if (!this.#evalFolders.includes(folder)) this.#evalFolders.push(folder);
  }

  async find(key: string): Promise<FoundRun> {
    const summary = (await this.list()).find((run) => run.key === key);
    if (!summary) throw new TroupeError("UNKNOWN_RUN", "There is no such run here. It may have been moved.");
    return { ...this.#placeOf(summary), summary };
  }

  #placeOf({ key }: RunSummary): Place {
    return this.#places.get(key) ?? this.main;
  }
}

/** Reads a run's whole journal. */
export async function historyOf({ store, summary }: FoundRun): Promise<RunHistory> {
  return new RunHistory(await store.run(summary.location).peek());
}
