import fs from "node:fs";
import { hostname, tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { messageOf, TroupeError } from "../run/errors.js";
import { newId, shortHash } from "../run/ids.js";
import { privateFolder } from "../run/private.js";
import { statOf } from "./latest-link.js";
import { type Attempt, tryToOwn } from "./owner.js";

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

/** The claim is kept in the temporary folder, so it makes no workspace and shows in none. */
export function claimWorkspace(workspace: string): Attempt {
  const claims = join(tmpdir(), `troupe-workspaces-${process.getuid?.() ?? "user"}`);
  fs.mkdirSync(claims, { recursive: true, mode: privateFolder });
  return tryToOwn(claims, shortHash(`${hostname()} ${realPathOf(workspace)}`, 24));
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
