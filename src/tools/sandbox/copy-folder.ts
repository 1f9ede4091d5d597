import fs from "node:fs";
import { chmod, copyFile, mkdir, open, readdir, readlink, symlink, utimes } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { messageOf, TroupeError } from "../../util/errors.js";
import { shortHash } from "../../util/ids.js";

const { O_RDONLY, O_NOFOLLOW = 0, O_NONBLOCK = 0, COPYFILE_FICLONE } = fs.constants;

type WorkspacePaths = readonly [string, ...string[]];

/** The temporary folder in which a backend keeps a copy of the workspace. */
export class CopyFolder {
  readonly path: string;
  /** The place in it for the copy's files. */
  readonly files: string;
  /** The workspace's real path, then any other path by which code may refer to it. */
  readonly workspacePaths: WorkspacePaths;

  private constructor(workspacePaths: WorkspacePaths) {
    const prefix = `troupe-copy-${shortHash(workspacePaths[0])}-`;
    removeAbandoned(prefix);
    this.workspacePaths = workspacePaths;
    this.path = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), `${prefix}${process.pid}-`)));
    this.files = join(this.path, "copy", basename(workspacePaths[0]));
  }

  /** Creates a folder and passes it to `fill`. If that fails, the folder is removed. */
  static async create<T>(
    workspacePaths: WorkspacePaths,
    signal: AbortSignal,
    fill: (folder: CopyFolder) => Promise<T>,
  ): Promise<T> {
    let folder: CopyFolder | undefined;
    try {
      folder = new CopyFolder(workspacePaths);
      return await fill(folder);
    } catch (cause) {
      folder?.remove();
      signal.throwIfAborted();
      const what = `To rebuild a Python session, the workspace is copied to ${tmpdir()}. That failed (${messageOf(cause)}).`;
      throw new TroupeError("STORAGE_FAILED", `${what} Make room there, or set TMPDIR, and resume.`, { cause });
    }
  }

  /** Copies the workspace to `files`. `mapLink` may change the target of each symbolic link. */
  copyFiles(signal: AbortSignal, mapLink = (target: string): string => target): Promise<void> {
    return this.#copy(this.workspacePaths[0], "", signal, mapLink);
  }

  /** Call it once the program has ended. */
  remove(): void {
    removeFolder(this.path);
  }

  /** Not `fs.cp`: running code could replace a file with a link meanwhile, so each is opened with O_NOFOLLOW first. */
  async #copy(from: string, path: string, signal: AbortSignal, mapLink: (target: string) => string): Promise<void> {
    signal.throwIfAborted();
    if (join(this.workspacePaths[0], path) === this.path) return;
    const to = join(this.files, path);
    // Skip a file that is gone or unreadable. The cells could not read it in the real workspace either.
    const handle = await open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).catch((error: NodeJS.ErrnoException) =>
      ["ENOENT", "EACCES", "ELOOP"].includes(error.code ?? "") ? undefined : Promise.reject(error),
    );
    if (!handle) return;
    try {
      const source = process.platform === "linux" ? `/proc/self/fd/${handle.fd}` : from;
      const stats = await handle.stat();
      if (stats.isFile()) await copyFile(source, to, COPYFILE_FICLONE);
      else if (stats.isDirectory()) {
        await mkdir(to, { recursive: true });
        for (const entry of await readdir(source, { withFileTypes: true })) {
          const inner = join(source, entry.name);
          if (entry.isSymbolicLink()) await symlink(mapLink(await readlink(inner)), join(to, entry.name));
          else if (entry.isFile() || entry.isDirectory())
            await this.#copy(inner, join(path, entry.name), signal, mapLink);
        }
        await chmod(to, stats.mode);
      } else return;
      await utimes(to, stats.atimeMs / 1000, stats.mtimeMs / 1000);
    } finally {
      await handle.close();
    }
  }
}

/** Removes copies of this workspace that were left by a killed process. */
function removeAbandoned(prefix: string): void {
  for (const name of fs.readdirSync(tmpdir()).filter((each) => each.startsWith(prefix))) {
    try {
      process.kill(Number.parseInt(name.slice(prefix.length), 10), 0);
    } catch (error) {
      const folder = join(tmpdir(), name);
      const stats = fs.lstatSync(folder, { throwIfNoEntry: false });
      const isOurs = stats?.isDirectory() && stats.uid === (process.getuid?.() ?? stats.uid);
      if ((error as NodeJS.ErrnoException).code === "ESRCH" && isOurs) removeFolder(folder);
    }
  }
}

/** `rmSync` alone fails at a read-only folder. */
function removeFolder(top: string): void {
  const folders = [top];
  for (const folder of folders) {
    fs.chmodSync(folder, 0o700);
    for (const entry of fs.readdirSync(folder, { withFileTypes: true }))
      if (entry.isDirectory()) folders.push(join(folder, entry.name));
  }
  fs.rmSync(top, { recursive: true, force: true });
}
