import { chmodSync, existsSync, mkdirSync, readdirSync, rmdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { renameWithRetries } from "../store/atomic-write.js";
import { runStore } from "../store/select-store.js";
import type { RunIdentity, RunStore } from "../store/store.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { privateFolder } from "../util/file-modes.js";
import { newId } from "../util/ids.js";

/** Writes a whole new run. The snapshot comes last, since the run does not count as saved without it. */
export async function writeRun(
  store: RunStore,
  identity: RunIdentity,
  records: readonly string[],
  snapshot: Iterable<string>,
): Promise<void> {
  await store.open(identity);
  try {
    await Promise.all(records.map(async (record) => store.append(record)));
    await store.saveSnapshot(snapshot);
  } finally {
    await store.close();
  }
}

/** Writes a whole run to a new or empty folder, all or nothing. */
export async function saveCopy(
  folder: string,
  identity: RunIdentity,
  records: readonly string[],
  snapshot: Iterable<string>,
): Promise<void> {
  const remedy = "Give a new or empty folder that you may write to.";
  if (existsSync(folder) && (!statSync(folder).isDirectory() || readdirSync(folder).length > 0))
    throw new TroupeError("INVALID_ARGUMENT", `${folder} is not empty. ${remedy}`);
  // Written to a temporary folder and then renamed, which fails if anyone has meanwhile put something into the folder.
  const draft = join(dirname(folder), `.draft-${newId()}`);
  let created: string | undefined;
  try {
    created = mkdirSync(draft, { recursive: true, mode: privateFolder });
    await writeRun(runStore(draft, { exactly: true }), identity, records, snapshot);
    if (existsSync(folder)) {
      chmodSync(draft, statSync(folder).mode);
      rmdirSync(folder);
    }
    await renameWithRetries(draft, folder);
  } catch (cause) {
    if (created) rmSync(created, { recursive: true, force: true });
    if (cause instanceof TroupeError) throw cause;
    throw new TroupeError("STORAGE_FAILED", `Cannot save the run in ${folder} (${messageOf(cause)}). ${remedy}`, {
      cause,
    });
  }
}
