import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { FolderStore, snapshotName } from "../store/folder-store.js";
import type { Source } from "./shelf.js";

/** Deep enough for a folder of runs for each user. */
const deepest = 3;

/** The runs in and below these folders. The list may grow later. */
export function runsIn(folders: readonly string[]): Source {
  return {
    locations: async () => [
      ...new Map(folders.flatMap((folder) => find(folder, 0)).map((run) => [resolve(run), run])).values(),
    ],
    storeAt: (location) => new FolderStore(location),
  };
}

function find(path: string, depth: number): string[] {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (!stat) return [];
  if (!stat.isDirectory()) return [/(^|[\\/])(team\.json|journal\.jsonl)$/.test(path) ? dirname(path) : path];
  const own = existsSync(join(path, snapshotName)) ? [path] : [];
  if (depth === deepest) return own;
  try {
    const folders = readdirSync(path, { withFileTypes: true }).filter(
      (item) => item.isDirectory() && !/^(\.|node_modules$)/.test(item.name),
    );
    return [...own, ...folders.flatMap(({ name }) => find(join(path, name), depth + 1))];
  } catch {
    // It is listed as a run that cannot be read.
    return [path];
  }
}
