import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { resolveLatestLink } from "../store/latest-link.js";
import { snapshotName } from "../store/run-files.js";

/** Deep enough for a folder of runs for each user. */
const maxDepth = 3;

/** The runs in and below these folders. */
export function findRuns(folders: readonly string[]): string[] {
  // Symbolic links are resolved, since a link may soon lead to a newer run.
  const runs = folders.flatMap((folder) => find(resolveLatestLink(folder)));
  return [...new Map(runs.map((run) => [resolve(run), run])).values()];
}

/** Where a run may be after a newer one took its link or its folder: still there, or beside it under a date and its id. */
export function findMoved(folder: string, id: string): string[] {
  const [parent, name] = [join(folder, ".."), basename(resolve(folder))];
  try {
    const isMoved = (other: string): boolean => other.startsWith(name) && other.includes(`-${id.slice(0, 6)}`);
    return readdirSync(parent).flatMap((other) => (isMoved(other) ? join(parent, other) : []));
  } catch {
    // Then it is reported as gone.
    return [];
  }
}

function find(path: string): string[] {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (!stat) return [];
  if (stat.isDirectory()) return findBelow(path, 0);
  return [resolveLatestLink(/(^|[\\/])(team\.json|journal\.jsonl)$/.test(path) ? dirname(path) : path)];
}

function findBelow(folder: string, depth: number): string[] {
  try {
    const items = readdirSync(folder, { withFileTypes: true });
    const own = items.some(({ name }) => name === snapshotName) ? [folder] : [];
    const inside = items.filter(
      (item) => depth < maxDepth && item.isDirectory() && !/^(\.|node_modules$)/.test(item.name),
    );
    return [...own, ...inside.flatMap(({ name }) => findBelow(join(folder, name), depth + 1))];
  } catch {
    // Unless it has just been removed, it is listed as a run that cannot be read.
    return existsSync(folder) ? [folder] : [];
  }
}
