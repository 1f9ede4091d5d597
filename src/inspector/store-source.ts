import { isOtherDocument } from "../store/snapshot-summary.js";
import type { Store } from "../store/store.js";
import type { LiveRuns } from "./live.js";
import { SavedRunAccess } from "./saved-run-access.js";
import { damagedSummary, type RunSource } from "./source.js";
import { Summaries, sortWithUniqueKeys } from "./summaries.js";
import type { RunSummary } from "./view.js";

interface StoreSourceOptions {
  /** Only the runs whose names begin with it are listed. */
  readonly prefix?: string;
  /** They name the store on the command line. */
  readonly flags: readonly string[];
  readonly live?: LiveRuns;
}

/** The runs in a store that never moves one, such as a database. */
export function storeSource(store: Store, { prefix, flags, live }: StoreSourceOptions): RunSource {
  const summaries = new Summaries(store);

  async function find({ key, location }: RunSummary): Promise<RunSummary> {
    const there = await summaries.at(location);
    // This throws if the database is down, and the run is then not damaged.
    if (there.state === "damaged") await store.run(location).exists();
    if (there.state === "damaged" || key.startsWith(there.key)) return { ...there, key };
    return { ...damagedSummary(location, `Another run has taken the name ${location}.`), key };
  }

  return {
    async list() {
      const runs = (await store.summaries?.(prefix))?.filter(({ summary = "" }) => !isOtherDocument(summary));
      const listed = runs ?? (await store.list(prefix)).map((name) => ({ name }));
      return sortWithUniqueKeys(await summaries.ofAll(listed));
    },
    open: (run) => new SavedRunAccess(run, { store, flags, find, live }),
    delete: (location, options) => store.run(location).delete(options),
  };
}
