import fs from "node:fs";
import { dirname, join, posix, relative, sep } from "node:path";
import { decodeText } from "../util/decode.js";
import { badPath, Confinement } from "./confinement.js";
import { findNameProblem } from "./file-name.js";
import { matchLineStyle } from "./line-breaks.js";

export { isWithin } from "./confinement.js";

/** The files of the workspace. Paths are relative to it, and none leads out of it. A bad one throws `BAD_PATH`. */
export interface Files {
  /** The text of a UTF-8 file. */
  read(path: string): Promise<string>;
  /** Whether a file or folder is there. */
  exists(path: string): Promise<boolean>;
  /** Replaces or creates a file, and any missing folders. Returns the cleaned path. */
  write(path: string, content: string | Uint8Array): Promise<string>;
  /** Like `write`, but never replaces: if `a.txt` exists, it creates `a-2.txt`. */
  create(path: string, content: string | Uint8Array): Promise<string>;
  /** Replaces the text of a file that is there, and keeps its byte-order mark and its CRLF line breaks. */
  rewrite(path: string, text: string): Promise<void>;
  /** Creates a new, empty folder: if `a` exists, it creates `a-2`. Returns its path. */
  createFolder(path: string): Promise<string>;
  /** The files of one folder. No path or link leads out of it, and no `.git` can be changed through it. */
  within(folder: string): Files;
  /** Removes a file. */
  delete(path: string): Promise<void>;
  /** The paths of the files in a folder and its subfolders, breadth-first. It skips .git and installed packages. */
  list(folder?: string): Promise<string[]>;
}

/** Where the Python packages that a workflow installs are kept. */
export const packagesFolder = ".packages";
export const ignoredFolders: readonly string[] = [".git", "node_modules", "__pycache__", ".venv", packagesFolder];
export const maxFiles = 100_000;
/** For `readBytes`, in megabytes. */
export const maxFileMegabytes = 50;

/** All file operations are synchronous, so that concurrent calls never interleave. */
export class Workspace implements Files {
  readonly #confinement: Confinement;

  /** The root of the whole workspace, if this was created by `within`. */
  readonly #outer: string | undefined;

  constructor(root: string, outer?: string) {
    this.#outer = outer;
    this.#confinement = new Confinement(root);
  }

  async read(path: string): Promise<string> {
    return this.#confinement.withRealPath(path, (real) => this.#read(real, path, false));
  }

