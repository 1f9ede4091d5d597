import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { posix } from "node:path";
import { isWithin } from "../../confinement.js";
import { sandboxHome } from "../../file-name.js";
import type { StartOptions } from "../backend.js";
import { maxFileBytes } from "./posix.js";

/** An installed bubblewrap. */
export interface Binary {
  readonly path: string;
  /** The output of --help, since older versions lack some options. */
  readonly help: string;
}

/** Arguments that replace the default mount of the workspace. `root` comes before any other mount. */
export interface Mounts {
  readonly root: readonly string[];
  readonly workspace: readonly string[];
}

interface CommandOptions extends Omit<StartOptions, "command" | "binFolders" | "env" | "programEnv" | "allowLoopback"> {
  readonly mounts?: Mounts;
  /** More arguments for bubblewrap itself. */
  readonly extraArgs?: readonly string[];
}

// Not /usr/src, where containers keep the application and its keys.
const systemFolders = "bin sbin lib lib32 lib64 libexec share include local".split(" ").map((name) => `/usr/${name}`);
const rootFolders = ["/bin", "/sbin", "/lib", "/lib32", "/lib64"];
const etcFiles = /^(ld\.so\..*|alternatives|localtime|fonts|os-release|mime\.types|matplotlibrc|python3.*|java-.*)$/;
const networkEtcFiles =
  "resolv.conf hosts nsswitch.conf ssl/certs ssl/cert.pem pki/tls/certs pki/ca-trust ca-certificates";
// These files are inside the mounted system folders, and may contain a registry's credentials.
const installerSettings = ["/usr/local/etc/npmrc", "/usr/local/etc/pip.conf", "/usr/local/pip.conf"];
const tmpfsBytes = 512 * 1024 ** 2;

/** The command that runs `program` inside bubblewrap. The program inherits the environment of that command. */
export function buildCommand(binary: Binary, program: readonly string[], options: CommandOptions): string[] {
  const { workspace, mounts, readOnly, cwd, readable, allowNetwork, maxMemory, extraArgs = [] } = options;
  const ifSupported = (...option: string[]): string[] => (binary.help.includes(`${option[0]} `) ? option : []);
  const bindReadOnly = (path: string): string[] => ["--ro-bind-try", path, path];
  const tmpfs = (path: string): string[] => [...ifSupported("--size", String(tmpfsBytes)), "--tmpfs", path];
  const hidden = listHiddenFolders();
  // Fake entries, so that a program can look up localhost and its own user without seeing the host's files.
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  const fakeEtcFiles = [
    ["passwd", `sandbox:x:${uid}:${gid}::/tmp:/bin/sh`],
    ["group", `sandbox:x:${gid}:`],
    ...(allowNetwork ? [] : [["hosts", "127.0.0.1 localhost sandbox"]]),
  ];
  const prelude = [
    ...fakeEtcFiles.map(([name, line]) => `echo '${line}' > /tmp/.${name}`),
    // A lower limit that the user's own shell has set stays in force.
    `{ ulimit -c 0; ulimit -d ${maxMemory / 1024}; ulimit -f ${maxFileBytes / 512}; } 2>/dev/null`,
  ];
  return [
    binary.path,
    ..."--unshare-all --unshare-user --die-with-parent --cap-drop ALL --hostname sandbox".split(" "),
    ...ifSupported("--disable-userns"),
    ...extraArgs,
    ...(mounts?.root ?? []),
    ...systemFolders.flatMap(bindReadOnly),
    ...installerSettings
      .filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isFile())
      .flatMap((path) => ["--ro-bind", "/dev/null", path]),
    ...rootFolders.flatMap((path) =>
      lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
        ? ["--symlink", readlinkSync(path), path]
        : bindReadOnly(path),
    ),
    ...listEtcFiles(allowNetwork).flatMap(bindReadOnly),
    ...(allowNetwork ? ["--share-net"] : []),
    ...["--proc", "/proc", "--dev", "/dev", ...tmpfs("/dev/shm"), ...tmpfs("/tmp")],
    ...hidden.flatMap(tmpfs),
    ...[...new Set(readable)]
      .filter((path) => !isMounted(path) || hidden.some((folder) => isWithin(folder, path)))
      .flatMap(bindReadOnly),
    ...(mounts?.workspace ?? ["--bind", workspace, sandboxHome]),
    ...["--chdir", posix.join(sandboxHome, cwd)],
    // Skip links, since code could have pointed one at any folder of the host.
    ...readOnly
      .filter((name) => lstatSync(posix.join(workspace, name), { throwIfNoEntry: false })?.isDirectory())
      .flatMap((name) => ["--ro-bind", posix.join(workspace, name), posix.join(sandboxHome, name)]),
    ...fakeEtcFiles.flatMap(([name]) => ["--symlink", `/tmp/.${name}`, `/etc/${name}`]),
    ...["--remount-ro", "/dev", "--remount-ro", "/", "--"],
    ...["/bin/sh", "-c", `${prelude.join("; ")}; exec "$@"`, "sh", ...program],
  ];
}

/** The paths of a Linux system that code may read, and those inside them that it may not. */
export function listSystemPaths(allowNetwork: boolean): { readable: string[]; hidden: string[] } {
  return {
    readable: [...systemFolders, ...rootFolders, ...listEtcFiles(allowNetwork)],
    hidden: [...installerSettings, ...listHiddenFolders()],
  };
}

function listEtcFiles(allowNetwork: boolean): string[] {
  const names = readdirSync("/etc").filter((name) => etcFiles.test(name));
  return [...names, ...(allowNetwork ? networkEtcFiles.split(" ") : [])].map((name) => `/etc/${name}`);
}

function listHiddenFolders(): string[] {
  return [process.cwd(), homedir()].filter((path) => isMounted(path) && path.split("/").length > 3);
}

function isMounted(path: string): boolean {
  return [...systemFolders, ...rootFolders].some((folder) => isWithin(folder, path));
}
