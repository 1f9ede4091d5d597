import fs from "node:fs";
import { join, posix, relative, sep } from "node:path";
import { badPath, Confinement } from "./confinement.js";
import { flawIn } from "./file-name.js";

export { isWithin } from "./confinement.js";

/** The files of the workspace. Paths are relative to it, and none leads out of it. A bad one throws `BAD_PATH`. */
export interface Files {
  /** The text of a UTF-8 file. */
  read(path: string): Promise<string>;
  /** Replaces or makes a file, with its folders. Gives its path, as it was cleaned. */
  write(path: string, content: string | Uint8Array): Promise<string>;
  /** Like `write`, but never replaces: if `a.txt` is there, it makes `a-2.txt`. */
  create(path: string, content: string | Uint8Array): Promise<string>;
  /** Removes a file. */
  delete(path: string): Promise<void>;
  /** The paths of the files in a folder and below it, nearest first. It does not look into .git and installed packages. */
  list(folder?: string): Promise<string[]>;
}

/** Where the Python packages that a workflow installs are kept. */
export const packagesFolder = ".packages";
export const unlisted: readonly string[] = [".git", "node_modules", "__pycache__", ".venv", packagesFolder];
export const mostFiles = 100_000;
/** For `readBytes`, in megabytes. */
export const largestBytes = 50;

/** Its work is synchronous, so that two calls at once never see half of each other. */
export class Workspace implements Files {
  readonly #inside: Confinement;

  constructor(root: string) {
    this.#inside = new Confinement(root);
  }

  async read(path: string): Promise<string> {
    return this.#inside.at(path, (real) => this.#read(real, path, false));
  }

  readBytes(path: string): Buffer {
    return this.#inside.at(path, (real) => this.#inside.read(real, path, largestBytes));
  }

  async write(path: string, content: string | Uint8Array): Promise<string> {
    return this.writeNow(path, content);
  }

  /** `write`, for a caller that must let no other come between its read and its write. */
  writeNow(path: string, content: string | Uint8Array): string {
    return this.#inside.at(path, (real, clean) => {
      const flaw = flawIn(clean);
      if (flaw && !fs.lstatSync(real, { throwIfNoEntry: false })?.isFile()) throw badPath(path, flaw);
      this.#inside.replace(real, content);
      return clean;
    });
  }

  async create(path: string, content: string | Uint8Array): Promise<string> {
    return this.#inside.at(path, (_, clean) => {
      const flaw = flawIn(clean);
      if (flaw) throw badPath(path, flaw);
      const { dir, name, ext } = posix.parse(clean);
      return this.#inside.inFolder(this.#inside.realOf(dir), true, (folder) => {
        for (let number = 1; ; number++) {
          const free = `${name}${number > 1 ? `-${number}` : ""}${ext}`;
          try {
            fs.writeFileSync(join(folder, free), content, { flag: "wx" });
            return posix.join(dir, free);
          } catch (error) {
            if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
          }
        }
      });
    });
  }

  async delete(path: string): Promise<void> {
    // Of a link it removes the link, and not what that leads to.
    this.#inside.at(path, (_, clean) =>
      this.#inside.inFolder(this.#inside.realOf(posix.dirname(clean)), false, (folder) =>
        fs.unlinkSync(join(folder, posix.basename(clean))),
      ),
    );
  }

  /** Rewrites a file's text, byte-order mark and all. */
  change(path: string, edit: (text: string) => string): void {
    this.#inside.at(path, (real) => this.#inside.replace(real, edit(this.#read(real, path, true))));
  }

  async list(folder = ""): Promise<string[]> {
    return this.#inside.at(folder, (start) => {
      const files: string[] = [];
      const folders = [start];
      for (const real of folders) {
        const entries = this.#inside.inFolder(real, false, (at) => fs.readdirSync(at, { withFileTypes: true }));
        for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
          const path = join(real, entry.name);
          if (!entry.isDirectory()) files.push(relative(this.#inside.root, path).replaceAll(sep, "/"));
          else if (!unlisted.includes(entry.name)) folders.push(path);
        }
        if (files.length + folders.length > mostFiles)
          throw badPath(folder || ".", `holds over ${mostFiles} files; name a folder within it`);
      }
      return files;
    });
  }

  /** The path of a folder that exists, relative to the workspace and with its links resolved. */
  folder(path: string): string {
    return this.#inside.at(path, (real) => this.#inside.inFolder(real, false, () => relative(this.#inside.root, real)));
  }

  #read(real: string, path: string, ignoreBOM: boolean): string {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM }).decode(this.#inside.read(real, path, 10));
  }
}
