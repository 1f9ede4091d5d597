import { readFileSync, statSync } from "node:fs";
import { messageOf, TroupeError } from "../../util/errors.js";

export function isPath(input: unknown): input is string {
  return typeof input === "string" && !/^(https?:\/\/|data:)/i.test(input);
}

/** `checkSize` is called before any byte is read. */
export function readBytes(path: string, checkSize: (bytes: number) => void): Buffer {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new Error(`there is no such file. Check the path. A relative one starts at ${process.cwd()}.`);
  if (stats.isDirectory()) throw new Error("it is a folder. List the files in it instead.");
  if (!stats.isFile()) throw new Error("it is not a regular file. Read it yourself, and pass its bytes.");
  checkSize(stats.size);
  return readFileSync(path);
}

export function cannotUse(kind: "image" | "file", name: string, cause: unknown): TroupeError {
  // Whole or not at all, since a key that is cut would not be redacted.
  const shown = name.length > 1000 ? `named by ${name.length} characters` : name;
  return new TroupeError("INVALID_ARGUMENT", `Cannot use the ${kind} ${shown}: ${messageOf(cause)}`, { cause });
}
