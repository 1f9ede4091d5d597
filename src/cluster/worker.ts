import { setMaxListeners } from "node:events";
import type { Worker as BullWorker, Job } from "bullmq";
import { z } from "zod";
import { configure, type RunSetup, runSetupSchema } from "../agent/run-options.js";
import type { RunEvent } from "../run/reporting/events.js";
import { guardWith } from "../run/reporting/listeners.js";
import { outsideRuns } from "../run/run.js";
import { messageOf } from "../util/errors.js";
import { check, checkOptions, functionOf } from "../util/validate.js";
import { type ClusterOptions, Connection, clusterOptionsSchema, jobPrefix, nameSchema } from "./connection.js";
import { JobExecution, type WorkerContext } from "./job-execution.js";
import { graceOf } from "./scripts.js";
import { performerOf, type Servable } from "./servable.js";

export interface WorkerOptions extends ClusterOptions, RunSetup {
  /** How many runs it has at once. By default 10. */
  readonly concurrency?: number;
  /** For how many seconds a finished run is kept. By default a week; `Infinity` is for ever. */
  readonly keep?: number;
  /** For how many seconds it may be silent before its runs go to others. By default 8. */
  readonly lock?: number;
  /** Given the events of all its runs. */
  readonly onEvent?: (event: RunEvent) => void;
  /** Given the worker's own troubles, such as a lost connection. By default they are printed. */
  readonly onWarning?: (message: string) => void;
}

export interface Worker {
  /** Hands its runs back, saved, and ends its connections. If Valkey is away or full, it waits no longer than a lock lasts. */
  close(): Promise<void>;
}

type Warn = (message: string) => void;

export const defaultKeep = 7 * 86_400;
/** A waiting run's job comes up this often by itself, in case whoever answered died before waking it. */
const parkedFor = 600_000;

/** A trouble that lasts is told again after this many milliseconds. */
const quietFor = 60_000;

const listenerSchema = functionOf<never>().optional();
const optionsSchema = z.object({
  ...clusterOptionsSchema.shape,
  ...runSetupSchema.shape,
  concurrency: z.int().positive().default(10),
  keep: z.union([z.number().min(1).max(1e10), z.literal(Infinity)], "expected seconds, 1 or more").default(defaultKeep),
  lock: z.number().min(1).max(86_400).default(8),
  onEvent: listenerSchema,
  onWarning: listenerSchema,
});
const jobSchema = z.object({ id: nameSchema });

/** Takes runs from a queue until it is closed. Mistakes that would fail every run are raised first. */
export async function startWorker(servable: Servable, given: WorkerOptions): Promise<Worker> {
  const { redis, queue, concurrency, keep, lock, onEvent, onWarning, ...options } = checkOptions(
    optionsSchema,
    given,
    "startWorker()",
  );
  // Twice, since only the second shows which roles a function gives again, and so must be copied.
  await performerOf(servable);
  const trial = await performerOf(servable);
  configure(trial.run, options);
  trial.check();
  const { secrets } = trial.run;
  secrets.addFrom(redis);
  const print = (message: string): void => void process.stderr.write(`troupe: ${secrets.scrub(message)}\n`);
  const tell = guarded(given.onWarning ?? print, "onWarning", print);
  const warn = (message: string): void => tell(secrets.scrub(message));
  const warnOfTrouble = withoutRepeats(warn);

  const link = await Connection.open({ redis, queue }, true);
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const lockDuration = Math.ceil(lock * 1000);
  const kept = keep === Infinity ? 0 : Math.ceil(keep * 1000);
  const place: WorkerContext = {
    link,
    lockDuration,
    secrets,
    servable,
    options,
    keep: kept,
    closing: closing.signal,
    onEvent: given.onEvent && guarded(given.onEvent, "onEvent", warn),
  };
  link.onRefusal = ({ message }) => warnOfTrouble(`${message} Runs wait meanwhile.`);
  try {
    // For a client that cancels a run which no worker has.
    await link.send(() => link.redis.set(link.keyOf("keep"), kept));
    for (const risk of risksIn(await link.redis.info().catch(() => ""))) warn(risk);
  } catch (error) {
    await link.close();
    throw error;
  }
  warnOfOutages(link, closing.signal, warn);

  // Its job comes up again when a silent worker has only its grace left.
  const jobLock = lockDuration - graceOf(lockDuration);
  const worker = new link.bull.Worker(queue, (job, token) => take(place, job, token as string, warn), {
    connection: link.redis,
    prefix: jobPrefix,
    concurrency,
    lockDuration: jobLock,
    lockRenewTime: jobLock / 4,
    stalledInterval: Math.ceil(Math.min(jobLock / 4, 1000)),
    // BullMQ counts every stall, and a long run may live through many. A shift counts only those with no step between.
    maxStalledCount: 1e9,
    runRetryDelay: 500,
    skipVersionCheck: true,
  });
  worker.on("error", (error) => {
    // A run may go on after its job was lost, and a lost connection has a warning of its own.
    if (link.redis.status === "ready" && !/lock|Missing key|ECONN|EPIPE|Connection is closed/i.test(messageOf(error)))
      warnOfTrouble(`BullMQ: ${messageOf(error)}`);
  });
  worker.on("failed", (job, error) => warn(`The run ${job?.data.id} will be tried again. ${messageOf(error)}`));
  // It may have been resumed while its old job still stood in the way of a new one.
  worker.on("completed", (job) => void link.wakeUnlessStopped(job.data.id).catch(() => {}));
  await worker.waitUntilReady();

  let closed: Promise<void> | undefined;
  return {
    close() {
      closed ??= closeUnlessCutOff(worker, place, warn);
      closing.abort();
      return closed;
    },
  };
}

