import fs from "node:fs";
import { hostname, tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { messageOf, TroupeError } from "../util/errors.js";
import { privateFolder } from "../util/file-modes.js";
import { newId, shortHash } from "../util/ids.js";
import { type Attempt, tryToOwn } from "./folder-lock.js";
import { statOf } from "./latest-link.js";

/** Ends the saved workspace of a fork that has yet to get its copy. The rest is the original's, if it had one. */
export const copyDue = ".to-copy";

/**
 * The folder beside `workspace` that belongs to one run. Its name ends in a hash of the run's id, so a saved file that
 * names such a folder cannot be naming any other of the user's.
 */
export function ownWorkspace(workspace: string, id: string): string {
  return `${workspace.replace(/-run-[0-9a-f]{12}$/, "")}-run-${shortHash(id)}`;
}

export function isOwnWorkspace(folder: string, id: string): boolean {
  return folder === ownWorkspace(folder, id) && statOf(folder)?.isSymbolicLink() !== true;
}

/** Proves that a run has used this very folder: the writer of a file from elsewhere cannot know these numbers. */
export function stampOf(folder: string): string {
  const { ino, birthtimeNs } = fs.statSync(folder, { bigint: true });
  return shortHash(`${fs.realpathSync(folder)} ${ino} ${birthtimeNs}`);
}

/** With links resolved, as far as it exists. */
export function realPathOf(path: string): string {
  if (fs.existsSync(path)) return fs.realpathSync.native(path);
  return dirname(path) === path ? path : join(realPathOf(dirname(path)), basename(path));
}

/** Claims are kept in the temporary folder, so they make no workspace and show in none. */
function claimsOn(workspace: string): { folder: string; name: string } {
  const folder = join(tmpdir(), `troupe-workspaces-${process.getuid?.() ?? "user"}`);
  fs.mkdirSync(folder, { recursive: true, mode: privateFolder });
  return { folder, name: shortHash(`${hostname()} ${realPathOf(workspace)}`, 24) };
}

/** A run claims a workspace as it starts, and its files once it uses any. */
export function claimWorkspace(workspace: string, kind: "start" | "files"): Attempt {
  const { folder, name } = claimsOn(workspace);
  return tryToOwn(folder, `${name}-${kind}`);
}

/** Notes whether the run that is saved in `storage` has its files here while it waits for a person. */
export function noteWaiting(workspace: string, storage: string, isWaiting: boolean): void {
  const { folder, name } = claimsOn(workspace);
  if (isWaiting) fs.writeFileSync(join(folder, name), storage);
  else if (waitingRunIn(workspace) === storage) fs.rmSync(join(folder, name), { force: true });
}

/** The folder of that run, unless it has been deleted. */
export function waitingRunIn(workspace: string): string | undefined {
  const { folder, name } = claimsOn(workspace);
  const storage = statOf(join(folder, name)) && fs.readFileSync(join(folder, name), "utf8");
  return storage && fs.existsSync(storage) ? storage : undefined;
}

/** All or nothing. Links are copied as they are, and not followed. */
export function copyWorkspace(from: string, to: string): void {
  const draft = join(dirname(to), `.draft-${newId()}`);
  try {
    fs.mkdirSync(draft, { mode: privateFolder });
    fs.cpSync(fs.realpathSync(from), draft, {
      recursive: true,
      verbatimSymlinks: true,
      preserveTimestamps: true,
      mode: fs.constants.COPYFILE_FICLONE,
      filter(path) {
        const stat = statOf(path);
        return stat !== undefined && (stat.isFile() || stat.isDirectory() || stat.isSymbolicLink());
      },
    });
    fs.renameSync(draft, to);
  } catch (cause) {
    fs.rmSync(draft, { recursive: true, force: true });
    const what = `Cannot copy the workspace ${from} to ${to} (${messageOf(cause)}).`;
    throw new TroupeError("STORAGE_FAILED", `${what} Check the disk and the folders' permissions.`, { cause });
  }
}
