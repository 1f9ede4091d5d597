import fs from "node:fs";
import { chmod, copyFile, mkdir, open, readdir, readlink, symlink, utimes } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { messageOf, TroupeError } from "../../util/errors.js";
import { shortHash } from "../../util/ids.js";
import { sandboxHome } from "../file-name.js";
import type { Bubblewrap, Walls } from "./bubblewrap.js";

const { O_RDONLY, O_NOFOLLOW = 0, O_NONBLOCK = 0, COPYFILE_FICLONE } = fs.constants;
/** Where the sandbox has the real workspace until the switch. No program can open it. */
const closedFolder = ".closed";
/** Where the copy is after the switch. */
const oldFolder = ".copy";

/**
 * A temporary copy of the workspace, which a program works in until `switchToReal`. After that, the same paths lead to
 * the real workspace. Where bubblewrap can mount an overlay, the copy is one, and no file is copied until it is written.
 */
export class WorkspaceCopy {
  /** Set in the sandbox. */
  mounts: Walls["mounts"];
  /** Where its files are on this machine. Of an overlay, only those that were written. */
  readonly folder: string;
  readonly #temporary: string;
  /** The workspace's real path, and then any other by which code may know it. */
  readonly #paths: readonly [string, ...string[]];

  private constructor(paths: readonly [string, ...string[]]) {
    const prefix = `troupe-copy-${shortHash(paths[0])}-`;
    removeAbandoned(prefix);
    this.#paths = paths;
    this.#temporary = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), `${prefix}${process.pid}-`)));
    this.folder = join(this.#temporary, "copy", basename(paths[0]));
  }

  static async make(
    paths: readonly [string, ...string[]],
    bubblewrap: Bubblewrap | undefined,
    signal: AbortSignal,
  ): Promise<WorkspaceCopy> {
    let copy: WorkspaceCopy | undefined;
    try {
      copy = new WorkspaceCopy(paths);
      await (bubblewrap ? copy.#mount(bubblewrap, signal) : copy.#copy(paths[0], copy.folder, "", signal));
      return copy;
    } catch (cause) {
      copy?.remove();
      signal.throwIfAborted();
      const what = `To rebuild a Python session, the workspace is copied to ${tmpdir()}. That failed (${messageOf(cause)}).`;
      throw new TroupeError("STORAGE_FAILED", `${what} Make room there, or set TMPDIR, and resume.`, { cause });
    }
  }

  /** A text with the copy's path in place of the workspace's. In the sandbox, they are the same. */
  pathsToCopy(text: string): string {
    if (this.mounts) return text;
    const paths = this.#paths.map((path) => path.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    return text.replace(new RegExp(`(?<![\\w.-])(${paths.join("|")})(?![\\w.-])`, "g"), () => this.folder);
  }

  pathsToReal(text: string): string {
    return text.replaceAll(this.folder, () => this.#paths[0]);
  }

  /** Gives the path at which the program finds the copy from now on. */
  switchToReal(): string {
    if (!this.mounts) {
      const old = join(this.#temporary, oldFolder);
      fs.renameSync(this.folder, old);
      fs.symlinkSync(this.#paths[0], this.folder, "junction");
      return old;
    }
    // The sandbox's root is a folder of ours, and a mount moves with the folder that it is on.
    const root = join(this.#temporary, "root");
    fs.renameSync(join(root, sandboxHome), join(root, oldFolder));
    fs.chmodSync(join(root, closedFolder), 0o700);
    fs.renameSync(join(root, closedFolder, sandboxHome), join(root, sandboxHome));
    return `/${oldFolder}`;
  }

  /** Call it once the program has ended. */
  remove(): void {
    removeFolder(this.#temporary);
  }

  async #mount(bubblewrap: Bubblewrap, signal: AbortSignal): Promise<void> {
    const [real] = this.#paths;
    const [root, work] = [join(this.#temporary, "root"), join(this.#temporary, "work")];
    for (const folder of [this.folder, work, join(root, closedFolder, sandboxHome)])
      fs.mkdirSync(folder, { recursive: true });
    fs.chmodSync(join(root, closedFolder), 0);
    const overlay = ["--overlay-src", real, "--overlay", this.folder, work, sandboxHome];
    const isOverlay = await bubblewrap.canMount(real, overlay);
    this.mounts = {
      root: ["--bind", root, "/"],
      workspace: [
        ...["--bind", real, `/${closedFolder}${sandboxHome}`],
        ...(isOverlay ? overlay : ["--bind", this.folder, sandboxHome]),
      ],
    };
    if (!isOverlay) await this.#copy(real, this.folder, "", signal);
  }

  /** Not `fs.cp`: running code could swap a file for a link meanwhile, so each is opened first, following no link. */
  async #copy(from: string, to: string, path: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (join(this.#paths[0], path) === this.#temporary) return;
    // What has gone, or may not be read, is no more use to the cells in the real workspace.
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
          const [inner, target] = [join(source, entry.name), join(to, entry.name)];
          if (entry.isSymbolicLink()) await symlink(this.pathsToCopy(await readlink(inner)), target);
          else if (entry.isFile() || entry.isDirectory())
            await this.#copy(inner, target, join(path, entry.name), signal);
        }
        await chmod(to, stats.mode);
      } else return;
      await utimes(to, stats.atimeMs / 1000, stats.mtimeMs / 1000);
    } finally {
      await handle.close();
    }
  }
}

/** The copies of this workspace that a killed process has left. */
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
