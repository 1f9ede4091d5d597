import fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { newId } from "../util/ids.js";
import type { RunIdentity } from "./store.js";

const datedEnding = /-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-[\w-]{1,6}(-\d+)?$/;

/** The folder beside `path` that is named for this run. */
export function datedFolder(path: string, { id, started }: RunIdentity): string {
  return `${path}-${started.slice(0, 19).replaceAll(":", "-")}-${id.slice(0, 6)}`;
}

export function isDated(folder: string): boolean {
  return datedEnding.test(folder);
}

export function unusedFolder(wanted: string): string {
  let folder = wanted;
  for (let copy = 2; fs.existsSync(folder); copy++) folder = `${wanted}-${copy}`;
  return folder;
}

/** The run's folder that `path` leads to, if it is a link that `linkLatest` made. */
export function latestAt(path: string): string | undefined {
  const link = statOf(path) ? path : unfinishedLinkOf(path);
  if (!link || !statOf(link)?.isSymbolicLink()) return undefined;
  const target = basename(fs.readlinkSync(link));
  return isDated(target) && target.replace(datedEnding, "") === basename(path)
    ? join(dirname(path), target)
    : undefined;
}

/** A path to the same folder that no later run takes over. */
export function folderBehind(path: string): string {
  const latest = latestAt(path);
  if (latest) return latest;
  // A link of the user's own may lead to ours.
  const real = statOf(path)?.isSymbolicLink() && fs.existsSync(path) ? fs.realpathSync(path) : path;
  return isDated(real) ? real : path;
}

/** Makes `path` lead to the folder beside it. `makeRoom` takes away what a link cannot replace in one step. */
export function linkLatest(path: string, folder: string, makeRoom?: () => void): void {
  const isWindows = process.platform === "win32";
  const draft = join(dirname(path), `.${basename(path)}.${newId()}.link`);
  // A junction needs no special rights, and must be absolute.
  fs.symlinkSync(isWindows ? resolve(folder) : basename(folder), draft, "junction");
  try {
    makeRoom?.();
    if (isWindows && statOf(path)?.isSymbolicLink()) fs.unlinkSync(path);
    fs.renameSync(draft, path);
  } catch (error) {
    fs.unlinkSync(draft);
    throw error;
  }
}

/** What `linkLatest` leaves if it is killed after it made room. */
function unfinishedLinkOf(path: string): string | undefined {
  const parent = dirname(path);
  const names = fs.existsSync(parent) && fs.statSync(parent).isDirectory() ? fs.readdirSync(parent) : [];
  const name = names.find((other) => other.startsWith(`.${basename(path)}.`) && other.endsWith(".link"));
  return name && join(parent, name);
}

/** Of a link itself. What is wrong with a path is reported when it is used. */
export function statOf(path: string): fs.Stats | undefined {
  try {
    return fs.lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}
