import { statSync } from "node:fs";
import { join } from "node:path";
import { readLastRecord } from "./journal-file.js";
import { readChunks } from "./read-chunks.js";
import { journalName, lastWritten, snapshotName } from "./run-files.js";
import { summarizeSnapshot } from "./snapshot-summary.js";
import type { ListedRun } from "./store.js";

/** A run that is no larger is as quick to read whole, which also finds any damage. */
const chunkBytes = 256 * 1024;

/** The run in a folder, from the start of its snapshot and the end of its journal. Undefined if it must be read whole. */
export function summarizeFolder(folder: string, { evenIfSmall = false } = {}): ListedRun | undefined {
  const [snapshot, journal] = [join(folder, snapshotName), join(folder, journalName)];
  try {
    if (!evenIfSmall && statSync(snapshot).size + statSync(journal).size <= chunkBytes) return undefined;
    const [start] = readChunks(snapshot, 0, chunkBytes);
    const summary = summarizeSnapshot(start?.bytes.toString() ?? "");
    return { name: folder, updated: lastWritten(folder), summary, lastRecord: readLastRecord(journal) };
  } catch {
    // Reading it whole reports the error.
    return undefined;
  }
}
