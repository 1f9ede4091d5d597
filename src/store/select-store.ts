import { FolderStore } from "./folder-store.js";
import type { RunStore, RunStoreOptions, Store } from "./store.js";

// The one place that chooses an implementation. A caller that has its own store, such as a worker, passes it in.

/** The store at a location. Today every location is a folder. */
export function openStore(location: string): Store {
  return new FolderStore(location);
}

/** In the default store, a run's name is the path of its folder. */
export const defaultStore = openStore(".");

/** The run with this name in the default store. */
export function runStore(name: string, options?: RunStoreOptions): RunStore {
  return defaultStore.run(name, options);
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
