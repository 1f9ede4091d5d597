import fs from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { makePrivate, privateFile } from "../util/file-modes.js";
import { maxBytesPerCharacter } from "./errors.js";
import { isDiskFull } from "./reserve.js";

const busyCodes = ["EBUSY", "EPERM", "EACCES"];
const maxRenameAttempts = 8;
/** Large enough for few system calls, and small enough not to block the event loop. */
const batchBytes = 512 * 1024;

/** Retries, since on Windows a virus scanner or an editor may hold a file for a moment. */
export async function renameWithRetries(from: string, to: string): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await fs.rename(from, to);
    } catch (error) {
      const isBusy = busyCodes.includes((error as NodeJS.ErrnoException).code ?? "");
      if (attempt === maxRenameAttempts || !isBusy) throw error;
      await sleep(10 * 2 ** (attempt - 1));
    }
  }
}

/**
 * Replaces a file atomically and durably. The caller owns the folder, so one temporary name is enough.
 * On a full disk it calls `freeSpace`, and if that returns true, retries only the operation that failed.
 */
export async function replaceFile(
  file: string,
  pieces: Iterable<string>,
  freeSpace: (bytes: number) => boolean,
): Promise<void> {
  async function withSpace<T>(bytes: number, operation: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await operation();
      } catch (error) {
        if (!isDiskFull(error) || !freeSpace(bytes)) throw error;
      }
    }
  }
  const temporary = `${file}.tmp`;
  try {
    makePrivate(temporary);
    const handle = await withSpace(0, () => fs.open(temporary, "w", privateFile));
    try {
      let position = 0;
      for (const batch of batches(pieces)) {
        for (let rest = batch; rest.length > 0; ) {
          const { bytesWritten } = await withSpace(rest.length, () => handle.write(rest, 0, rest.length, position));
          position += bytesWritten;
          rest = rest.subarray(bytesWritten);
        }
      }
      // Never retried: after a failed sync, the system may drop the data and report success the next time.
      await handle.sync();
    } finally {
      await handle.close();
    }
    await withSpace(0, () => renameWithRetries(temporary, file));
  } catch (error) {
    await fs.rm(temporary, { force: true });
    throw error;
  }
  // Windows can neither open nor sync a folder.
  if (process.platform === "win32") return;
  const folder = await fs.open(dirname(file), "r");
  await folder.sync().finally(() => folder.close());
}

/** Each batch is valid until the next is taken. */
function* batches(pieces: Iterable<string>): Generator<Buffer> {
  const buffer = Buffer.allocUnsafe(batchBytes);
  let length = 0;
  for (const piece of pieces) {
    const maxBytes = piece.length * maxBytesPerCharacter;
    if (length + maxBytes > batchBytes) {
      yield buffer.subarray(0, length);
      length = 0;
    }
    if (maxBytes > batchBytes) yield Buffer.from(piece);
    else length += buffer.write(piece, length);
  }
  yield buffer.subarray(0, length);
}
