import { existsSync, readdirSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { FolderRunStore } from "./folder-run-store.js";
import { resolveLatestLink } from "./latest-link.js";
import { snapshotName } from "./run-files.js";
import type { RunStore, RunStoreOptions, Store } from "./store.js";

/** Deep enough for one folder of runs for each user. */
const maxDepth = 3;

/** The alias of the latest run of a team or graph that was given no `storage`. */
export function defaultStorage(runnableName: string): string {
  return `storage/${runnableName}`;
}

/** Saves each run in a folder. A run's name is its path, absolute or from `root`. */
export class FolderStore implements Store {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
  }

  run(name: string, { exactly = false, runnableName }: RunStoreOptions = {}): RunStore {
    const root = this.#root;
    const defaultPath = runnableName === undefined ? undefined : resolve(root, defaultStorage(runnableName));
    return new FolderRunStore(this, name, { root, exactly, defaultPath });
  }

  async list(prefix = ""): Promise<string[]> {
    const root = resolve(this.#root);
    // Without links to the latest run, which would soon refer to another.
    const folders = existsSync(root) ? findRuns(resolveLatestLink(root), 0) : [];
    return folders.map((folder) => relative(root, folder) || ".").filter((name) => name.startsWith(prefix));
  }
}

function findRuns(folder: string, depth: number): string[] {
  const own = existsSync(join(folder, snapshotName)) ? [folder] : [];
  if (depth === maxDepth) return own;
  try {
    const children = readdirSync(folder, { withFileTypes: true }).filter(
      (item) => item.isDirectory() && !/^(\.|node_modules$)/.test(item.name),
    );
    return [...own, ...children.flatMap(({ name }) => findRuns(join(folder, name), depth + 1))];
  } catch {
    // Listed, so that reading it reports the error.
    return [folder];
  }
}
