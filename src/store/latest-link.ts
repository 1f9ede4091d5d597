import fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { newId } from "../util/ids.js";
import type { RunIdentity } from "./store.js";

const datedSuffix = /-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-[\w-]{1,6}(-\d+)?$/;

/** The folder beside `path` that is named for this run. */
export function datedFolder(path: string, { id, started }: RunIdentity): string {
  return `${path}-${started.slice(0, 19).replaceAll(":", "-")}-${id.slice(0, 6)}`;
}

export function isDated(folder: string): boolean {
  return datedSuffix.test(folder);
}

/** Removes the link to the latest run, if it leads to this folder. */
export function unlinkLatest(folder: string): void {
  const path = folder.replace(datedSuffix, "");
  if (tryLstat(path) && readLatestLink(path) === folder) fs.unlinkSync(path);
}

export function unusedFolder(preferred: string): string {
  let folder = preferred;
  for (let copy = 2; fs.existsSync(folder); copy++) folder = `${preferred}-${copy}`;
  return folder;
}

/** The run's folder that `path` leads to, if it is a link that `linkLatest` made. */
export function readLatestLink(path: string): string | undefined {
  const link = tryLstat(path) ? path : findUnfinishedLink(path);
  if (!link || !tryLstat(link)?.isSymbolicLink()) return undefined;
  const target = basename(fs.readlinkSync(link));
  return isDated(target) && target.replace(datedSuffix, "") === basename(path)
    ? join(dirname(path), target)
    : undefined;
}

/** Resolves a link to the latest run, so that the path still refers to this run after the next one starts. */
export function resolveLatestLink(path: string): string {
  const latest = readLatestLink(path);
  if (latest) return latest;
  // A link of the user's own may point to Troupe's.
  const real = tryLstat(path)?.isSymbolicLink() && fs.existsSync(path) ? fs.realpathSync(path) : path;
  return isDated(real) ? real : path;
}

/** Makes `path` lead to the folder beside it. `makeRoom` removes what a link cannot replace atomically. */
export function linkLatest(path: string, folder: string, makeRoom?: () => void): void {
  const isWindows = process.platform === "win32";
  const temporary = join(dirname(path), `.${basename(path)}.${newId()}.link`);
  // A junction needs no special rights, and must be absolute.
  fs.symlinkSync(isWindows ? resolve(folder) : basename(folder), temporary, "junction");
  try {
    makeRoom?.();
    if (isWindows && tryLstat(path)?.isSymbolicLink()) fs.unlinkSync(path);
    fs.renameSync(temporary, path);
  } catch (error) {
    fs.unlinkSync(temporary);
    throw error;
  }
}

/** The temporary link that `linkLatest` leaves if it is killed after `makeRoom`. */
function findUnfinishedLink(path: string): string | undefined {
  const parent = dirname(path);
  const names = fs.existsSync(parent) && fs.statSync(parent).isDirectory() ? fs.readdirSync(parent) : [];
  const name = names.find((other) => other.startsWith(`.${basename(path)}.`) && other.endsWith(".link"));
  return name && join(parent, name);
}

/** Undefined on any error. A bad path is reported when it is used. */
export function tryLstat(path: string): fs.Stats | undefined {
  try {
    return fs.lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}
