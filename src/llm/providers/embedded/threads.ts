import { readFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Llama } from "node-llama-cpp";

/** Beyond this, writing is bound by memory and not by cores. */
const maxThreads = 16;
/** In milliseconds. The system counts in hundredths of a second, so a shorter time says little. */
const firstInterval = 100;
const interval = 400;
/** The count falls at once, and rises only after this many readings in a row have had room. */
const readingsKept = 4;
/** A core with no more than this share of other work counts as idle. */
const tolerance = 0.3;

/** Running totals. `idle` and `total` are in the system's units, `own` and `time` in milliseconds. */
interface Counters {
  readonly cores: number;
  readonly idle: number;
  readonly total: number;
  readonly own: number;
  readonly time: number;
}

/**
 * Gives llama.cpp the cores that no other process is using. Its threads spin while they wait for each other, so one
 * without a core stalls them all. It takes a new count at each token, with no loss of what it has read.
 */
export class CpuThreads {
  readonly #llama: Llama;
  readonly #allowed = allowedCores();
  readonly #max: number;
  #last: Counters | undefined;
  #counts: number[] = [];

  constructor(llama: Llama) {
    this.#llama = llama;
    this.#max = Math.max(Math.min(llama.cpuMathCores, availableParallelism(), containerQuota(), maxThreads), 1);
  }

  /** Runs `work` on `fixed` threads, or else on the idle cores. */
  async during<Result>(fixed: number | undefined, work: () => Promise<Result>): Promise<Result> {
    if (fixed !== undefined || this.#max === 1) {
      this.#llama.maxThreads = fixed ?? 1;
      return work();
    }
    if (this.#last === undefined || performance.now() - this.#last.time > 2 * interval) {
      this.#last = this.#read();
      this.#counts = [];
      await sleep(firstInterval);
    }
    this.#adjust();
    const timer = setInterval(() => this.#adjust(), interval).unref();
    try {
      return await work();
    } finally {
      clearInterval(timer);
    }
  }

  #adjust(): void {
    const [before, now] = [this.#last as Counters, this.#read()];
    if (this.#counts.length === 0 || now.time - before.time >= firstInterval) {
      this.#counts = [...this.#counts, freeCores(before, now)].slice(-readingsKept);
      this.#last = now;
    }
    this.#llama.maxThreads = Math.min(...this.#counts, this.#max);
  }

  #read(): Counters {
    const times = cpus().flatMap((core, index) => (this.#allowed(index) ? [core.times] : []));
    const { user, system } = process.cpuUsage();
    return {
      cores: times.length,
      idle: times.reduce((sum, { idle }) => sum + idle, 0),
      total: times.reduce((sum, { user, nice, sys, idle, irq }) => sum + user + nice + sys + idle + irq, 0),
      own: (user + system) / 1000,
      time: performance.now(),
    };
  }
}

/** The cores that were idle or ours between two readings, and at least one. */
export function freeCores(before: Counters, now: Counters): number {
  const total = now.total - before.total;
  // Some sandboxes count nothing.
  if (total <= 0) return Math.ceil(availableParallelism() / 2);
  const idle = (now.cores * (now.idle - before.idle)) / total;
  const own = (now.own - before.own) / (now.time - before.time);
  return Math.max(Math.floor(idle + own + tolerance), 1);
}

/** On Linux a process may be held to some of the cores, and the others' idle time is of no use to it. */
function allowedCores(): (index: number) => boolean {
  const list = /^Cpus_allowed_list:\s*(\S+)/m.exec(tryRead("/proc/self/status"))?.[1];
  const ranges = list?.split(",").map((range) => range.split("-").map(Number));
  return (index) => ranges?.some(([first = 0, last = first]) => index >= first && index <= last) ?? true;
}

/** The cores' worth of time that a container may use, which Node 20 does not report. */
export function containerQuota(): number {
  const version1 = (): string =>
    ["quota", "period"].map((part) => tryRead(`/sys/fs/cgroup/cpu/cpu.cfs_${part}_us`).trim()).join(" ");
  const [quota = 0, period = 0] = (tryRead("/sys/fs/cgroup/cpu.max") || version1()).split(" ").map(Number);
  return quota > 0 && period > 0 ? Math.floor(quota / period) : Number.POSITIVE_INFINITY;
}

function tryRead(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}
