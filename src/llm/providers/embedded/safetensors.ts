import type { FileHandle } from "node:fs/promises";
import { z } from "zod";
import { TroupeError } from "../../../util/errors.js";
import { tryJson } from "../../../util/json.js";
import { check } from "../../../util/validate.js";
import { widenBf16 } from "./quantize.js";

const lengthBytes = 8;
const valueBytes = 2;
/** The limit of the format itself. */
const maxHeaderBytes = 100_000_000;
const unreadable = "The downloaded weights are not a safetensors file of BF16 tensors";
const entrySchema = z.object({
  dtype: z.literal("BF16"),
  shape: z.array(z.int().positive()).min(1).max(2),
  data_offsets: z.tuple([z.int().nonnegative(), z.int()]),
});

export interface StoredTensor {
  readonly name: string;
  readonly shape: readonly number[];
  /** Reads `count` values, from the value at `start`. */
  read(start: number, count: number): Promise<Float32Array>;
}

/** The tensors of a safetensors file: a 64-bit length, a JSON header of that length, then the data. */
export async function listTensors(file: FileHandle): Promise<StoredTensor[]> {
  const headerLength = Number(new DataView(await readAt(file, 0, lengthBytes)).getBigUint64(0, true));
  if (headerLength > maxHeaderBytes) throw new TroupeError("STORAGE_FAILED", `${unreadable}: its header is too long.`);
  const header = tryJson(Buffer.from(await readAt(file, lengthBytes, headerLength)).toString());
  const { __metadata__, ...entries } = check(z.record(z.string(), z.unknown()), header, unreadable, "STORAGE_FAILED");
  return Object.entries(entries).map(([name, entry]) => {
    const { shape, data_offsets } = check(entrySchema, entry, unreadable, "STORAGE_FAILED");
    const position = lengthBytes + headerLength + data_offsets[0];
    const read = async (start: number, count: number): Promise<Float32Array> =>
      widenBf16(new Uint16Array(await readAt(file, position + start * valueBytes, count * valueBytes)));
    return { name, shape, read };
  });
}

async function readAt(file: FileHandle, position: number, length: number): Promise<ArrayBuffer> {
  const bytes = new Uint8Array(length);
  const { bytesRead } = await file.read(bytes, 0, length, position);
  if (bytesRead < length)
    throw new TroupeError(
      "STORAGE_FAILED",
      "The downloaded weights could not be read back in full. Check the disk and run again.",
    );
  return bytes.buffer;
}