async function take(place: WorkerContext, job: Job, token: string, warn: Warn): Promise<void> {
  const { link } = place;
  const { id } = check(jobSchema, job.data, "A job");
  const left = await new JobExecution(place, id).work(job.failedReason);
  if (left === "stopped") return;
  if (left === "lost") warn(`This worker has lost its lock on the run ${id}, and leaves it to others.`);
  await job.changePriority({ priority: 0 });
  if (left === "queued" || left === "lost") await job.moveToWait(token);
  if (left === "suspect" || left === "busy") await job.moveToDelayed(Date.now() + 1000, token);
  if (left === "waiting") {
    await job.moveToDelayed(Date.now() + parkedFor, token);
    // An answer or a cancel may have come while the job was still active, and could not be woken or removed.
    if ((await link.stateOf(id)) !== "waiting") await link.enqueue(id);
  }
  // Tells BullMQ that the job is no longer this worker's to finish.
  throw new link.bull.WaitingError();
}

/** Runs cannot be handed back while Valkey is away or full. Once their locks have run out, others may take them. */
async function closeUnlessCutOff(worker: BullWorker, { link, lockDuration }: WorkerContext, warn: Warn): Promise<void> {
  const began = performance.now();
  let watch: NodeJS.Timeout | undefined;
  const cutOff = new Promise<void>((resolve) => {
    watch = setInterval(() => {
      const wait = link.longestWait;
      if (wait === undefined) link.send(() => link.redis.ping()).catch(() => {});
      else if (Math.min(wait, performance.now() - began) > lockDuration) resolve();
    }, 100);
  }).then(() => {
    warn(`The worker closes without Valkey at ${link.address}. What it could not save is done again.`);
    stopTimersOf(worker);
  });
  try {
    await Promise.race([worker.close(), cutOff]);
  } finally {
    clearInterval(watch);
    await link.close();
  }
}

/** BullMQ would end these only after its jobs, whose commands now never come back. */
function stopTimersOf(worker: BullWorker): void {
  const { lockManager, stalledCheckStopper } = worker as unknown as {
    lockManager?: { close(): Promise<void> };
    stalledCheckStopper?: () => void;
  };
  void lockManager?.close();
  stalledCheckStopper?.();
}

function guarded<T>(listener: (value: T) => unknown, name: string, warn: Warn): (value: T) => void {
  const guard = guardWith(outsideRuns, (error) =>
    warn(`${name} threw an error, and the worker went on: ${messageOf(error)}`),
  );
  return (value) => guard(() => listener(value));
}

function withoutRepeats(warn: Warn): Warn {
  const told = new Set<string>();
  return (message) => {
    if (told.has(message)) return;
    told.add(message);
    setTimeout(() => told.delete(message), quietFor).unref();
    warn(message);
  };
}

function risksIn(info: string): string[] {
  return [
    /^aof_enabled:0/m.test(info) &&
      "Valkey keeps no append-only file, so its restart would lose runs. Start it with --appendonly yes.",
    /^maxmemory_policy:(?!noeviction)/m.test(info) &&
      "Valkey may evict runs when it is full. Start it with --maxmemory-policy noeviction.",
  ].filter((risk) => risk !== false);
}

function warnOfOutages({ redis, address }: Connection, closing: AbortSignal, warn: Warn): void {
  const onClose = (): void => {
    if (closing.aborted) return;
    warn(`The connection to ${address} is lost. Runs wait until it is back.`);
    redis.once("ready", () => {
      warn(`The connection to ${address} is back.`);
      redis.once("close", onClose);
    });
  };
  redis.once("close", onClose);
}
