import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, statfs, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { check, lock } from "proper-lockfile";
import { z } from "zod";
import { messageOf, TroupeError } from "../../../util/errors.js";
import { formatSize, type ProgressListener } from "./progress.js";

const lockOptions = { realpath: false, stale: 15_000, update: 2_000 };
const draftFolder = /^(?<model>.+\.gguf)\.partial-\w{6}$/;
const stampSchema = z.object({ size: z.number(), mtimeMs: z.number(), sha256: z.string() });
type FileStamp = z.output<typeof stampSchema>;

/**
 * Ensures that `path` holds a whole file. If it is missing, `make` writes it, to `draft` in a scratch folder
 * or elsewhere in the cache, and gives its path. One rename puts it in place.
 * The lock only spares a second process the same download.
 */
export async function ensureCached(
  path: string,
  listener: ProgressListener,
  make: (draft: string) => Promise<string>,
): Promise<void> {
  const folder = dirname(path);
  try {
    await removeAbandonedDrafts(folder);
    if (existsSync(path)) return await verify(path, listener.signal);

    await mkdir(folder, { recursive: true });
    const release = await waitForLock(path, listener);
    try {
      await removeAbandonedDrafts(folder, path);
      if (!existsSync(path)) await build(path, listener.signal, make);
    } finally {
      await release().catch(() => {});
    }
  } catch (error) {
    listener.signal.throwIfAborted();
    if (error instanceof TroupeError) throw error;
    throw new TroupeError(
      "STORAGE_FAILED",
      `Could not keep the model in ${folder}: ${messageOf(error)}. ` +
        "Make room there, or set TROUPE_CACHE_DIR to a folder that you can write to.",
      { cause: error },
    );
  }
}

export async function requireRoom(path: string, bytes: number): Promise<void> {
  const disk = await statfs(dirname(path)).catch(() => undefined);
  // Some network file systems report no blocks at all.
  if (!disk?.blocks || disk.bavail * disk.bsize >= bytes) return;
  throw new TroupeError(
    "STORAGE_FAILED",
    `The model needs ${formatSize(bytes)} in ${dirname(path)}, but only ${formatSize(disk.bavail * disk.bsize)} ` +
      "are free. Make room there, or set TROUPE_CACHE_DIR to a folder on another disk.",
  );
}

async function build(path: string, signal: AbortSignal, make: (draft: string) => Promise<string>): Promise<void> {
  const scratch = await mkdtemp(`${path}.partial-`);
  try {
    const draft = await make(join(scratch, basename(path)));
    await writeFile(`${path}.json`, JSON.stringify(await stampFile(draft, signal)));
    await rename(draft, path);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function waitForLock(path: string, listener: ProgressListener): Promise<() => Promise<void>> {
  for (let announced = false; ; announced = true) {
    try {
      // A lost lock, as after a suspend, cannot damage the model, so it is no reason to crash.
      return await lock(path, { ...lockOptions, onCompromised: () => {} });
    } catch (error) {
      if (!(error instanceof Error && "code" in error && error.code === "ELOCKED")) throw error;
    }
    if (!announced) listener.notice(`Waiting for another process that is fetching ${basename(path)}`);
    await sleep(200, undefined, { signal: listener.signal });
  }
}

/** Clears up after killed processes. It may fail, since a read-only cache is still a usable one. */
async function removeAbandonedDrafts(folder: string, lockedByUs?: string): Promise<void> {
  for (const entry of await readdir(folder).catch(() => [])) {
    const model = draftFolder.exec(entry)?.groups?.model;
    if (model === undefined) continue;
    const path = join(folder, model);
    if (path !== lockedByUs && (await check(path, lockOptions).catch(() => true))) continue;
    await rm(join(folder, entry), { recursive: true, force: true }).catch(() => {});
  }
}

/** Hashing takes seconds, so it is done only if the file has been touched since it was stored. */
async function verify(path: string, signal: AbortSignal): Promise<void> {
  const stored = await readFile(`${path}.json`, "utf8")
    .then((text) => stampSchema.parse(JSON.parse(text)))
    .catch(() => undefined);
  const { size, mtimeMs } = await stat(path);
  if (stored === undefined || (stored.size === size && stored.mtimeMs === mtimeMs)) return;

  const current = await stampFile(path, signal);
  if (current.sha256 !== stored.sha256) {
    throw new TroupeError(
      "STORAGE_FAILED",
      `The cached model is damaged. Delete ${path} and run again to fetch a new copy.`,
    );
  }
  await writeFile(`${path}.json`, JSON.stringify(current)).catch(() => {});
}

async function stampFile(path: string, signal: AbortSignal): Promise<FileStamp> {
  const { size, mtimeMs } = await stat(path);
  return { size, mtimeMs, sha256: await hashFile(path, signal) };
}

export async function hashFile(path: string, signal: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path, { signal, highWaterMark: 1 << 20 })) hash.update(chunk);
  return hash.digest("hex");
}
