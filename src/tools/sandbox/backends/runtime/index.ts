import { spawn } from "node:child_process";
import { lstatSync, mkdtempSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../../../../util/errors.js";
import type { Launcher, SandboxBackend, StartOptions } from "../../backend.js";
import type { Child } from "../../child.js";
import { bash } from "../../interpreters.js";
import { copyToOwnPath } from "../host.js";
import { maxFileBytes, withEnv } from "../posix.js";
import { openLinux } from "./linux.js";
import { openMacOS } from "./macos.js";
import type { Platform } from "./platform.js";
import { proveConfinement } from "./proof.js";

// A lower limit that the user's own shell has set stays in force.
const withLimits = [bash, "--norc", "-c", `ulimit -c 0 -f ${maxFileBytes / 1024} 2>/dev/null; exec "$@"`, "bash"];

/** Shared by all runs of the process. A proof that failed is tried again by the next run. */
let proof: Promise<void> | undefined;

/**
 * Seatbelt on macOS and bubblewrap on Linux, set up by @anthropic-ai/sandbox-runtime.
 *
 * It calls the library's function for each platform, and not its `SandboxManager`. That has one network config and one
 * proxy for the whole process, handles SIGINT and SIGTERM, and lets every program write to /tmp/claude.
 */
export const runtimeBackend: SandboxBackend = {
  name: "sandbox-runtime",
  guarantees: {
    fileConfinement: true,
    networkIsolation: true,
    memoryLimit: false,
    processLimit: false,
    processCleanup: process.platform === "linux",
  },
  async open(workspace) {
    if (process.platform === "win32") return { unavailable: "Windows has one only inside WSL 2" };
    try {
      const platform = process.platform === "darwin" ? openMacOS() : openLinux(workspace);
      proof ??= proveConfinement((options) => start(platform, options));
      await proof;
      return createLauncher(platform, workspace);
    } catch (error) {
      proof = undefined;
      return { unavailable: messageOf(error) };
    }
  },
};

function createLauncher(platform: Platform, workspace: string): Launcher {
  return {
    workspacePath: workspace,
    sharesLoopback: platform.sharesLoopback,
    start: (options) => start(platform, options),
    // A running program's rules cannot change, so it gets the real workspace from the start.
    copyWorkspace: (folder, signal) =>
      copyToOwnPath(folder, signal, (options) => start(platform, options, [dirname(folder.files), workspace])),
  };
}

function start(platform: Platform, options: StartOptions, writable = [options.workspace]): Child {
  const { command, workspace, readable, binFolders, env, programEnv, allowNetwork, allowLoopback } = options;
  // Skip links, since code could have pointed one at any folder of the host.
  const readOnly = options.readOnly
    .map((name) => join(workspace, name))
    .filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isDirectory());
  // Not in the user's TMPDIR: on macOS that is so long that the path of a socket in it would pass the limit of 104 bytes.
  const scratch = realpathSync(mkdtempSync("/tmp/troupe-scratch-"));
  let child: Child | undefined;
  try {
    child = platform.start(
      [...withLimits, ...withEnv(command, programEnv)],
      { writable: [...writable, scratch], readOnly, readable, allowNetwork, allowLoopback },
      { cwd: join(workspace, options.cwd), scratch, binFolders, env: { HOME: scratch, TMPDIR: scratch, ...env } },
    );
    return child;
  } finally {
    cleanUpAfter(child, scratch);
  }
}

/**
 * Removes the scratch folder when the program ends. A process of its own does that, so that it also happens if Troupe is
 * killed. Its input then ends with no line, and it first kills the program's process group.
 */
function cleanUpAfter(child: Child | undefined, scratch: string): void {
  const script = 'read -r line || kill -s KILL -- "-$2"; rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }';
  const cleaner = spawn("/bin/sh", ["-c", script, "sh", scratch, String(child?.process.pid)], {
    cwd: "/",
    env: { PATH: "/usr/bin:/bin" },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  // If it fails, only a temporary folder is left behind.
  for (const source of [cleaner, cleaner.stdin]) source.on("error", () => {});
  void Promise.resolve(child?.ended).then(() => cleaner.stdin.end("\n"));
}
