import fs from "node:fs";
import { basename, dirname, join, posix, relative, sep } from "node:path";
import { messageOf, TroupeError } from "../run/errors.js";
import { newId } from "../run/ids.js";
import { escapeIn, flawIn, undecorated } from "./file-name.js";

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

const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW = 0, O_NONBLOCK = 0 } = fs.constants;
const largestFile = 10 * 1024 * 1024;
const mostFiles = 100_000;
const unlisted = [".git", "node_modules", "__pycache__", ".venv"];
const reasons: Record<string, string> = {
  ENOENT: "does not exist",
  ENOTDIR: "has a file where a folder should be",
  EISDIR: "is a folder",
  ELOOP: "is a link that leads nowhere",
  EACCES: "may not be opened",
  ENAMETOOLONG: "is too long",
  ERR_ENCODING_INVALID_ENCODED_DATA: "is not UTF-8 text",
};

/** Its work is synchronous, so that two calls at once never see half of each other. */
export class Workspace implements Files {
  readonly #root: string;

  constructor(root: string) {
    this.#root = fs.realpathSync(root);
  }

  async read(path: string): Promise<string> {
    return this.#at(path, (real) => this.#read(real, path, false));
  }

  async write(path: string, content: string | Uint8Array): Promise<string> {
    return this.#at(path, (real, clean) => {
      const flaw = flawIn(clean);
      if (flaw && !fs.lstatSync(real, { throwIfNoEntry: false })?.isFile()) throw badPath(path, flaw);
      this.#replace(real, content);
      return clean;
    });
  }

  async create(path: string, content: string | Uint8Array): Promise<string> {
    return this.#at(path, (_, clean) => {
      const flaw = flawIn(clean);
      if (flaw) throw badPath(path, flaw);
      const { dir, name, ext } = posix.parse(clean);
      return this.#inFolder(this.#realOf(dir), true, (folder) => {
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
    this.#at(path, (_, clean) =>
      this.#inFolder(this.#realOf(posix.dirname(clean)), false, (folder) =>
        fs.unlinkSync(join(folder, posix.basename(clean))),
      ),
    );
  }

  /** Rewrites a file's text, byte-order mark and all. */
  change(path: string, edit: (text: string) => string): void {
    this.#at(path, (real) => this.#replace(real, edit(this.#read(real, path, true))));
  }

  async list(folder = ""): Promise<string[]> {
    return this.#at(folder, (start) => {
      const files: string[] = [];
      const folders = [start];
      for (const real of folders) {
        const entries = this.#inFolder(real, false, (at) => fs.readdirSync(at, { withFileTypes: true }));
        for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
          const path = join(real, entry.name);
          if (!entry.isDirectory()) files.push(relative(this.#root, path).replaceAll(sep, "/"));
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
    return this.#at(path, (real) => this.#inFolder(real, false, () => relative(this.#root, real)));
  }

  #at<T>(written: string, use: (real: string, clean: string) => T): T {
    if (typeof written !== "string") throw new TroupeError("INVALID_ARGUMENT", "A path must be text.");
    const clean = undecorated(written);
    const problem = escapeIn(clean);
    if (problem) throw badPath(written, problem);
    try {
      return use(this.#realOf(clean), clean);
    } catch (cause) {
      if (cause instanceof TroupeError) throw cause;
      const reason = reasons[(cause as NodeJS.ErrnoException).code ?? ""];
      if (reason) throw badPath(written, reason);
      const what = `Cannot use ${JSON.stringify(clean)} in the workspace (${messageOf(cause).split(",")[0]}).`;
      throw new TroupeError("STORAGE_FAILED", `${what} Check the disk and the folder's permissions.`, { cause });
    }
  }

  /** With every link resolved, as far as the path exists. */
  #realOf(clean: string): string {
    let existing = join(this.#root, clean);
    const rest: string[] = [];
    for (; !fs.lstatSync(existing, { throwIfNoEntry: false }); existing = dirname(existing))
      rest.unshift(basename(existing));
    const real = fs.existsSync(existing) ? join(fs.realpathSync(existing), ...rest) : undefined;
    if (real !== undefined && isWithin(this.#root, real)) return real;
    throw badPath(clean, "goes through a link that does not lead to a place in the workspace");
  }

  /**
   * Sandboxed code may swap a folder for a link after the path was checked. So on Linux each folder is opened
   * from the one before, following no link, and `use` is given the open folder.
   */
  #inFolder<T>(real: string, make: boolean, use: (folder: string) => T): T {
    if (process.platform !== "linux") {
      if (make) fs.mkdirSync(real, { recursive: true });
      return use(real);
    }
    let open = fs.openSync(this.#root, O_RDONLY | O_DIRECTORY);
    try {
      for (const name of relative(this.#root, real).split(sep).filter(Boolean)) {
        const next = `/proc/self/fd/${open}/${name}`;
        if (make && !fs.lstatSync(next, { throwIfNoEntry: false })) fs.mkdirSync(next);
        const outer = open;
        open = fs.openSync(next, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
        fs.closeSync(outer);
      }
      return use(`/proc/self/fd/${open}`);
    } finally {
      fs.closeSync(open);
    }
  }

  #read(real: string, path: string, ignoreBOM: boolean): string {
    if (real === this.#root) throw badPath(path, "is a folder");
    // Without O_NONBLOCK, a named pipe would hang the process.
    const flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
    const file = this.#inFolder(dirname(real), false, (folder) => fs.openSync(join(folder, basename(real)), flags));
    try {
      const stats = fs.fstatSync(file);
      if (!stats.isFile()) throw badPath(path, stats.isDirectory() ? "is a folder" : "is not a file");
      if (stats.size > largestFile) throw badPath(path, "is over the limit of 10 MB; read it with code");
      return new TextDecoder("utf-8", { fatal: true, ignoreBOM }).decode(fs.readFileSync(file));
    } finally {
      fs.closeSync(file);
    }
  }

  /** By renaming, so that a kill leaves no half file, and a hard link's other name keeps its content. */
  #replace(real: string, content: string | Uint8Array): void {
    this.#inFolder(dirname(real), true, (folder) => {
      const [file, temporary] = [join(folder, basename(real)), join(folder, `.${newId()}.tmp`)];
      const before = fs.lstatSync(file, { throwIfNoEntry: false });
      try {
        fs.writeFileSync(temporary, content, { flag: "wx", mode: before?.isFile() ? before.mode & 0o777 : undefined });
        fs.renameSync(temporary, file);
      } finally {
        fs.rmSync(temporary, { force: true });
      }
    });
  }
}

export function isWithin(folder: string, path: string): boolean {
  return join(path, sep).startsWith(join(folder, sep));
}

function badPath(path: string, problem: string): TroupeError {
  return new TroupeError("BAD_PATH", `The path ${JSON.stringify(path.slice(0, 200))} ${problem}.`);
}
