import { statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import { summarizeFolder } from "../store/folder-summary.js";
import { journalName, snapshotName } from "../store/run-files.js";
import type { ListedRun } from "../store/store.js";

/** With more runs than this, not even a small one is read whole. Damage inside it is then found when it is opened. */
const manyRuns = 200;

type Head = ListedRun | Pick<ListedRun, "name">;

/** What a list needs of the runs in some folders. A run is read again only if its files have changed. */
export class FolderHeads {
  #known = new Map<string, { readonly version: string; readonly head: Head }>();

  async read(folders: readonly string[]): Promise<Head[]> {
    const known = this.#known;
    const evenIfSmall = folders.length > manyRuns;
    this.#known = new Map();
    for (const [index, name] of folders.entries()) {
      // So that the streams of open pages go on meanwhile.
      if (index % manyRuns === manyRuns - 1) await nextTick();
      const version = [snapshotName, journalName].map((file) => versionOf(join(name, file))).join();
      const old = known.get(name);
      const head = old?.version === version ? old.head : (summarizeFolder(name, { evenIfSmall }) ?? { name });
      this.#known.set(name, { version, head });
    }
    return [...this.#known.values()].map(({ head }) => head);
  }
}

function versionOf(file: string): string {
  try {
    const { ino, size, mtimeMs } = statSync(file);
    return `${ino} ${size} ${mtimeMs}`;
  } catch {
    // Reading the run reports the error.
    return "";
  }
}
