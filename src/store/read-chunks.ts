import fs from "node:fs";
import { TroupeError } from "../util/errors.js";
import { maxLineBytes, nothingChanged } from "./errors.js";

const defaultChunkBytes = 32 * 1024 ** 2;

/** Reads a file from an offset, in chunks that each fit in a string. All but the last end in a line break. */
export function* readChunks(
  file: string,
  from = 0,
  chunkBytes = defaultChunkBytes,
): Generator<{ bytes: Buffer; isLast: boolean }> {
  const descriptor = fs.openSync(file, "r");
  try {
    const { size } = fs.fstatSync(descriptor);
    for (let position = from, length = chunkBytes; position < size; ) {
      const buffer = Buffer.allocUnsafe(Math.min(length, size - position));
      const read = fs.readSync(descriptor, buffer, 0, buffer.length, position);
      // A short read means that the file was truncated meanwhile.
      const isLast = read < buffer.length || position + read === size;
      const end = isLast ? read : buffer.lastIndexOf(10) + 1;
      if (isLast || end > 0) yield { bytes: buffer.subarray(0, end), isLast };
      else if (length === maxLineBytes)
        throw new TroupeError("INVALID_SAVE", `${file} has a line of over 512 MB. ${nothingChanged}`);
      if (isLast) return;
      position += end;
      length = end > 0 ? chunkBytes : Math.min(length * 4, maxLineBytes);
    }
  } finally {
    fs.closeSync(descriptor);
  }
}
