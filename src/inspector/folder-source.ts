import { defaultStore } from "../store/select-store.js";
import type { DeleteOptions } from "../store/store.js";
import { shortHash } from "../util/ids.js";
import { FolderHeads } from "./folder-heads.js";
import { findMoved, findRuns } from "./folders.js";
import type { LiveRuns } from "./live.js";
import { SavedRunAccess } from "./saved-run-access.js";
import { damagedSummary, type RunAccess, type RunSource } from "./source.js";
import { Summaries, sortWithUniqueKeys } from "./summaries.js";
import type { RunSummary } from "./view.js";

/** The runs in some folders. Each later call reads only what has been added. */
export class FolderSource implements RunSource {
  readonly #folders: readonly string[];
  readonly #live: LiveRuns | undefined;
  readonly #summaries = new Summaries(defaultStore);
  readonly #heads = new FolderHeads();
  /** Where each run of the last list was, by its id. */
  #listed = new Map<string, string>();
  /** Runs that were moved out of `folders` while they were listed. */
  readonly #moved = new Set<string>();
  #listing: Promise<RunSummary[]> | undefined;

  /** `folders` may grow later. */
  constructor(folders: readonly string[], live?: LiveRuns) {
    this.#folders = folders;
    this.#live = live;
  }

  open(run: RunSummary): RunAccess {
    return new SavedRunAccess(run, {
      store: defaultStore,
      flags: [],
      find: (last) => this.#find(last),
      live: this.#live,
    });
  }

  delete(location: string, options?: DeleteOptions): Promise<boolean> {
    return defaultStore.run(location).delete(options);
  }

  list(): Promise<RunSummary[]> {
    this.#listing ??= this.#list().finally(() => {
      this.#listing = undefined;
    });
    return this.#listing;
  }

  async #list(): Promise<RunSummary[]> {
    const locations = findRuns([...this.#folders, ...this.#moved]);
    const runs = await this.#summaries.ofAll(await this.#heads.read(locations));
    const found = new Set(runs.map(({ key }) => key));
    for (const [id, location] of this.#listed) {
      for (const aside of found.has(id) ? [] : findMoved(location, id)) {
        const run = await this.#summaries.at(aside);
        if (run.key !== id) continue;
        this.#moved.add(aside);
        runs.push(run);
      }
    }
    this.#listed = new Map(runs.map(({ key, location }) => [key, location]));
    return sortWithUniqueKeys(runs);
  }

  /** Wherever it is now, since a newer run may have moved it aside. */
  async #find({ key, location }: RunSummary): Promise<RunSummary> {
    const there = await this.#summaries.at(location);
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
}
