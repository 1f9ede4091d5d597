import { defaultStorage, FolderStore } from "./folder-store.js";
import type { RunIdentity, RunStore, RunStoreOptions, Store } from "./store.js";

// The one place that chooses an implementation. A caller that has its own store, such as a worker, passes it in.

/** The store of the runs in a folder. */
export function openStore(location: string): Store {
  return new FolderStore(location);
}

/** In the default store, a run's name is the path of its folder. */
export const defaultStore = openStore(".");

/** The run with this name in the default store. */
export function runStore(name: string, options?: RunStoreOptions): RunStore {
  return defaultStore.run(name, options);
}

/** The name of a run that was given no `storage`. */
export function defaultName(run: { name: string; identity: RunIdentity }, store = defaultStore): string {
  return store === defaultStore ? defaultStorage(run.name) : run.identity.id;
}

/** Where the `storage` option saves a run. If it names the `current` run, that handle is kept. */
export function selectRunStore(
  storage: string | false,
  runnableName: string,
  current?: RunStore,
  store = defaultStore,
): RunStore | undefined {
  if (storage === false) return undefined;
  const named = store.run(storage, { runnableName });
  return current?.store === store && (current.isAt(storage) || current.name === named.name) ? current : named;
}
