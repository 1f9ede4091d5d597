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
import { gracePeriod } from "./scripts.js";
import { createServedRun, type Servable } from "./servable.js";

/** The options of `startWorker`. */
export interface WorkerOptions extends ClusterOptions, RunSetup {
  /** How many runs it executes at once. By default 10. */
  readonly concurrency?: number;
  /** For how many seconds a finished run is kept. By default a week; `Infinity` is for ever. */
  readonly keep?: number;
  /** For how many seconds it may be silent before its runs go to others. By default 8. */
  readonly lock?: number;
  /** Receives the events of all its runs. */
  readonly onEvent?: (event: RunEvent) => void;
  /** Receives the worker's own warnings, such as a lost connection. By default they are printed. */
  readonly onWarning?: (message: string) => void;
}

/** A running worker, as `startWorker` returns it. */
export interface Worker {
  /** Hands its runs back, saved, and closes its connections. If Valkey is down or full, it waits no longer than a lock lasts. */
  close(): Promise<void>;
}

type Warn = (message: string) => void;

export const defaultKeep = 7 * 86_400;
/** A waiting run's job becomes ready this often, in case the client that answered died before it queued the job. */
const waitingJobDelay = 600_000;

/** The same warning is repeated only after this many milliseconds. */
const warningInterval = 60_000;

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

/** Takes runs from a queue until it is closed. Mistakes that would fail every run are thrown first. */
export async function startWorker(servable: Servable, given: WorkerOptions): Promise<Worker> {
  const { redis, queue, concurrency, keep, lock, onEvent, onWarning, ...options } = checkOptions(
    optionsSchema,
    given,
    "startWorker()",
  );
  // Twice, since only the second shows which roles a function shares between runs. Those must be copied.
  await createServedRun(servable);
  const sample = await createServedRun(servable);
  configure(sample.execution.run, options);
  sample.check();
  const { secrets } = sample.execution.run;
  secrets.addFrom(redis);
  const print = (message: string): void => void process.stderr.write(`troupe: ${secrets.scrub(message)}\n`);
  const report = guarded(given.onWarning ?? print, "onWarning", print);
  const warn = (message: string): void => report(secrets.scrub(message));
  const warnOnce = withoutRepeats(warn);

  const connection = await Connection.open({ redis, queue }, true);
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const lockDuration = Math.ceil(lock * 1000);
  const keepMilliseconds = keep === Infinity ? 0 : Math.ceil(keep * 1000);
  const context: WorkerContext = {
    connection,
    lockDuration,
    secrets,
    servable,
    options,
    keep: keepMilliseconds,
    closing: closing.signal,
    onEvent: given.onEvent && guarded(given.onEvent, "onEvent", warn),
  };
  connection.onRefusal = ({ message }) => warnOnce(`${message} Runs wait meanwhile.`);
  try {
    // For a client that cancels a run which no worker has.
    await connection.send(() => connection.redis.set(connection.key("keep"), keepMilliseconds));
    for (const risk of findConfigRisks(await connection.redis.info().catch(() => ""))) warn(risk);
  } catch (error) {
    await connection.close();
    throw error;
  }
  warnOfOutages(connection, closing.signal, warn);

  // A silent worker's job becomes ready again when only its grace period is left.
  const jobLock = lockDuration - gracePeriod(lockDuration);
  const worker = new connection.bull.Worker(queue, (job, token) => processJob(context, job, token as string, warn), {
    connection: connection.redis,
    prefix: jobPrefix,
    concurrency,
    lockDuration: jobLock,
    lockRenewTime: jobLock / 4,
    stalledInterval: Math.ceil(Math.min(jobLock / 4, 1000)),
    // BullMQ counts every stall, and a long run may live through many. Troupe counts only those with no step between them.
    maxStalledCount: 1e9,
    runRetryDelay: 500,
    skipVersionCheck: true,
  });
  worker.on("error", (error) => {
    // A run may continue after its job was lost, and a lost connection has a warning of its own.
    if (
      connection.redis.status === "ready" &&
      !/lock|Missing key|ECONN|EPIPE|Connection is closed/i.test(messageOf(error))
    )
      warnOnce(`BullMQ: ${messageOf(error)}`);
  });
  worker.on("failed", (job, error) => warn(`The run ${job?.data.id} will be tried again. ${messageOf(error)}`));
  // It may have been resumed while its old job still blocked a new one.
  worker.on("completed", (job) => void connection.enqueueUnlessStopped(job.data.id).catch(() => {}));
  await worker.waitUntilReady();

  let closed: Promise<void> | undefined;
  return {
    close() {
      closed ??= closeWithTimeout(worker, context, warn);
      closing.abort();
      return closed;
    },
  };
}

async function processJob(context: WorkerContext, job: Job, token: string, warn: Warn): Promise<void> {
  const { connection } = context;
  const { id } = check(jobSchema, job.data, "A job");
  const result = await new JobExecution(context, id).execute(job.failedReason);
  if (result === "stopped") return;
  if (result === "lost") warn(`This worker has lost its lock on the run ${id}, and leaves it to others.`);
  await job.changePriority({ priority: 0 });
  if (result === "queued" || result === "lost") await job.moveToWait(token);
  if (result === "suspect" || result === "busy") await job.moveToDelayed(Date.now() + 1000, token);
  if (result === "waiting") {
    await job.moveToDelayed(Date.now() + waitingJobDelay, token);
    // An answer or a cancel may have come while the job was still active, and could not be promoted or removed.
    if ((await connection.readState(id)) !== "waiting") await connection.enqueue(id);
  }
  // Tells BullMQ that the job is no longer this worker's to finish.
  throw new connection.bull.WaitingError();
}

/** Runs cannot be handed back while Valkey is down or full. Once their locks have expired, others may take them. */
async function closeWithTimeout(
  worker: BullWorker,
  { connection, lockDuration }: WorkerContext,
  warn: Warn,
): Promise<void> {
  const start = performance.now();
  let watch: NodeJS.Timeout | undefined;
  const timedOut = new Promise<void>((resolve) => {
    watch = setInterval(() => {
      const wait = connection.oldestCommandAge;
      if (wait === undefined) connection.send(() => connection.redis.ping()).catch(() => {});
      else if (Math.min(wait, performance.now() - start) > lockDuration) resolve();
    }, 100);
  }).then(() => {
    warn(`The worker closes without Valkey at ${connection.address}. What it could not save is done again.`);
    stopTimers(worker);
  });
  try {
    await Promise.race([worker.close(), timedOut]);
  } finally {
    clearInterval(watch);
    await connection.close();
  }
}

/** BullMQ would end these only after its jobs, whose commands now never return. */
function stopTimers(worker: BullWorker): void {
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
  const recent = new Set<string>();
  return (message) => {
    if (recent.has(message)) return;
    recent.add(message);
    setTimeout(() => recent.delete(message), warningInterval).unref();
    warn(message);
  };
}

function findConfigRisks(info: string): string[] {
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
