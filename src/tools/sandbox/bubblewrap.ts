import { execFile } from "node:child_process";
import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { posix } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../util/errors.js";
import { sandboxHome } from "../file-name.js";
import { isWithin } from "../workspace.js";
import { findProgram } from "./host.js";

/** What a sandboxed program may have. */
export interface Walls {
  readonly workspace: string;
  /** Options that mount something else as the workspace. `root` comes before any other mount. */
  readonly mounts?: { readonly root: readonly string[]; readonly workspace: readonly string[] };
  /** Folders at the top of the workspace that are read-only. */
  readonly frozen?: readonly string[];
  /** Relative to the workspace. */
  readonly cwd: string;
  readonly readable: readonly string[];
  readonly allowNetwork: boolean;
  /** In bytes. */
  readonly memory: number;
}

// Not /usr/src, where containers keep the application and its keys.
const system = "bin sbin lib lib32 lib64 libexec share include local".split(" ").map((name) => `/usr/${name}`);
const settings = /^(ld\.so\..*|alternatives|localtime|fonts|os-release|mime\.types|matplotlibrc|python3.*|java-.*)$/;
const forNetwork = "resolv.conf hosts nsswitch.conf ssl/certs ssl/cert.pem pki/tls/certs pki/ca-trust ca-certificates";
// These lie among the system's programs, and may hold a registry's credentials.
const installerSettings = ["/usr/local/etc/npmrc", "/usr/local/etc/pip.conf", "/usr/local/pip.conf"];
const largestFile = 1024 ** 3;
const scratchSpace = 512 * 1024 ** 2;

/** Builds the command that runs a program inside bubblewrap. */
export class Bubblewrap {
  readonly #path: string;
  /** Its --help, since older versions lack some options. */
  readonly #help: string;

  private constructor(path: string, help: string) {
    this.#path = path;
    this.#help = help;
  }

  /** A bubblewrap that has been seen to work, or why there is none. */
  static async find(workspace: string): Promise<Bubblewrap | string> {
    if (process.platform !== "linux") return "it needs Linux";
    const path = findProgram("bwrap", workspace);
    if (!path) return "bubblewrap is not installed";
    try {
      const found = new Bubblewrap(path, (await run([path, "--help"])).stdout);
      await found.#try(workspace);
      return found;
    } catch (error) {
      return `bubblewrap does not work here: ${(error as { stderr?: string }).stderr?.trim() || messageOf(error).slice(0, 100)}`;
    }
  }

  /** Whether these options can mount the workspace. An overlay needs a recent bubblewrap, kernel and file system. */
  canMount(workspace: string, options: readonly string[]): Promise<boolean> {
    return this.#try(workspace, { root: [], workspace: options }).then(
      () => true,
      () => false,
    );
  }

  #try(workspace: string, mounts?: Walls["mounts"]): Promise<unknown> {
    return run(
      this.commandFor(["true"], { workspace, mounts, cwd: "", readable: [], allowNetwork: false, memory: 1024 ** 3 }),
    );
  }

  /** `extra` are further options for bubblewrap. The program gets the environment that this command is started with. */
  commandFor(program: readonly string[], walls: Walls, extra: string[] = []): string[] {
    const { workspace, mounts, frozen = [], cwd, readable, allowNetwork, memory } = walls;
    const ifKnown = (...option: string[]): string[] => (this.#help.includes(`${option[0]} `) ? option : []);
    const show = (path: string): string[] => ["--ro-bind-try", path, path];
    const scratch = (path: string): string[] => [...ifKnown("--size", String(scratchSpace)), "--tmpfs", path];
    const top = ["/bin", "/sbin", "/lib", "/lib32", "/lib64"];
    const isShown = (path: string): boolean => [...system, ...top].some((folder) => isWithin(folder, path));
    const hidden = [process.cwd(), homedir()].filter((path) => isShown(path) && path.split("/").length > 3);
    // So that a program can look up localhost and its own user, and learns nothing of this machine.
    const [uid, gid] = [process.getuid?.(), process.getgid?.()];
    const madeUp = [
      ["passwd", `sandbox:x:${uid}:${gid}::/tmp:/bin/sh`],
      ["group", `sandbox:x:${gid}:`],
      ...(allowNetwork ? [] : [["hosts", "127.0.0.1 localhost sandbox"]]),
    ];
    const prelude = [
      ...madeUp.map(([name, line]) => `echo '${line}' > /tmp/.${name}`),
      // A lower limit that the user's own shell has set stays in force.
      `{ ulimit -c 0; ulimit -d ${memory / 1024}; ulimit -f ${largestFile / 512}; } 2>/dev/null`,
    ];
    return [
      this.#path,
      ..."--unshare-all --unshare-user --die-with-parent --cap-drop ALL --hostname sandbox".split(" "),
      ...ifKnown("--disable-userns"),
      ...extra,
      ...(mounts?.root ?? []),
      ...system.flatMap(show),
      ...installerSettings
        .filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isFile())
        .flatMap((path) => ["--ro-bind", "/dev/null", path]),
      ...top.flatMap((path) =>
        lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
          ? ["--symlink", readlinkSync(path), path]
          : show(path),
      ),
      ...readdirSync("/etc").flatMap((name) => (settings.test(name) ? show(`/etc/${name}`) : [])),
      ...(allowNetwork ? ["--share-net", ...forNetwork.split(" ").flatMap((name) => show(`/etc/${name}`))] : []),
      ...["--proc", "/proc", "--dev", "/dev", ...scratch("/dev/shm"), ...scratch("/tmp")],
      ...hidden.flatMap(scratch),
      ...[...new Set(readable)]
        .filter((path) => !isShown(path) || hidden.some((folder) => isWithin(folder, path)))
        .flatMap(show),
      ...(mounts?.workspace ?? ["--bind", workspace, sandboxHome]),
      ...["--chdir", posix.join(sandboxHome, cwd)],
      // Never through a link, which code could have made to any folder of this machine.
      ...frozen
        .filter((name) => lstatSync(posix.join(workspace, name), { throwIfNoEntry: false })?.isDirectory())
        .flatMap((name) => ["--ro-bind", posix.join(workspace, name), posix.join(sandboxHome, name)]),
      ...madeUp.flatMap(([name]) => ["--symlink", `/tmp/.${name}`, `/etc/${name}`]),
      ...["--remount-ro", "/dev", "--remount-ro", "/", "--"],
      ...["/bin/sh", "-c", `${prelude.join("; ")}; exec "$@"`, "sh", ...program],
    ];
  }
}

function run([program = "", ...args]: readonly string[]): Promise<{ stdout: string }> {
  return promisify(execFile)(program, args, { env: {}, timeout: 30_000 });
}
