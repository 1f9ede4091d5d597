import fs from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { messageOf, TroupeError } from "../util/errors.js";
import { newId } from "../util/ids.js";
import { takeStart } from "../util/text.js";
import { cleanPath, findEscapeProblem, maxPathLength } from "./file-name.js";

const { O_RDONLY, O_WRONLY, O_CREAT, O_EXCL, O_DIRECTORY, O_NOFOLLOW = 0, O_NONBLOCK = 0 } = fs.constants;
/** On macOS this is O_NOFOLLOW_ANY, which refuses a link in any part of the path. Node does not name it. */
const noLinks = process.platform === "darwin" ? 0x2000_0000 : O_NOFOLLOW;
const reasons: Record<string, string> = {
  ENOENT: "does not exist",
  ENOTDIR: "has a file where a folder should be",
  EISDIR: "is a folder",
  ELOOP: "is a link that leads nowhere",
  EACCES: "may not be opened",
  ENAMETOOLONG: "is too long",
};

/** File access that is confined to one folder: no path and no link can lead out of it. */
export class Confinement {
  readonly root: string;

  constructor(root: string) {
    this.root = fs.realpathSync(root);
  }

  /** Calls `use` with the resolved path and the cleaned relative path. */
  withRealPath<T>(written: string, use: (real: string, clean: string) => T): T {
    return this.withCleanPath(written, (clean) => use(this.realPath(clean), clean));
  }

  /** Validates and cleans a path, then calls `use`. Its errors are reworded, so that they contain no host path. */
  withCleanPath<T>(written: string, use: (clean: string) => T): T {
    if (typeof written !== "string") throw new TroupeError("INVALID_ARGUMENT", "A path must be text.");
    const clean = cleanPath(written);
    const problem = findEscapeProblem(clean);
    if (problem) throw badPath(written, problem);
    try {
      return use(clean);
    } catch (cause) {
      if (cause instanceof TroupeError) throw cause;
      const reason = reasons[(cause as NodeJS.ErrnoException).code ?? ""];
      if (reason) throw badPath(written, reason);
      const what = `Cannot use ${JSON.stringify(clean)} in the workspace (${messageOf(cause).split(",")[0]}).`;
      throw new TroupeError("STORAGE_FAILED", `${what} Check the disk and the folder's permissions.`, { cause });
    }
  }

  /** Resolves every link in the part of the path that exists. */
  realPath(clean: string): string {
    let existing = join(this.root, clean);
    const rest: string[] = [];
    for (; !fs.lstatSync(existing, { throwIfNoEntry: false }); existing = dirname(existing))
      rest.unshift(basename(existing));
    const real = fs.existsSync(existing) ? join(fs.realpathSync(existing), ...rest) : undefined;
    if (real !== undefined && isWithin(this.root, real)) return real;
    throw badPath(clean, "goes through a link that does not lead to a place in the workspace");
  }

  /**
   * Sandboxed code may swap a folder for a link after the path was checked. So on Linux each folder is opened
   * from the one before, following no link, and `use` is given the open folder.
   */
  inFolder<T>(real: string, make: boolean, use: (folder: string) => T): T {
    if (process.platform !== "linux") {
      if (make) fs.mkdirSync(real, { recursive: true });
      return use(real);
    }
    let open = fs.openSync(this.root, O_RDONLY | O_DIRECTORY);
    try {
      for (const name of relative(this.root, real).split(sep).filter(Boolean)) {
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

  /** Opens a regular file for reading. The caller closes it. */
  open(real: string, path: string): { file: number; size: number } {
    if (real === this.root) throw badPath(path, "is a folder");
    // Without O_NONBLOCK, a named pipe would hang the process.
    const flags = O_RDONLY | noLinks | O_NONBLOCK;
    const file = this.inFolder(dirname(real), false, (folder) => fs.openSync(join(folder, basename(real)), flags));
    const stats = fs.fstatSync(file);
    if (stats.isFile()) return { file, size: stats.size };
    fs.closeSync(file);
    throw badPath(path, stats.isDirectory() ? "is a folder" : "is not a file");
  }

  read(real: string, path: string, megabytes: number): Buffer {
    const { file, size } = this.open(real, path);
    try {
      if (size > megabytes * 1024 ** 2) throw badPath(path, `is over the limit of ${megabytes} MB; read it with code`);
      return fs.readFileSync(file);
    } finally {
      fs.closeSync(file);
    }
  }

  /** Writes by renaming, so that a kill leaves no partial file, and other hard links keep their content. */
  replace(real: string, content: string | Uint8Array, mode?: number): void {
    this.inFolder(dirname(real), true, (folder) => {
      const [file, temporary] = [join(folder, basename(real)), join(folder, `.${newId()}.tmp`)];
      const before = fs.lstatSync(file, { throwIfNoEntry: false });
      try {
        const kept = before?.isFile() ? before.mode & 0o777 : mode;
        const open = fs.openSync(temporary, O_WRONLY | O_CREAT | O_EXCL | noLinks, kept);
        try {
          fs.writeFileSync(open, content);
          // The umask may have removed some bits.
          if (kept !== undefined) fs.fchmodSync(open, kept);
        } finally {
          fs.closeSync(open);
        }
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

export function badPath(path: string, problem: string): TroupeError {
  // Secrets are redacted later, and only a short part of one may be left by this cut.
  const shown = path.length > maxPathLength ? `${takeStart(path, 12)}…` : path;
  return new TroupeError("BAD_PATH", `The path ${JSON.stringify(shown)} ${problem}.`);
}
