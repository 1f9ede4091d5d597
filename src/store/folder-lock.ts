import { randomInt } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { TroupeError } from "../util/errors.js";
import { privateFile } from "../util/file-modes.js";

// Each process creates an empty lock file named after itself, and then looks for others. With one shared lock file,
// two processes could both replace a dead owner.
const lockFilePattern = /^(?<subject>[^_]+)_(?<pid>\d+)_(?<startTime>\d*)_\d+_(?<host>.*)\.lock$/;
const maxAttempts = 8;

function thisHost(): string {
  return hostname().replace(/[^\w.-]/g, "-");
}

let ownStartTime: string | undefined;

/** On Linux, when a process started. It tells the owner from a later process with the same id, as in containers. */
export function processStartTime(pid: number): string | undefined {
  if (pid !== process.pid) return readStartTime(pid);
  ownStartTime ??= readStartTime(pid);
  return ownStartTime;
}

function readStartTime(pid: number): string | undefined {
  try {
    const [state, ...fields] = readFileSync(`/proc/${pid}/stat`, "utf8")
      .replace(/^.*\) /s, "")
      .split(" ");
    return state === "Z" ? "dead" : fields[18];
  } catch {
    return undefined;
  }
}

export function isAlive(pid: number, startTime: string): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EPERM") return false;
  }
  return startTime === "" || (processStartTime(pid) ?? startTime) === startTime;
}

interface Lock {
  readonly file: string;
  readonly pid: string;
  /** Who holds it, and what the user can do. */
  readonly description: string;
  readonly alive: boolean;
}

/** Releases a lock. If its folder has been renamed, pass the new path. */
export type Release = (folder?: string) => void;
export type LockAttempt = { release: Release; holder?: undefined } | { release?: undefined; holder: Lock };

function readLocks(folder: string, subject = "owner"): Lock[] {
  return readdirSync(folder).flatMap((name) => {
    const { subject: locked, pid, startTime = "", host } = lockFilePattern.exec(name)?.groups ?? {};
    if (pid === undefined || locked !== subject) return [];
    const file = join(folder, name);
    if (host === thisHost())
      return [{ file, pid, description: `process ${pid}. Wait for it, or stop it`, alive: isAlive(+pid, startTime) }];
    return [{ file, pid, description: `process ${pid} on ${host}. If that has ended, delete ${file}`, alive: true }];
  });
}

function inUseError(folder: string, { description }: Lock): TroupeError {
  return new TroupeError("STORAGE_IN_USE", `${folder} is in use by ${description}.`);
}

export function findOwner(folder: string): Lock | undefined {
  return existsSync(folder) ? readLocks(folder).find((lock) => lock.alive) : undefined;
}

export function assertUnowned(folder: string): void {
  const holder = findOwner(folder);
  if (holder) throw inUseError(folder, holder);
}

/** Locks the folder, or another `subject` whose lock files are kept in it. It does not wait. */
export function tryLock(folder: string, subject = "owner"): LockAttempt {
  const name = `${subject}_${process.pid}_${processStartTime(process.pid) ?? ""}_${randomInt(1e9)}_${thisHost()}.lock`;
  const file = join(folder, name);
  const release: Release = (current = folder) => rmSync(join(current, name), { force: true });
  const earlier = readLocks(folder, subject).find((lock) => lock.alive);
  if (earlier) return { holder: earlier };
  writeFileSync(file, "", { flag: "wx", mode: privateFile });
  const others = readLocks(folder, subject).filter((lock) => lock.file !== file);
  const holder = others.find((lock) => lock.alive);
  if (holder) {
    release();
    return { holder };
  }
  for (const dead of others) rmSync(dead.file, { force: true });
  return { release };
}

/** Locks the folder, or throws STORAGE_IN_USE. */
export async function lockFolder(folder: string): Promise<Release> {
  for (let attempt = 1; ; attempt++) {
    const { release, holder } = tryLock(folder);
    if (release) return release;
    if (attempt === maxAttempts) throw inUseError(folder, holder);
    // The other process may be trying to lock it, and backing off too.
    await sleep(randomInt(2, 20));
  }
}
