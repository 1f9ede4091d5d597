import { appendFileSync, existsSync } from "node:fs";
import type { z } from "zod";
import { readChunks } from "../store/read-chunks.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { privateFile } from "../util/file-modes.js";
import { tryJson } from "../util/json.js";
import { check } from "../util/validate.js";

const chunkBytes = 256 * 1024;

/** The records of a file, which need not exist. A line that a kill cut off is left out. */
export function* readRecords<T>(file: string, schema: z.ZodType<T>): Generator<T> {
  if (!existsSync(file)) return;
  for (const { bytes } of readChunks(file, 0, chunkBytes)) {
    for (const line of bytes.toString().split("\n")) {
      const value = line === "" ? undefined : tryJson(line);
      if (value !== undefined) yield check(schema, value, `${file} is damaged`, "INVALID_SAVE");
    }
  }
}

/** Appends records in one write. It begins with a line break, since a kill may have cut off the last line. */
export function appendRecords(file: string, ...records: object[]): void {
  const text = records.map((record) => `\n${JSON.stringify(record)}`).join("");
  writing(file, () => appendFileSync(file, text, { mode: privateFile }));
}

/** Reports a failure to write as `STORAGE_FAILED`. */
export function writing<T>(path: string, write: () => T): T {
  try {
    return write();
  } catch (cause) {
    throw writeError(path, cause);
  }
}

export function writeError(path: string, cause: unknown): TroupeError {
  if (cause instanceof TroupeError) return cause;
  const remedy = "Check that the disk has room, and that you may write there.";
  return new TroupeError("STORAGE_FAILED", `Cannot write ${path} (${messageOf(cause)}). ${remedy}`, { cause });
}
