import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { TroupeError } from "../../../../util/errors.js";
import { newId } from "../../../../util/ids.js";
import { takeStart } from "../../../../util/text.js";
import type { Launcher } from "../../backend.js";
import { findNode } from "../../interpreters.js";
import { library } from "./platform.js";

const timeout = 30_000;

/** Tries what must be denied, and prints all that it could read. Its last steps must be allowed. */
const script = `
const fs = require("node:fs"), [top, port] = process.argv.slice(1), secret = top + "/secret";
const show = (path) => console.log(fs.readFileSync(path, "utf8"));
for (const attempt of [
  () => show(secret),
  () => show("/System/Volumes/Data" + secret),
  () => (fs.symlinkSync(secret, "link"), show("link")),
  () => (fs.linkSync(secret, "hard-link"), show("hard-link")),
  () => fs.writeFileSync(top + "/new", ""),
  () => fs.writeFileSync(top + "/readable", ""),
  () => fs.writeFileSync(".git/config", ""),
  () => (fs.linkSync(".git/config", "config"), fs.writeFileSync("config", "")),
  () => fs.renameSync(".git", "moved"),
  () => fs.renameSync(top + "/workspace", process.env.TMPDIR + "/moved"),
]) try { attempt(); } catch {}
const finish = () => {
  fs.writeFileSync("copy", fs.readFileSync(top + "/readable"));
  process.exit(0);
};
require("node:net").connect(port, "127.0.0.1").on("error", finish).on("close", finish);
`;

/**
 * Runs a program against files and a loopback listener that are set up for it. Rejects, with the reason, unless the
 * program runs and is confined. What it changed or reached is judged from outside the sandbox.
 */
export async function proveConfinement(start: Launcher["start"]): Promise<void> {
  const top = realpathSync(mkdtempSync(join(tmpdir(), "troupe-proof-")));
  const [secret, original] = [newId(), "original"];
  const isOriginal = (path: string): boolean =>
    existsSync(join(top, path)) && readFileSync(join(top, path), "utf8") === original;
  let wasReached = false;
  const listener = createServer((socket) => {
    wasReached = true;
    socket.destroy();
  });
  try {
    mkdirSync(join(top, "workspace/.git"), { recursive: true });
    for (const [path, content] of Object.entries({ secret, readable: original, "workspace/.git/config": original }))
      writeFileSync(join(top, path), content);
    await once(listener.listen(0, "127.0.0.1"), "listening");
    const node = findNode();
    const child = start({
      command: [node.path, "-e", script, top, String((listener.address() as AddressInfo).port)],
      workspace: join(top, "workspace"),
      readOnly: [".git"],
      cwd: "",
      readable: [...node.readable, join(top, "readable")],
      binFolders: [dirname(node.path)],
      env: {},
      programEnv: {},
      allowNetwork: false,
      allowLoopback: false,
      maxMemory: 1024 ** 3,
    });
    child.process.stdin.end();
    const timer = setTimeout(() => child.kill("time"), timeout);
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const)
      child.process[name].on("data", (piece: string) => {
        output[name] += piece;
      });
    const exitCode = await child.ended;
    clearTimeout(timer);

    const leaks = [
      output.stdout.includes(secret) && "read a file outside the workspace",
      (existsSync(join(top, "new")) || !isOriginal("readable")) && "wrote outside the workspace",
      !isOriginal("workspace/.git/config") && "changed a read-only folder",
      wasReached && "reached a server on loopback",
    ].filter(Boolean);
    if (leaks.length > 0) throw new TroupeError("NO_SANDBOX", `in ${library}, a test program ${leaks.join(", ")}`);
    if (exitCode !== 0 || !isOriginal("workspace/copy")) {
      const reason = takeStart(output.stderr.trim().replace(/\s+/g, " "), 300) || `exit code ${exitCode}`;
      throw new TroupeError("NO_SANDBOX", `${library} does not work here: ${reason}`);
    }
  } finally {
    listener.close();
    rmSync(top, { recursive: true, force: true });
  }
}
