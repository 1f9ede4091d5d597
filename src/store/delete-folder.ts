import { existsSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { messageOf, TroupeError } from "../util/errors.js";
import { lockFolder } from "./folder-lock.js";
import { isDated, tryLstat, unlinkLatest } from "./latest-link.js";
import { importedName, journalName, lastWritten, reserveName, snapshotName } from "./run-files.js";

/** The snapshot comes last, so that a run whose deletion was cut short is still listed. */
const runFiles = [reserveName, importedName, journalName, `${snapshotName}.tmp`, snapshotName];
/** In a folder that the user chose, these may be a long-term memory that other runs use. */
const memoryFiles = ["memory.db", "memory.db-wal", "memory.db-shm"];

/** Deletes only the run's own files, and the folder if nothing else is in it. Returns whether there was such a run. */
export async function deleteFolderRun(folder: string, before = Infinity): Promise<boolean> {
  const exists = (): boolean => existsSync(join(folder, snapshotName));
  if (!exists()) return false;
  try {
    const release = await lockFolder(folder);
    try {
      if (!exists() || lastWritten(folder) >= before) return false;
      for (const name of [...(isDated(folder) ? memoryFiles : []), ...runFiles])
        rmSync(join(folder, name), { force: true });
      unlinkLatest(folder);
    } finally {
      release();
    }
    if (tryLstat(folder)?.isDirectory() && readdirSync(folder).length === 0) rmdirSync(folder);
    return true;
  } catch (cause) {
    if (cause instanceof TroupeError) throw cause;
    const what = `Cannot delete the run in ${folder} (${messageOf(cause)}).`;
    throw new TroupeError("STORAGE_FAILED", `${what} Check the folder's permissions.`, { cause });
  }
}
