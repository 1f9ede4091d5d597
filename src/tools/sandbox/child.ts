import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { constants } from "node:os";
import type { Limit } from "./program.js";

const mostProcesses = 512;
const mostOutput = 32 * 1024 * 1024;
const watchInterval = 200;
const longestLinger = 1000;

/** The descriptor on which bubblewrap is to say which process is the first in the sandbox. */
export const infoDescriptor = 3;

/** A running program with all that it starts, held to its limits. */
export class Child {
  readonly process: ChildProcessWithoutNullStreams;
  /** Its exit code, once it and its descendants are gone. */
  readonly ended: Promise<number>;
  stoppedBy: Limit | undefined;
  /** The bytes that count against the limit on output. */
  written = 0;
  #hasExited = false;

  /** With `memory`, in bytes, it is a sandbox, whose processes are counted and weighed together. */
  constructor([program = "", ...args]: readonly string[], cwd: string, env: NodeJS.ProcessEnv, memory?: number) {
    // A session of its own has no terminal to type into, and is a group that one signal can end.
    const detached = process.platform !== "win32";
    const stdio = Array<"pipe">(memory ? infoDescriptor + 1 : 3).fill("pipe");
    const child = spawn(program, args, { cwd, env, detached, stdio, windowsHide: true });
    this.process = child;
    // A program may exit without reading its input.
    child.stdin.on("error", () => {});
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", ({ length }: string) => {
        this.written += length;
        if (this.written > mostOutput) this.kill("output");
      });
    }
    const timers = memory ? [this.#watch(memory)] : [];
    this.ended = new Promise((resolve) => {
      child.once("error", (error) => child.stderr.emit("data", error.message));
      child.once("exit", () => {
        // A sandbox takes its processes with it, and the rest of its group is still handing on its output.
        if (!memory) this.kill();
        this.#hasExited = true;
        // Outside a sandbox a descendant can leave the group, and hold the pipes open for ever.
        const hangUp = (): unknown => child.stdio.map((stream) => stream?.destroy());
        timers.push(setTimeout(() => setImmediate(hangUp), memory ? 10 * longestLinger : longestLinger));
      });
      child.once("close", (code, signal) => {
        for (const timer of timers) clearTimeout(timer);
        resolve(signal ? 128 + constants.signals[signal] : code === null || code < 0 ? 127 : code);
      });
    });
  }

  kill(limit?: Limit): void {
    if (this.#hasExited || this.process.pid === undefined) return;
    this.stoppedBy ??= limit;
    try {
      process.kill(process.platform === "win32" ? this.process.pid : -this.process.pid, "SIGKILL");
    } catch {
      // It has just ended by itself.
    }
  }

  /** The kernel's own limit on memory is for each process, and leaves out shared memory. This one is for the sum. */
  #watch(memory: number): NodeJS.Timeout {
    let info = "";
    this.process.stdio[infoDescriptor]?.on("data", (chunk) => {
      info += chunk;
    });
    return setInterval(() => {
      const processes = processesIn(/"child-pid": (\d+)/.exec(info)?.[1]);
      const isOver = (file: string, fields: RegExp): boolean => sumOf(processes, file, fields) * 1024 > memory;
      if (processes.length > mostProcesses) this.kill("processes");
      // The first figure is quick, but counts a page once for each process that shares it.
      else if (isOver("status", /^Rss(?:Anon|Shmem):\s*(\d+)/gm) && isOver("smaps_rollup", /^Pss:\s*(\d+)/gm))
        this.kill("memory");
    }, watchInterval);
  }
}

/** The folders of a sandbox's processes, in its own /proc. */
function processesIn(firstPid: string | undefined): string[] {
  const proc = `/proc/${firstPid}/root/proc`;
  try {
    // Until the sandbox is set up, that is still the machine's /proc.
    if (statSync(proc).dev === statSync("/proc").dev) return [];
    return readdirSync(proc).flatMap((name) => (/^\d+$/.test(name) ? `${proc}/${name}` : []));
  } catch {
    return [];
  }
}

function sumOf(processes: string[], file: string, fields: RegExp): number {
  let sum = 0;
  for (const folder of processes) {
    try {
      for (const [, kilobytes] of readFileSync(`${folder}/${file}`, "utf8").matchAll(fields)) sum += Number(kilobytes);
    } catch {
      // It ended after it was listed.
    }
  }
  return sum;
}
