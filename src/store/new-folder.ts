import { mkdirSync, rmdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { TroupeError } from "../util/errors.js";
import { privateFolder } from "../util/file-modes.js";
import { renamePatiently } from "./atomic-write.js";
import { own, type Release } from "./folder-lock.js";
import { datedFolder, folderBehind, isDated, latestAt, statOf, unusedFolder } from "./latest-link.js";
import { replaceByLink, reserveName, runFilesIn, runIn, snapshotName } from "./run-files.js";
import type { RunIdentity } from "./store.js";

/** The folder that a new run has taken. */
interface NewFolder {
  readonly folder: string;
  readonly release: Release;
  /** Where the run is that had this name before. */
  readonly previous?: string;
}

/** A folder of the run's own, for which `path` is to become the link. */
export async function ownBesideLink(path: string, run: RunIdentity): Promise<NewFolder> {
  // If a folder there is in use or cannot be moved, making the link fails, and that is reported.
  if (isRealFolder(path)) await clearForLink(path).catch(() => {});
  const previous = latestAt(path);
  if (previous && isExportOf(run, previous)) return ownFolder(previous);
  return { ...(await ownFolder(unusedFolder(datedFolder(path, run)))), previous };
}

/** The folder that the user chose, or unless `exactly`, one beside it if that is in use. */
export function ownGivenFolder(path: string, run: RunIdentity, exactly: boolean): Promise<NewFolder> {
  return takeOver(path, run).catch((error) => {
    if (exactly || !(error instanceof TroupeError)) throw error;
    return ownFolder(unusedFolder(datedFolder(path, run)));
  });
}

async function ownFolder(folder: string): Promise<NewFolder> {
  mkdirSync(folder, { recursive: true, mode: privateFolder });
  return { folder, release: await own(folder) };
}

/** Only the older run's own files move, because the user may have chosen a folder that holds others. */
async function takeOver(path: string, run: RunIdentity): Promise<NewFolder> {
  const folder = folderBehind(path);
  const old = isDated(folder) ? runIn(folder) : undefined;
  if (old && old.id !== run.id)
    throw new TroupeError("STORAGE_IN_USE", `${folder} belongs to another run. Choose another folder.`);
  const taken = await ownFolder(folder);
  try {
    const names = runFilesIn(folder);
    if (names.length === 0 || isExportOf(run, folder)) return taken;
    const previous = asideFolder(path);
    mkdirSync(previous, { mode: privateFolder });
    for (const name of names) await renamePatiently(join(folder, name), join(previous, name));
    rmSync(join(folder, reserveName), { force: true });
    return { ...taken, previous };
  } catch (error) {
    taken.release();
    throw error;
  }
}

/** A run that is in the folder gets a name of its own. */
async function clearForLink(path: string): Promise<void> {
  const release = await own(path);
  const aside = isRealFolder(path) && runFilesIn(path).length > 0 ? asideFolder(path) : undefined;
  try {
    if (aside) replaceByLink(path, aside);
  } finally {
    release(aside && isRealFolder(aside) ? aside : path);
  }
  if (isRealFolder(path)) rmdirSync(path);
}

/** Where the run at `path` goes when it must make way. */
function asideFolder(path: string): string {
  const run = runIn(path) ?? { id: "saved", started: statSync(path).mtime.toISOString() };
  return unusedFolder(datedFolder(path, run));
}

function isExportOf(run: RunIdentity, folder: string): boolean {
  return runFilesIn(folder).join() === snapshotName && runIn(folder)?.id === run.id;
}

function isRealFolder(path: string): boolean {
  return statOf(path)?.isDirectory() === true;
}
