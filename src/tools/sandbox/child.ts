import { type ChildProcessWithoutNullStreams, spawn, spawnSync } from "node:child_process";
import { constants } from "node:os";
import type { Limit } from "./program.js";

const maxOutputChars = 32 * 1024 * 1024;
/** How long the pipes may stay open after the program has exited, in milliseconds. */
const drainTimeout = 1000;

interface ChildOptions {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  /** How many file descriptors are pipes. By default 3: standard input, output and error. */
  readonly pipes?: number;
  /** Set if the command kills the program's descendants itself. Otherwise its process group is killed when it exits. */
  readonly killsDescendants?: boolean;
}

/** A running program and its process group. It is killed if it writes too much output. */
export class Child {
  readonly process: ChildProcessWithoutNullStreams;
  /** Its exit code, once it and its descendants are gone. */
  readonly ended: Promise<number>;
  stoppedBy: Limit | undefined;
  /** The number of characters counted against the limit on output. */
  written = 0;
  #hasExited = false;
  /** Set while a kill has to look for descendants that have left the process group. */
  #mayHaveOtherGroups: boolean;

  constructor([program = "", ...args]: readonly string[], { cwd, env, pipes = 3, killsDescendants }: ChildOptions) {
    // In its own session it has no controlling terminal, and one signal kills its whole process group.
    const detached = process.platform !== "win32";
    const stdio = Array<"pipe">(pipes).fill("pipe");
    const child = spawn(program, args, { cwd, env, detached, stdio, windowsHide: true });
    this.process = child;
    this.#mayHaveOtherGroups = detached && !killsDescendants;
    // A program may exit without reading its input.
    child.stdin.on("error", () => {});
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", ({ length }: string) => {
        this.written += length;
        if (this.written > maxOutputChars) this.kill("output");
      });
    }
    let timer: NodeJS.Timeout | undefined;
    this.ended = new Promise((resolve) => {
      child.once("error", (error) => child.stderr.emit("data", error.message));
      child.once("exit", () => {
        // Its children have a new parent now, so they can no longer be traced.
        this.#mayHaveOtherGroups = false;
        // With `killsDescendants`, the rest of the group belongs to the backend and may still be forwarding output.
        if (!killsDescendants) this.kill();
        this.#hasExited = true;
        // A descendant that has left the group could hold the pipes open forever.
        const closePipes = (): unknown => child.stdio.map((stream) => stream?.destroy());
        timer = setTimeout(() => setImmediate(closePipes), killsDescendants ? 10 * drainTimeout : drainTimeout);
      });
      child.once("close", (code, signal) => {
        clearTimeout(timer);
        resolve(signal ? 128 + constants.signals[signal] : code === null || code < 0 ? 127 : code);
      });
    });
  }

  kill(limit?: Limit): void {
    if (this.#hasExited || this.process.pid === undefined) return;
    this.stoppedBy ??= limit;
    const { pid } = this.process;
    const groups = this.#mayHaveOtherGroups ? findDescendantGroups(pid) : [];
    this.#mayHaveOtherGroups = false;
    for (const group of new Set([pid, ...groups])) {
      try {
        process.kill(process.platform === "win32" ? group : -group, "SIGKILL");
      } catch {
        // It has just ended by itself.
      }
    }
  }
}

/** The process groups of a process's descendants. None if the machine has no ps. */
function findDescendantGroups(pid: number): number[] {
  const { stdout } = spawnSync("/bin/ps", ["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="], { env: {} });
  const rows = [...String(stdout).matchAll(/^ *(\d+) +(\d+) +(\d+)$/gm)].map((row) => row.slice(1).map(Number));
  const groups = new Map([[pid, pid]]);
  for (const parent of groups.keys())
    for (const [child = 0, ppid, group = 0] of rows) if (ppid === parent && group > 1) groups.set(child, group);
  return [...groups.values()];
}
