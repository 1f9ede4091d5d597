import { randomInt } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { TroupeError } from "../util/errors.js";
import { privateFile } from "../util/file-modes.js";

// Each contender leaves an empty file named after itself, then looks for others. Unlike one shared lock file,
// this has no moment at which two processes can both replace a dead owner.
const claimPattern = /^(?<subject>[^_]+)_(?<pid>\d+)_(?<birth>\d*)_\d+_(?<host>.*)\.lock$/;
const tries = 8;

function thisHost(): string {
  return hostname().replace(/[^\w.-]/g, "-");
}

/** On Linux, when a process started. It tells an owner from a later process with its number, as in containers. */
function birthOf(pid: number): string | undefined {
  try {
    const [state, ...fields] = readFileSync(`/proc/${pid}/stat`, "utf8")
      .replace(/^.*\) /s, "")
      .split(" ");
    return state === "Z" ? "dead" : fields[18];
  } catch {
    return undefined;
  }
}

function isAlive(pid: number, birth: string): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EPERM") return false;
  }
  return birth === "" || (birthOf(pid) ?? birth) === birth;
}

interface Claim {
  readonly file: string;
  readonly pid: string;
  readonly owner: string;
  readonly alive: boolean;
}

/** Gives up a claim. If its folder has been renamed, it needs the new name. */
export type Release = (folder?: string) => void;
export type Attempt = { release: Release; rival?: undefined } | { release?: undefined; rival: Claim };

function claimsOn(folder: string, wanted = "owner"): Claim[] {
  return readdirSync(folder).flatMap((name) => {
    const { subject, pid, birth = "", host } = claimPattern.exec(name)?.groups ?? {};
    if (pid === undefined || subject !== wanted) return [];
    const file = join(folder, name);
    if (host === thisHost())
      return [{ file, pid, owner: `process ${pid}. Wait for it, or stop it`, alive: isAlive(+pid, birth) }];
    return [{ file, pid, owner: `process ${pid} on ${host}. If that has ended, delete ${file}`, alive: true }];
  });
}

function inUse(folder: string, { owner }: Claim): TroupeError {
  return new TroupeError("STORAGE_IN_USE", `${folder} is in use by ${owner}.`);
}

export function ownerOf(folder: string): Claim | undefined {
  return existsSync(folder) ? claimsOn(folder).find((claim) => claim.alive) : undefined;
}

export function assertUnowned(folder: string): void {
  const rival = ownerOf(folder);
  if (rival) throw inUse(folder, rival);
}

/** Claims the folder, or some other `subject` whose claims are kept in it, without waiting. */
export function tryToOwn(folder: string, subject = "owner"): Attempt {
  const name = `${subject}_${process.pid}_${birthOf(process.pid) ?? ""}_${randomInt(1e9)}_${thisHost()}.lock`;
  const file = join(folder, name);
  const release: Release = (now = folder) => rmSync(join(now, name), { force: true });
  const holder = claimsOn(folder, subject).find((claim) => claim.alive);
  if (holder) return { rival: holder };
  writeFileSync(file, "", { flag: "wx", mode: privateFile });
  const others = claimsOn(folder, subject).filter((claim) => claim.file !== file);
  const rival = others.find((claim) => claim.alive);
  if (rival) {
    release();
    return { rival };
  }
  for (const dead of others) rmSync(dead.file, { force: true });
  return { release };
}

/** Becomes the folder's one owner, or throws STORAGE_IN_USE. */
export async function own(folder: string): Promise<Release> {
  for (let attempt = 1; ; attempt++) {
    const { release, rival } = tryToOwn(folder);
    if (release) return release;
    if (attempt === tries) throw inUse(folder, rival);
    // The rival may be a contender that is backing off too.
    await sleep(randomInt(2, 20));
  }
}
