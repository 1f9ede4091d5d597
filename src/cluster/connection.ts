import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Job, Queue } from "bullmq";
import type { Redis } from "ioredis";
import { z } from "zod";
import { messageOf, TroupeError } from "../util/errors.js";
import { loadOptional } from "../util/optional.js";
import { publicUrl } from "../util/secrets.js";
import { type LimiterScript, type RunScript, scripts } from "./scripts.js";

/** How to reach a cluster: the server and the queue. */
export interface ClusterOptions {
  /** The address of Valkey or Redis, such as `redis://127.0.0.1:6379`. */
  readonly redis: string;
  /** Runs go to the workers of this name. By default "troupe". */
  readonly queue?: string;
}

export const nameSchema = z.string().regex(/^[\w-]{1,128}$/, "expected up to 128 letters, digits, _ and -");
export const clusterOptionsSchema = z.object({
  redis: z
    .string("expected an address, such as redis://127.0.0.1:6379")
    .trim()
    .refine(
      (url) => /^(redis|valkey)s?:$/.test(URL.parse(url)?.protocol ?? ""),
      "expected an address, such as redis://127.0.0.1:6379",
    ),
  queue: nameSchema.default("troupe"),
});

type Argument = string | number;
type ScriptCommands = Record<string, (keys: number, args: readonly Argument[]) => Promise<unknown>>;

export const jobPrefix = "troupe-jobs";
/** How long a client waits for Valkey, in milliseconds. A worker never gives up. */
const clientTimeout = 60_000;
/** A client connects again after this long with no byte of a reply, since the connection may have died silently. */
const silenceTimeout = 10_000;
const retryInterval = 250;
/** Replies of a Valkey that is up, and temporarily cannot serve. It has not run the command. */
const notReady = /^(LOADING|BUSY|MASTERDOWN)\b/;
/** A client fails at once on these. A worker holds paid answers, so it waits. */
const notWritable = /^(OOM|MISCONF|READONLY|NOREPLICAS)\b/;
const reservationDelay = 5000;
const maxTextLength = 10_000_000;

/** @internal A connection to Valkey, with our scripts and BullMQ's queue on it. */
export class Connection {
  readonly redis: Redis;
  readonly queue: Queue;
  readonly bull: typeof import("bullmq");
  /** Without its password. */
  readonly address: string;
  /** Called when a worker's command is refused, and will be sent again. */
  onRefusal: ((error: TroupeError) => void) | undefined;
  /** For each pending command: how to reject it, and when it was first sent. Oldest first. */
  readonly #pending = new Map<(error: Error) => void, number>();
  readonly #isWorker: boolean;
  #isClosed = false;

  private constructor(bull: Connection["bull"], redis: Redis, name: string, address: string, isWorker: boolean) {
    this.#isWorker = isWorker;
    this.bull = bull;
    this.redis = redis;
    this.address = address;
    this.queue = new bull.Queue(name, { connection: redis, prefix: jobPrefix, skipVersionCheck: true });
    // A failed command rejects for its sender.
    this.queue.on("error", () => {});
    for (const { name, lua } of scripts) redis.defineCommand(`troupe_${name}`, { lua });
  }

  /** Fails at once if Valkey is unreachable. Once connected, it reconnects after a restart. */
  static async open(
    { redis: url, queue }: z.output<typeof clusterOptionsSchema>,
    isWorker = false,
  ): Promise<Connection> {
    const bull = loadOptional<Connection["bull"]>("bullmq", "troupe/cluster", "bullmq ioredis");
    const { Redis } = loadOptional<typeof import("ioredis")>("ioredis", "troupe/cluster");
    let wasReached = false;
    let failure: unknown;
    const redis = new Redis(url.replace(/^valkey/i, "redis"), {
      ...tlsOptions(url),
      lazyConnect: true,
      keepAlive: 5000,
      socketTimeout: isWorker ? undefined : silenceTimeout,
      maxRetriesPerRequest: isWorker ? null : clientTimeout / retryInterval,
      maxLoadingRetryTime: retryInterval,
      retryStrategy: (attempts) => (wasReached ? Math.min(attempts * 100, retryInterval) : null),
    });
    redis.on("error", (error) => {
      failure ??= error;
    });
    const timeout = setTimeout(() => redis.disconnect(), 30_000);
    await redis
      .connect()
      .then(() => redis.ping())
      .catch((error) => (failure ??= error))
      .finally(() => clearTimeout(timeout));
    if (failure) {
      redis.disconnect();
      const remedy = "Check the address and the password, and that the server is running.";
      throw new TroupeError(
        "STORAGE_FAILED",
        `Cannot reach Valkey at ${publicUrl(url)} (${messageOf(failure)}). ${remedy}`,
      );
    }
    wasReached = true;
    return new Connection(bull, redis, queue, publicUrl(url), isWorker);
  }

  /** How long the oldest pending command has waited, in milliseconds. Undefined if there is none. */
  get oldestCommandAge(): number | undefined {
    const [sent] = this.#pending.values();
    return sent === undefined ? undefined : performance.now() - sent;
  }

