import { mkdirSync, rmdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { TroupeError } from "../util/errors.js";
import { privateFolder } from "../util/file-modes.js";
import { renameWithRetries } from "./atomic-write.js";
import { lockFolder, type Release } from "./folder-lock.js";
import { datedFolder, isDated, readLatestLink, resolveLatestLink, tryLstat, unusedFolder } from "./latest-link.js";
import { listRunFiles, readRunHead, replaceByLink, reserveName, snapshotName } from "./run-files.js";
import type { RunIdentity } from "./store.js";

/** The folder that a new run has taken. */
interface NewFolder {
  readonly folder: string;
  readonly release: Release;
  /** Where the previous run of this name is now. */
  readonly previous?: string;
}

/** Creates and locks a dated folder for the run. `path` will become the link to it. */
export async function ownBesideLink(path: string, run: RunIdentity): Promise<NewFolder> {
  // If a folder there is in use or cannot be moved, making the link fails, and that is reported.
  if (isRealFolder(path)) await clearForLink(path).catch(() => {});
  const previous = readLatestLink(path);
  if (previous && holdsOnlySnapshot(run, previous)) return ownFolder(previous);
  return { ...(await ownFolder(unusedFolder(datedFolder(path, run)))), previous };
}

/** Locks the folder that the user chose. If that is in use, and unless `exactly` is set, it takes one beside it. */
export function ownGivenFolder(path: string, run: RunIdentity, exactly: boolean): Promise<NewFolder> {
  return takeOver(path, run).catch((error) => {
    if (exactly || !(error instanceof TroupeError)) throw error;
    return ownFolder(unusedFolder(datedFolder(path, run)));
  });
}

async function ownFolder(folder: string): Promise<NewFolder> {
  mkdirSync(folder, { recursive: true, mode: privateFolder });
  return { folder, release: await lockFolder(folder) };
}

/** Only the older run's own files move, because the user may have chosen a folder that holds others. */
async function takeOver(path: string, run: RunIdentity): Promise<NewFolder> {
  const folder = resolveLatestLink(path);
  const old = isDated(folder) ? readRunHead(folder) : undefined;
  if (old && old.id !== run.id)
    throw new TroupeError("STORAGE_IN_USE", `${folder} belongs to another run. Choose another folder.`);
  const taken = await ownFolder(folder);
  try {
    const names = listRunFiles(folder);
    if (names.length === 0 || holdsOnlySnapshot(run, folder)) return taken;
    const previous = asideFolder(path);
    mkdirSync(previous, { mode: privateFolder });
    for (const name of names) await renameWithRetries(join(folder, name), join(previous, name));
    rmSync(join(folder, reserveName), { force: true });
    return { ...taken, previous };
  } catch (error) {
    taken.release();
    throw error;
  }
}

/** Removes the folder at `path`. If it holds a run, it is renamed instead. */
async function clearForLink(path: string): Promise<void> {
  const release = await lockFolder(path);
  const aside = isRealFolder(path) && listRunFiles(path).length > 0 ? asideFolder(path) : undefined;
  try {
    if (aside) replaceByLink(path, aside);
  } finally {
    release(aside && isRealFolder(aside) ? aside : path);
  }
  if (isRealFolder(path)) rmdirSync(path);
}

/** Where to move the run at `path` when a new run takes its name. */
function asideFolder(path: string): string {
  const run = readRunHead(path) ?? { id: "saved", started: statSync(path).mtime.toISOString() };
  return unusedFolder(datedFolder(path, run));
}

/** As `team.serialize()` leaves it. */
function holdsOnlySnapshot(run: RunIdentity, folder: string): boolean {
  return listRunFiles(folder).join() === snapshotName && readRunHead(folder)?.id === run.id;
}

function isRealFolder(path: string): boolean {
  return tryLstat(path)?.isDirectory() === true;
}
