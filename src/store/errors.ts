import { constants } from "node:buffer";
import { TroupeError } from "../util/errors.js";

export const nothingChanged = "Nothing was changed. Correct it, or restore it from a copy.";

/** The longest line that can be read back as a string, in bytes. */
export const maxLineBytes = constants.MAX_STRING_LENGTH;

/** In UTF-8, for one UTF-16 code unit. */
export const maxBytesPerCharacter = 3;

/** For a line of a journal. */
export function damaged(place: string, what: string): TroupeError {
  return new TroupeError(
    "INVALID_SAVE",
    `${place} is damaged: ${what}. Nothing was changed. Restore the file from a copy, or delete this line ` +
      "and all after it to go on from there; the calls that they held are then made again.",
  );
}

export function newerFormat(what: string, found: unknown, supported: number): TroupeError {
  const message = `${what} has the newer format ${found}; this Troupe reads ${supported}. Upgrade Troupe to open it.`;
  return new TroupeError("INVALID_SAVE", message);
}

/** Calls `stringify`, and throws a clear error if its text would be too long to save or to read back. */
export function withinSizeLimit(what: string, stringify: () => string): string {
  // Leaves room for indentation and a checksum.
  const limit = maxLineBytes - 100;
  let cause: unknown;
  try {
    const text = stringify();
    if (text.length * maxBytesPerCharacter < limit || Buffer.byteLength(text) < limit) return text;
  } catch (error) {
    if (!(error instanceof RangeError) || !/string length/i.test(error.message)) throw error;
    cause = error;
  }
  const remedy = "Keep large data in files of the workspace, and only their paths in messages and state.";
  throw new TroupeError("STORAGE_FAILED", `Cannot save ${what}: it is over 512 MB. ${remedy}`, { cause });
}
