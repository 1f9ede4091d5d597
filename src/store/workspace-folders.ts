import fs from "node:fs";
import { hostname, tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { messageOf, TroupeError } from "../util/errors.js";
import { privateFolder } from "../util/file-modes.js";
import { newId, shortHash } from "../util/ids.js";
import { type LockAttempt, tryLock } from "./folder-lock.js";
import { tryLstat } from "./latest-link.js";

/** The suffix of a fork's saved workspace until it is copied. Before it comes the original's path, if it had one. */
export const pendingCopySuffix = ".to-copy";

/**
 * The folder beside `workspace` that belongs to one run. Its name ends in a hash of the run's id, so a saved file cannot
 * use it to name any other folder of the user's.
 */
export function privateWorkspace(workspace: string, id: string): string {
  return `${workspace.replace(/-run-[0-9a-f]{12}$/, "")}-run-${shortHash(id)}`;
}

export function isPrivateWorkspace(folder: string, id: string): boolean {
  return folder === privateWorkspace(folder, id) && tryLstat(folder)?.isSymbolicLink() !== true;
}

/** Proves that a run has used this exact folder: a file written on another machine cannot have these numbers. */
export function workspaceStamp(folder: string): string {
  const { ino, birthtimeNs } = fs.statSync(folder, { bigint: true });
  return shortHash(`${fs.realpathSync(folder)} ${ino} ${birthtimeNs}`);
}

/** With links resolved, as far as it exists. */
export function realPath(path: string): string {
  if (fs.existsSync(path)) return fs.realpathSync.native(path);
  return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
}

/** Lock files are in the temporary folder, so they neither create a workspace nor appear in one. */
function lockLocation(workspace: string): { folder: string; name: string } {
  const folder = join(tmpdir(), `troupe-workspaces-${process.getuid?.() ?? "user"}`);
  fs.mkdirSync(folder, { recursive: true, mode: privateFolder });
  return { folder, name: shortHash(`${hostname()} ${realPath(workspace)}`, 24) };
}

/** A run claims a workspace as it starts, and its files once it uses any. */
export function claimWorkspace(workspace: string, kind: "start" | "files"): LockAttempt {
  const { folder, name } = lockLocation(workspace);
  return tryLock(folder, `${name}-${kind}`);
}

/** Records whether the run saved in `storage` is waiting for a person and has its files in this workspace. */
export function setWaitingRun(workspace: string, storage: string, isWaiting: boolean): void {
  const { folder, name } = lockLocation(workspace);
  if (isWaiting) fs.writeFileSync(join(folder, name), storage);
  else if (findWaitingRun(workspace) === storage) fs.rmSync(join(folder, name), { force: true });
}

/** The folder of that run, unless it has been deleted. */
export function findWaitingRun(workspace: string): string | undefined {
  const { folder, name } = lockLocation(workspace);
  const storage = tryLstat(join(folder, name)) && fs.readFileSync(join(folder, name), "utf8");
  return storage && fs.existsSync(storage) ? storage : undefined;
}

/** Atomic. Links are copied as they are, and not followed. */
export function copyWorkspace(from: string, to: string): void {
  const temporary = join(dirname(to), `.draft-${newId()}`);
  try {
    fs.mkdirSync(temporary, { mode: privateFolder });
    fs.cpSync(fs.realpathSync(from), temporary, {
      recursive: true,
      verbatimSymlinks: true,
      preserveTimestamps: true,
      mode: fs.constants.COPYFILE_FICLONE,
      filter(path) {
        const stat = tryLstat(path);
        return stat !== undefined && (stat.isFile() || stat.isDirectory() || stat.isSymbolicLink());
      },
    });
    fs.renameSync(temporary, to);
  } catch (cause) {
    fs.rmSync(temporary, { recursive: true, force: true });
    const what = `Cannot copy the workspace ${from} to ${to} (${messageOf(cause)}).`;
    throw new TroupeError("STORAGE_FAILED", `${what} Check the disk and the folders' permissions.`, { cause });
  }
}
