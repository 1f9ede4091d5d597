import { execFile } from "node:child_process";
import { chmodSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../../util/errors.js";
import { takeStart } from "../../../util/text.js";
import { sandboxHome } from "../../file-name.js";
import type { Launcher, SandboxBackend, StartOptions, WorkspaceCopy } from "../backend.js";
import { Child } from "../child.js";
import type { CopyFolder } from "../copy-folder.js";
import { findProgram } from "../interpreters.js";
import { type Binary, buildCommand, type Mounts } from "./bubblewrap-command.js";
import { enforceLimits, infoDescriptor } from "./bubblewrap-limits.js";
import { certificateEnv, withEnv, withPipes } from "./posix.js";

/** The reason to give where there is no bwrap on PATH. */
export const notInstalled = "bubblewrap is not installed; on Debian and Ubuntu, run: apt install bubblewrap";
const appArmorRemedy =
  "on Ubuntu, AppArmor causes this until its profile bwrap-userns-restrict is loaded, as docs/sandbox.md shows";
/** Holds the real workspace while a program works in a copy. Its mode is 0, so no program can open it. */
const closedFolder = ".closed";
/** Where the copy is after `switchToReal`. */
const movedCopy = ".copy";

/** Linux namespaces, set up by bubblewrap. */
export const bubblewrapBackend: SandboxBackend = {
  name: "bubblewrap",
  guarantees: {
    fileConfinement: true,
    networkIsolation: true,
    memoryLimit: true,
    processLimit: true,
    processCleanup: true,
  },
  async open(workspace) {
    if (process.platform !== "linux") return { unavailable: "bubblewrap needs Linux" };
    const path = findProgram("bwrap", workspace);
    if (!path) return { unavailable: notInstalled };
    try {
      const binary = { path, help: (await run([path, "--help"])).stdout };
      await probe(binary, workspace);
      return new BubblewrapLauncher(binary);
    } catch (error) {
      const reason = (error as { stderr?: string }).stderr?.trim() || takeStart(messageOf(error), 100);
      const remedy = /RTM_NEWADDR|setting up uid map/.test(reason) ? `; ${appArmorRemedy}` : "";
      return { unavailable: `bubblewrap does not work here: ${reason}${remedy}` };
    }
  },
};

class BubblewrapLauncher implements Launcher {
  readonly workspacePath = sandboxHome;
  readonly #binary: Binary;

  constructor(binary: Binary) {
    this.#binary = binary;
  }

  start(options: StartOptions, mounts?: Mounts): Child {
    const command = buildCommand(this.#binary, withEnv(options.command, options.programEnv), {
      ...options,
      mounts,
      extraArgs: ["--info-fd", String(infoDescriptor)],
    });
    const child = new Child(withPipes(command), {
      cwd: "/",
      env: {
        PATH: [...options.binFolders, "/usr/local/bin", "/usr/bin", "/bin"].join(":"),
        HOME: "/tmp",
        ...(options.allowNetwork && certificateEnv()),
        ...options.env,
      },
      pipes: infoDescriptor + 1,
      killsDescendants: true,
    });
    enforceLimits(child, options.maxMemory);
    return child;
  }

  /** The copy is mounted at the workspace's usual path. If it can be an overlay, a file is copied only when written. */
  async copyWorkspace(folder: CopyFolder, signal: AbortSignal): Promise<WorkspaceCopy> {
    const [workspace] = folder.workspacePaths;
    const [root, work] = [join(folder.path, "root"), join(folder.path, "work")];
    for (const path of [folder.files, work, join(root, closedFolder, sandboxHome)])
      mkdirSync(path, { recursive: true });
    chmodSync(join(root, closedFolder), 0);
    const overlay = ["--overlay-src", workspace, "--overlay", folder.files, work, sandboxHome];
    // An overlay needs a recent bubblewrap, kernel and file system.
    const canOverlay = await probe(this.#binary, workspace, { root: [], workspace: overlay }).then(
      () => true,
      () => false,
    );
    if (!canOverlay) await folder.copyFiles(signal);
    const mounts = {
      root: ["--bind", root, "/"],
      workspace: [
        ...["--bind", workspace, `/${closedFolder}${sandboxHome}`],
        ...(canOverlay ? overlay : ["--bind", folder.files, sandboxHome]),
      ],
    };
    return {
      folder,
      start: (options) => this.start(options, mounts),
      pathsToCopy: (text) => text,
      pathsToReal: (text) => text,
      switchToReal() {
        // The sandbox's root is a folder on the host, and renaming a mount point there moves its mount too.
        renameSync(join(root, sandboxHome), join(root, movedCopy));
        chmodSync(join(root, closedFolder), 0o700);
        renameSync(join(root, closedFolder, sandboxHome), join(root, sandboxHome));
        return `/${movedCopy}`;
      },
    };
  }
}

/** Runs `true` in a sandbox, and rejects if that fails. */
function probe(binary: Binary, workspace: string, mounts?: Mounts): Promise<unknown> {
  const options = { workspace, mounts, cwd: "", readOnly: [], readable: [], allowNetwork: false, maxMemory: 1024 ** 3 };
  return run(buildCommand(binary, ["true"], options));
}

function run([program = "", ...args]: readonly string[]): Promise<{ stdout: string }> {
  return promisify(execFile)(program, args, { env: {}, timeout: 30_000 });
}
