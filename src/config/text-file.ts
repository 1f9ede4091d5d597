import { readFileSync, statSync } from "node:fs";
import { decodeText } from "../util/decode.js";
import { messageOf, TroupeError } from "../util/errors.js";

const maxBytes = 1024 * 1024;

/** Reads a hand-written text file. It throws for bytes that are not UTF-8, rather than garble them. */
export function readTextFile(file: string, kind: "config" | "workflow" | "file", remedy: string): string {
  try {
    const stats = statSync(file);
    // A device or a pipe has no size, and may have no end.
    if (kind === "workflow" && !stats.isFile()) throw new Error("it is not a file");
    if (stats.size > maxBytes) throw new Error("it is over the limit of 1 MB");
    const text = decodeText(readFileSync(file));
    if (text === undefined) throw new Error("it is not UTF-8 text, or holds a NUL character");
    return text;
  } catch (cause) {
    throw new TroupeError("INVALID_CONFIG", `Cannot read the ${kind} ${file} (${messageOf(cause)}). ${remedy}`, {
      cause,
    });
  }
}
