import { readdirSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import type { Writable } from "node:stream";
import type * as Library from "@anthropic-ai/sandbox-runtime/dist/sandbox/linux-sandbox-utils.js";
import { messageOf, TroupeError } from "../../../../util/errors.js";
import { loadOptional } from "../../../../util/optional.js";
import { isWithin } from "../../../confinement.js";
import { Child } from "../../child.js";
import { findProgram } from "../../interpreters.js";
import { notInstalled } from "../bubblewrap.js";
import { listSystemPaths } from "../bubblewrap-command.js";
import { certificateEnv, withPipes } from "../posix.js";
import { library, type Platform } from "./platform.js";

/** The library builds its command line asynchronously, so a shell waits for it on this file descriptor. */
const lineDescriptor = 3;
const runLine = `line=$(/bin/cat <&${lineDescriptor}); exec ${lineDescriptor}<&-; eval "$line"`;

/** Throws if the library cannot work here. */
export function openLinux(workspace: string): Platform {
  const bwrapPath = findProgram("bwrap", workspace);
  if (!bwrapPath) throw new TroupeError("NO_SANDBOX", notInstalled);
  // The library runs the `which` that it finds on PATH, outside the sandbox.
  if ((process.env.PATH ?? "").split(delimiter).some((folder) => isWithin(workspace, resolve(folder))))
    throw new TroupeError("NO_SANDBOX", `${library} is not safe while PATH has a folder of the workspace`);
  const { wrapCommandWithSandboxLinux, cleanupBwrapMountPoints } = loadOptional<typeof Library>(
    `${library}/dist/sandbox/linux-sandbox-utils.js`,
    "The sandbox",
  );

  return {
    sharesLoopback: false,
    start(program, { writable, readOnly, readable, allowNetwork }, { cwd, binFolders, env }) {
      const system = listSystemPaths(allowNetwork);
      const allowed = [...system.readable, "/etc/hosts", "/etc/passwd", "/etc/group", ...readable];
      const wrapped = wrapCommandWithSandboxLinux({
        command: 'exec "$@"',
        binShell: "/bin/sh",
        bwrapPath,
        needsNetworkRestriction: !allowNetwork,
        readConfig: { denyOnly: ["/", ...system.hidden], allowWithinDeny: around(writable, [...new Set(allowed)]) },
        writeConfig: { allowOnly: [...writable], denyWithinAllow: [...readOnly] },
        // The host's socket files are hidden, and Python's multiprocessing needs sockets of its own.
        allowAllUnixSockets: true,
        // Its search is for files to protect in the working folder, which is hidden anyway.
        ripgrepConfig: { command: "/bin/true" },
      });
      const child = new Child(withPipes(["/bin/sh", "-c", runLine, "sh", ...program]), {
        cwd,
        env: {
          PATH: [...binFolders, "/usr/local/bin", "/usr/bin", "/bin"].join(":"),
          ...(allowNetwork && certificateEnv()),
          ...env,
        },
        pipes: lineDescriptor + 1,
        killsDescendants: true,
      });
      const input = (child.process.stdio[lineDescriptor] as Writable).on("error", () => {});
      wrapped.then(
        (line) => {
          input.end(`exec ${withReadOnlyCovers(line)} sh "$@"`);
          return child.ended.then(() => cleanupBwrapMountPoints());
        },
        (error) => {
          child.process.stderr.emit("data", messageOf(error));
          input.end("exit 126");
        },
      );
      return child;
    },
  };
}

/** The library hides a folder under an empty one in memory. A write there would seem to work, and then be lost. */
function withReadOnlyCovers(line: string): string {
  const remounts = [...line.matchAll(/ --tmpfs (\/[\w.+-]+)(?= )/g)].map(([, folder]) => ` --remount-ro ${folder}`);
  const end = line.lastIndexOf(" -- /bin/sh -c ");
  return line.slice(0, end) + remounts.join("") + line.slice(end);
}

/** The library mounts readable folders last. So one that holds a writable folder is replaced by its other entries. */
function around(writable: readonly string[], paths: readonly string[]): string[] {
  return paths.flatMap((path) => {
    if (!writable.some((folder) => isWithin(path, folder))) return path;
    if (writable.includes(path)) return [];
    const entries = readdirSync(path, { withFileTypes: true }).filter((entry) => !entry.isSymbolicLink());
    return around(
      writable,
      entries.map(({ name }) => join(path, name)),
    );
  });
}