  async exists(path: string): Promise<boolean> {
    return this.#confinement.withCleanPath(
      path,
      (clean) => fs.existsSync(join(this.#confinement.root, clean)) && Boolean(this.#confinement.realPath(clean)),
    );
  }

  readBytes(path: string): Buffer {
    return this.#confinement.withRealPath(path, (real) => this.#confinement.read(real, path, maxFileMegabytes));
  }

  async write(path: string, content: string | Uint8Array): Promise<string> {
    return this.writeSync(path, content);
  }

  /** A synchronous `write`, for a caller whose read and write must not be interleaved with another call. */
  writeSync(path: string, content: string | Uint8Array): string {
    return this.#confinement.withRealPath(path, (real, clean) => {
      const problem = findNameProblem(clean);
      if (problem && !fs.lstatSync(real, { throwIfNoEntry: false })?.isFile()) throw badPath(path, problem);
      this.#confinement.replace(this.#checkWritable(real, path), content);
      return clean;
    });
  }

  async create(path: string, content: string | Uint8Array): Promise<string> {
    return this.#createUnique(path, true, (free) => fs.writeFileSync(free, content, { flag: "wx" }));
  }

  async createFolder(path: string): Promise<string> {
    return this.#createUnique(path, false, (free) => fs.mkdirSync(free));
  }

  /** Replaces or creates a text file. An existing file keeps its byte-order mark and its CRLF line breaks. */
  writeText(path: string, text: string): string {
    const before = this.#confinement.withRealPath(path, (real) => {
      const stats = fs.lstatSync(real, { throwIfNoEntry: false });
      const bytes = stats?.isFile() && stats.size <= maxFileMegabytes * 1024 ** 2 ? this.readBytes(path) : undefined;
      return bytes && decodeText(bytes) !== undefined ? bytes.toString() : "";
    });
    return this.writeSync(path, matchLineStyle(before, text));
  }

  async rewrite(path: string, text: string): Promise<void> {
    this.change(path, (before) => matchLineStyle(before, text));
  }

  within(folder: string): Workspace {
    return new Workspace(join(this.#confinement.root, this.folder(folder)), this.#outer ?? this.#confinement.root);
  }

  async delete(path: string): Promise<void> {
    // Removes a link itself, and not its target.
    this.#confinement.withRealPath(path, (_, clean) =>
      this.#confinement.inFolder(
        this.#checkWritable(this.#confinement.realPath(posix.dirname(clean)), path),
        false,
        (folder) => fs.unlinkSync(join(folder, posix.basename(clean))),
      ),
    );
  }

  /** Edits a file's text. `edit` also gets the byte-order mark, if there is one. */
  change(path: string, edit: (text: string) => string): void {
    this.#confinement.withRealPath(path, (real) =>
      this.#confinement.replace(this.#checkWritable(real, path), edit(this.#read(real, path, true))),
    );
  }

  async list(folder = ""): Promise<string[]> {
    return this.#confinement.withRealPath(folder, (start) => {
      const files: string[] = [];
      const folders = [start];
      for (const real of folders) {
        const entries = this.#confinement.inFolder(real, false, (at) => fs.readdirSync(at, { withFileTypes: true }));
        for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
          const path = join(real, entry.name);
          if (!entry.isDirectory()) files.push(relative(this.#confinement.root, path).replaceAll(sep, "/"));
          else if (!ignoredFolders.includes(entry.name)) folders.push(path);
        }
        if (files.length + folders.length > maxFiles)
          throw badPath(folder || ".", `holds over ${maxFiles} files; name a folder within it`);
      }
      return files;
    });
  }

  /** The path of a folder that exists, relative to the workspace and with its links resolved. */
  folder(path: string): string {
    return this.#confinement.withRealPath(path, (real) =>
      this.#confinement.inFolder(real, false, () => relative(this.#confinement.root, real)),
    );
  }

  /** Refuses writes to .git, also through a link, since git runs the commands in its config. */
  #checkWritable(real: string, path: string): string {
    const names = this.#outer === undefined ? [] : relative(this.#outer, real).split(sep);
    if (names.some((name) => name.toLowerCase() === ".git"))
      throw badPath(path, "leads into .git, which may not be changed");
    return real;
  }

  /** `make` must fail if the name is taken, so that two runs at once never get the same. */
  #createUnique(path: string, isFile: boolean, make: (free: string) => void): string {
    return this.#confinement.withCleanPath(path, (clean) => {
      const problem = findNameProblem(clean);
      if (problem) throw badPath(path, problem);
      const { dir, name, ext, base } = posix.parse(clean);
      return this.#confinement.inFolder(
        dirname(this.#checkWritable(join(this.#confinement.realPath(dir), base), path)),
        true,
        (folder) => {
          for (let number = 1; ; number++) {
            const free = number === 1 ? base : isFile ? `${name}-${number}${ext}` : `${base}-${number}`;
            try {
              make(join(folder, free));
              return posix.join(dir, free);
            } catch (error) {
              if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
            }
          }
        },
      );
    });
  }

  #read(real: string, path: string, keepBom: boolean): string {
    const bytes = this.#confinement.read(real, path, 10);
    const text = decodeText(bytes);
    if (text === undefined)
      throw badPath(path, "is not UTF-8 text, or holds a NUL character; save it as UTF-8, or read it with code");
    return keepBom ? bytes.toString() : text;
  }
}
