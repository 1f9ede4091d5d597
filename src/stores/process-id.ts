import { readFileSync, readlinkSync } from "node:fs";
import { hostname, networkInterfaces } from "node:os";
import { z } from "zod";
import { isAlive, processStartTime } from "../store/folder-lock.js";
import { newId, shortHash } from "../util/ids.js";

/** The process that holds a lock, or waits for it. */
export const processIdSchema = z.object({
  host: z.string(),
  pid: z.int().positive(),
  startTime: z.string(),
  /** The same for two processes only if they see the same process ids. Containers may share a host name. */
  machine: z.string(),
});
export type ProcessId = z.infer<typeof processIdSchema>;

let own: ProcessId | undefined;

export function thisProcess(): ProcessId {
  const { pid } = process;
  own ??= { host: hostname(), pid, startTime: processStartTime(pid) ?? "", machine: machineId() };
  return own;
}

/** False if it cannot be known, as for a process on another machine. */
export function hasEnded({ machine, pid, startTime }: ProcessId): boolean {
  return machine === thisProcess().machine && !isAlive(pid, startTime);
}

function machineId(): string {
  try {
    const parts =
      process.platform === "linux"
        ? [readFileSync("/proc/sys/kernel/random/boot_id", "utf8"), readlinkSync("/proc/self/ns/pid")]
        : Object.values(networkInterfaces()).flatMap((addresses = []) => addresses.map(({ mac }) => mac));
    return shortHash([hostname(), ...new Set(parts.sort())].join());
  } catch {
    // It then matches no other process, so only the lock's expiry counts.
    return newId();
  }
}
