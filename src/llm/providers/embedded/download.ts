import { createWriteStream } from "node:fs";
import { rm, stat } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { TroupeError } from "../../../util/errors.js";
import { hashFile } from "./cache.js";
import type { Checksum, HubFile } from "./catalog.js";
import type { Hub, Transfer } from "./hub.js";

export interface Download {
  /** Without it, the checksum that the hub reports is expected. */
  readonly pinned?: Checksum;
  readonly signal: AbortSignal;
  /** Called before anything is written, with what is known of the file. */
  onStart?(transfer: Transfer): Promise<void>;
  /** Given the bytes of the file that are on disk. */
  onProgress(bytes: number): void;
}

export async function sizeOnDisk(path: string): Promise<number> {
  return (await stat(path).catch(() => undefined))?.size ?? 0;
}

/** Fetches a file to `target`, going on from what is there. It resolves only if the file is whole and has its checksum. */
export async function download(hub: Hub, file: HubFile, target: string, options: Download): Promise<void> {
  const { pinned, signal, onProgress } = options;
  const kept = await sizeOnDisk(target);
  const { size, sha256 } = pinned && kept >= pinned.size ? pinned : await fetchRest(hub, file, target, options);
  const received = await sizeOnDisk(target);
  const isTooLong = size !== undefined && received > size;
  if (!isTooLong && (sha256 === undefined || (await hashFile(target, signal)) === sha256)) return onProgress(received);

  await rm(target, { force: true });
  // The part that was kept may be damaged, or of an older version of the file.
  if (kept > 0) return download(hub, file, target, options);
  const problem = isTooLong
    ? `it sent more than the ${size} bytes expected`
    : `the file does not have the checksum ${sha256}`;
  throw hub.failure(file, problem, "It was not kept. Run again; if it fails again, check HF_ENDPOINT and your proxy.");
}

/** A broken connection is made again, as long as each one brings the file further. */
async function fetchRest(hub: Hub, file: HubFile, target: string, options: Download): Promise<Partial<Checksum>> {
  for (;;) {
    const kept = await sizeOnDisk(target);
    const transfer = await hub.open(file, options.pinned, kept);
    const { size, sha256 } = transfer;
    await options.onStart?.(transfer);
    try {
      await write(transfer, target, options.onProgress);
      const received = await sizeOnDisk(target);
      if (size === undefined || received >= size) return transfer;
      throw hub.failure(file, `it sent only ${received} of ${size} bytes expected`, "Run again to go on.");
    } catch (error) {
      // Without a checksum, nothing could show that two parts belong together.
      if (sha256 === undefined) await rm(target, { force: true });
      const isBroken = error instanceof TroupeError && error.code === "DOWNLOAD_FAILED";
      if (!isBroken || (await sizeOnDisk(target)) <= kept) throw error;
    }
  }
}

async function write(
  { start, size, chunks }: Transfer,
  target: string,
  onProgress: Download["onProgress"],
): Promise<void> {
  let failure: { readonly error: unknown } | undefined;
  async function* counted(): AsyncGenerator<Uint8Array> {
    let position = start;
    try {
      for await (const chunk of chunks) {
        position += chunk.length;
        onProgress(position);
        yield chunk;
        if (size !== undefined && position > size) return;
      }
    } catch (error) {
      // Thrown later, so that what has arrived is written first.
      failure = { error };
    }
  }
  await pipeline(counted(), createWriteStream(target, { flags: start > 0 ? "r+" : "w", start, flush: true }));
  if (failure) throw failure.error;
}