  key(what: "run" | "journal" | "snapshot" | "events" | "answers" | "lease" | "keep", id = ""): string {
    return `troupe:${this.queue.name}:${what}:${id}`;
  }

  runScript(
    script: RunScript,
    id: string,
    args: readonly Argument[] = [],
    lease = this.key("lease", id),
  ): Promise<unknown> {
    const keys = (["run", "journal", "snapshot", "events", "answers"] as const).map((what) => this.key(what, id));
    return this.#call(script, [...keys, lease], args);
  }

  /** The rate limiter's keys belong to no queue, since an endpoint's limits apply to all queues. */
  runLimiterScript(
    script: LimiterScript,
    endpoint: string,
    args: readonly Argument[],
    ...lease: string[]
  ): Promise<unknown> {
    return this.#call(script, [`troupe-gate:${endpoint}:pace`, `troupe-gate:${endpoint}:holders`, ...lease], args);
  }

  /** Makes sure that the run has a job that is ready for a worker. It is idempotent. */
  async enqueue(id: string): Promise<void> {
    const job = await this.#add(id, 0);
    // This fails unless the job is delayed. After any other failure, the job becomes ready by itself later.
    await this.send(() => job.promote().catch(() => {}));
  }

  /** Adds a delayed job. Call it before queueing a run, so that the run has a job even if this process dies before `enqueue`. */
  async reserve(id: string): Promise<void> {
    await this.#add(id, reservationDelay);
  }

  readState(id: string): Promise<string | null> {
    return this.send(() => this.redis.hget(this.key("run", id), "state"));
  }

  /** A running run needs a job too, in case its worker dies. */
  async enqueueUnlessStopped(id: string): Promise<void> {
    const state = await this.readState(id);
    if (state === "queued" || state === "running") await this.enqueue(id);
  }

  /** Sends a command, and retries while Valkey refuses it temporarily. ioredis handles a lost connection. */
  send<T>(command: () => Promise<T>): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.#pending.set(reject, performance.now());
      void this.#retry(command)
        .then(resolve, reject)
        .then(() => this.#pending.delete(reject));
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    // If ioredis is closed while the server is down, its commands never settle.
    for (const reject of this.#pending.keys()) reject(closedError());
    await this.queue.close();
    this.redis.disconnect();
  }

  async #retry<T>(command: () => Promise<T>): Promise<T> {
    const deadline = this.#isWorker ? Infinity : performance.now() + clientTimeout;
    while (!this.#isClosed) {
      try {
        return await command();
      } catch (cause) {
        const why = messageOf(cause);
        const isTemporary = notReady.test(why) || (this.#isWorker && notWritable.test(why));
        if (!isTemporary || performance.now() > deadline) throw this.#failure(why);
        this.onRefusal?.(this.#failure(why));
      }
      await sleep(retryInterval);
    }
    throw closedError();
  }

  /** It has no cause, since the client's error holds the whole command. */
  #failure(why: string): TroupeError {
    const remedy = /\bOOM\b/.test(why)
      ? "Give it more memory, or keep finished runs for less long."
      : /^(CROSSSLOT|MOVED|CLUSTERDOWN)\b/.test(why)
        ? "It is in cluster mode, which Troupe does not support. Use a server with cluster-enabled no."
        : "Check that it is running.";
    const reply = why.replace(/ script: .*/, "");
    return new TroupeError("STORAGE_FAILED", `Valkey at ${this.address} failed (${reply}). ${remedy}`);
  }

  #add(id: string, delay: number): Promise<Job> {
    const once = { jobId: toJobId(id), removeOnComplete: true, removeOnFail: true };
    // BullMQ takes jobs with a priority after those without. A run loses it once it has started, and so goes before new ones.
    return this.send(() =>
      this.queue.add("run", { id }, { ...once, delay, priority: 1, attempts: 1e6, backoff: 1000 }),
    );
  }

  #call(script: string, keys: readonly string[], args: readonly Argument[]): Promise<unknown> {
    const commands = this.redis as unknown as ScriptCommands;
    return this.send(() => (commands[`troupe_${script}`] as ScriptCommands[string])(keys.length, [...keys, ...args]));
  }
}

/** ioredis does not send the host's name (SNI), and some hosted services route by it. An IP address may not be sent. */
function tlsOptions(url: string): { tls?: { servername?: string } } {
  const { protocol, hostname } = new URL(url);
  if (protocol !== "rediss:" && protocol !== "valkeys:") return {};
  return { tls: isIP(hostname.replace(/^\[|\]$/g, "")) ? {} : { servername: hostname } };
}

export function closedError(): TroupeError {
  return new TroupeError("ABORTED", "The cluster's connection was closed.");
}

/** BullMQ refuses an id that is a number. */
export function toJobId(id: string): string {
  return `run-${id}`;
}

export function checkLength(text: string, what: string): string {
  if (text.length <= maxTextLength) return text;
  throw new TroupeError(
    "INVALID_ARGUMENT",
    `${what} is over the limit of 10 million characters. Put it in a file that the workers can read.`,
  );
}
