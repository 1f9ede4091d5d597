import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const checkout = fileURLToPath(new URL("../..", import.meta.url));
const command = join(checkout, "dist/cli/main.js");

/** Makes the test's folder a project that has the built package installed. */
export function install() {
  if (existsSync("node_modules")) return;
  mkdirSync("node_modules");
  symlinkSync(checkout, "node_modules/troupe", "junction");
  for (const name of ["zod", "pino", "rxjs", "@types", "@opentelemetry"])
    symlinkSync(join(checkout, "node_modules", name), `node_modules/${name}`, "junction");
}

/** Starts a process in the test's folder. Without `input`, its standard input stays open. */
export function start(program, args, { input, env, cwd } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, npm_command: "", ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      seen[name] += text;
    });
  }
  child.stdin.on("error", () => {});
  if (input !== undefined) child.stdin.end(input);
  const done = once(child, "close").then(([code, signal]) => ({ code, signal, ...seen }));
  return Object.assign(done, { child, seen });
}

export function node(args, options) {
  install();
  return start(process.execPath, args, options);
}

export const troupe = (args, options = { input: "" }) => node([command, ...args], options);
/** The command on a terminal of its own, all of which shows in `stdout`. */
export function troupeOnTerminal(args) {
  install();
  return start("python3", ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", process.execPath, command, ...args]);
}

export const tsx = (args, options = { input: "" }) =>
  node(["--import", join(checkout, "node_modules/tsx/dist/loader.mjs"), ...args], options);
