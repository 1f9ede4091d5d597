import { resolve } from "node:path";
import { threadMemoriesIn } from "../agent/effects/thread-memory.js";
import { defaultMemoryPath } from "../memory/long-term-memory.js";
import type { Store } from "../store/store.js";
import { SavedThread } from "./saved-thread.js";
import { deleteFiles } from "./thread-files.js";

/**
 * Deletes a thread with its files, without the team's code, unless it was used since `before`. It fails while the
 * thread is in use. Returns a warning for all that may stay, or undefined if it deleted nothing.
 */
export async function deleteIdleThread(store: Store, name: string, before = Infinity): Promise<string[] | undefined> {
  const thread = new SavedThread(store, "", name);
  const { handle } = thread;
  if (!(await handle.exists())) return undefined;
  // This fails where `lock` would wait.
  await handle.load();
  const release = await handle.lock?.();
  try {
    const files = await thread.findFiles();
    const { record } = thread;
    if (record && record.updated >= before) return undefined;
    // The files go first, since only the record says where they are.
    const warnings = (await deleteFiles(name, files)).map(
      (path) => `${path} was not found. If it was moved or is on another machine, it still holds this thread's data.`,
    );
    if (thread.copiedFrom) {
      warnings.push(
        `This store is a copy of ${thread.copiedFrom}, so the thread's workspace and long-term memory stay.`,
      );
    } else if (!record?.files) {
      const what = `a folder threads/${name} in its workspace, and long-term memories whose namespace ends in /${name}`;
      warnings.push(`Its record does not say where its files are, so these may stay: ${what}.`);
    } else if (threadMemoriesIn(defaultMemoryPath, name).length > 0) {
      const what = `${resolve(defaultMemoryPath)} has long-term memories whose namespace ends in /${name}.`;
      warnings.push(`${what} They stay, since its record does not name that file, and another store may have this id.`);
    }
    return (await thread.delete()) ? warnings : undefined;
  } finally {
    await release?.();
  }
}
