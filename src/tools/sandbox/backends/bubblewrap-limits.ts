import { readdirSync, readFileSync, statSync } from "node:fs";
import type { Child } from "../child.js";

const maxProcesses = 512;
const pollInterval = 200;

/** The file descriptor on which bubblewrap reports the pid of the sandbox's first process. */
export const infoDescriptor = 3;

/**
 * Kills a sandbox whose processes are too many, or together use more than `maxMemory` bytes. The kernel's own
 * memory limit is per process, and does not count shared memory.
 */
export function enforceLimits(child: Child, maxMemory: number): void {
  let info = "";
  child.process.stdio[infoDescriptor]?.on("data", (chunk) => {
    info += chunk;
  });
  const timer = setInterval(() => {
    const processes = listProcesses(/"child-pid": (\d+)/.exec(info)?.[1]);
    const isOver = (file: string, fields: RegExp): boolean => sumFields(processes, file, fields) * 1024 > maxMemory;
    if (processes.length > maxProcesses) child.kill("processes");
    // RSS is quick to read, but counts a shared page once for each process. PSS confirms it.
    else if (isOver("status", /^Rss(?:Anon|Shmem):\s*(\d+)/gm) && isOver("smaps_rollup", /^Pss:\s*(\d+)/gm))
      child.kill("memory");
  }, pollInterval);
  void child.ended.then(() => clearInterval(timer));
}

/** The /proc folders of a sandbox's processes, read from the sandbox's own /proc. */
function listProcesses(firstPid: string | undefined): string[] {
  const proc = `/proc/${firstPid}/root/proc`;
  try {
    // Until the sandbox is set up, that is still the machine's /proc.
    if (statSync(proc).dev === statSync("/proc").dev) return [];
    return readdirSync(proc).flatMap((name) => (/^\d+$/.test(name) ? `${proc}/${name}` : []));
  } catch {
    return [];
  }
}

function sumFields(processes: string[], file: string, fields: RegExp): number {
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
