import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { privateFile, privateFolder } from "../util/file-modes.js";
import { shortHash } from "../util/ids.js";
import { Database } from "./database.js";

declare module "../run/run.js" {
  interface Run<Services> {
    /** If set, it uses these in place of the long-term memories. So do the runs that are started inside it. */
    memoryCopies?: MemoryCopies;
  }
}

/** Copies of memory files, for a run that recalls what they hold and must not change them. Each is made at its first use. */
export class MemoryCopies {
  readonly #folder: string;
  readonly #isOwn: (path: string) => boolean;
  readonly #open = new Map<string, typeof Database.close>();

  /** `isOwn` says which files are the run's own already, and need no copy. */
  constructor(folder: string, isOwn: (path: string) => boolean) {
    this.#folder = folder;
    this.#isOwn = isOwn;
  }

  /** The file to use for `path`. The caller gives `close`, since another copy of this package has its own connections. */
  fileFor(path: string, close: typeof Database.close): string {
    if (this.#isOwn(path)) return path;
    const copy = join(this.#folder, `${shortHash(path)}.db`);
    if (!this.#open.has(copy) && !existsSync(copy) && existsSync(path))
      Database.use(path, (database) => {
        // Renamed once it is whole, so that a resume never finds half a copy.
        const partial = `${copy}.partial`;
        mkdirSync(this.#folder, { recursive: true, mode: privateFolder });
        rmSync(`${partial}-journal`, { force: true });
        writeFileSync(partial, "", { mode: privateFile });
        database.run("vacuum into ?", partial);
        renameSync(partial, copy);
      });
    this.#open.set(copy, close);
    return copy;
  }

  /** Closes the connections. The files stay. */
  close(): void {
    for (const [copy, close] of this.#open) close(copy);
    this.#open.clear();
  }

  /** Closes the connections, and deletes the copies. */
  remove(): void {
    this.close();
    if (!existsSync(this.#folder)) return;
    const files = readdirSync(this.#folder).map((name) => join(this.#folder, name));
    // The driver holds a closed file until the next garbage collection, and so its disk space, unless it is emptied.
    for (const file of files.filter((each) => each.endsWith(".db"))) truncateSync(file);
    rmSync(this.#folder, { recursive: true, force: true });
  }
}
