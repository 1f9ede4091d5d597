import { existsSync, mkdirSync, readdirSync, realpathSync, rmdirSync, rmSync, statSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { messageOf, TroupeError } from "../../run/errors.js";
import type { RunIdentity } from "../../run/store.js";
import { renamePatiently } from "../../store/files.js";
import { FolderStore } from "../../store/folder-store.js";
import { refusal } from "./steps.js";

/** Where a fork of the run in `original` goes. Nothing is made yet. */
export function folderFor(original: string, wanted: string | undefined): string {
  if (wanted === undefined) {
    let folder = `${original}-fork`;
    for (let copy = 2; existsSync(folder); copy++) folder = `${original}-fork-${copy}`;
    return folder;
  }
  const folder = resolve(wanted);
  const remedy = "Give --storage a new or empty folder, or leave it out.";
  let existing = folder;
  while (!existsSync(existing)) existing = dirname(existing);
  if (`${realpathSync(existing)}${sep}`.startsWith(`${realpathSync(original)}${sep}`))
    throw refusal(`${folder} is the original's folder or lies in it, and a fork leaves that untouched. ${remedy}`);
  if (!statSync(existing).isDirectory()) throw refusal(`${existing} is a file. ${remedy}`);
  if (existing === folder && readdirSync(folder).length > 0) throw refusal(`${folder} is not empty. ${remedy}`);
  return folder;
}

/** All or nothing. */
export async function saveFork(
  folder: string,
  identity: RunIdentity,
  records: readonly string[],
  snapshot: string,
): Promise<void> {
  // Written aside and then renamed, which fails if anyone has meanwhile put something into the folder.
  const draft = join(dirname(folder), `.fork-${identity.id}`);
  let made: string | undefined;
  try {
    made = mkdirSync(draft, { recursive: true });
    const store = new FolderStore(draft, { exactly: true });
    await store.open(identity);
    try {
      for (const record of records) store.append(record);
      await store.saveSnapshot(snapshot);
    } finally {
      await store.close();
    }
    if (existsSync(folder)) rmdirSync(folder);
    await renamePatiently(draft, folder);
  } catch (cause) {
    if (made) rmSync(made, { recursive: true, force: true });
    if (cause instanceof TroupeError) throw cause;
    const remedy = "Give --storage a new folder that you may write to.";
    throw new TroupeError("STORAGE_FAILED", `Cannot save the fork in ${folder} (${messageOf(cause)}). ${remedy}`, {
      cause,
    });
  }
}
