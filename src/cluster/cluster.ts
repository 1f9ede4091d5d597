import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { Observable } from "rxjs";
import { z } from "zod";
import type { Message } from "../agent/message.js";
import { signalSchema } from "../agent/run-options.js";
import { exportRun } from "../history/export.js";
import { readHistory } from "../history/saved.js";
import { chooseQuestion } from "../human/pending-questions.js";
import type { HumanAnswer } from "../human/question.js";
import type { Budget } from "../run/budget/ledger.js";
import { GuardedObservable, guardWith } from "../run/reporting/listeners.js";
import { outsideRuns } from "../run/run.js";
import type { RunReader } from "../store/store.js";
import { messageOf, type StopReason, TroupeError } from "../util/errors.js";
import { newId } from "../util/ids.js";
import { check, checkOptions } from "../util/validate.js";
import { giveAnswer, readAnswers } from "./answers.js";
import { toCapChanges } from "./budget.js";
import {
  type ClusterOptions,
  Connection,
  checkLength,
  closedError,
  clusterOptionsSchema,
  nameSchema,
  toJobId,
} from "./connection.js";
import { ChangeNotifier, type ClusterEvent, eventReader } from "./events.js";
import {
  inputSchema,
  parseRecord,
  type RunRecord,
  type RunStatus,
  settingsSchema,
  submittedVersion,
  toStatus,
} from "./status.js";
import { ValkeyStore } from "./valkey-store.js";
import { defaultKeep } from "./worker.js";

/** The limits of a run on a cluster, for `submit` and `resume`. */
export interface ResumeOptions {
  /** The budget of the whole run. A cap that is left out stays as it is, and `Infinity` lifts one. */
  readonly budget?: Budget;
  /** The maximum number of rounds of a team, or of each loop of a workflow. */
  readonly n_round?: number;
  /** The maximum number of node executions of a StateGraph. */
  readonly maxSteps?: number;
}

/** The options of `cluster.submit`. */
export interface SubmitOptions extends ResumeOptions {
  /** A team's idea, a workflow's task or a graph's input. */
  readonly idea: string | Readonly<Record<string, unknown>>;
  /**
   * The run's id: up to 128 letters, digits, _ and -. By default random. Submitting the same id again returns the same
   * run, or fails if the idea differs.
   */
  readonly id?: string;
  /** The roles of a team that get the idea. By default everyone. */
  readonly send_to?: string | readonly string[];
  /** The initial attributes of a Graph. */
  readonly attributes?: Readonly<Record<string, unknown>>;
  /** @internal */
  readonly isTyped?: boolean;
}

/** The result of a run on a cluster, as `cluster.result` returns it. */
export interface ClusterResult
  extends Pick<RunStatus, "id" | "folder" | "output" | "usage" | "questions" | "warnings"> {
  /** Why the run stopped. */
  readonly reason: StopReason;
  /** The final attributes of a Graph. */
  readonly attributes?: Readonly<Record<string, unknown>>;
  /** Of a workflow: the outputs of each node. */
  readonly outputs?: Readonly<Record<string, readonly string[]>>;
  /** Set if the run is done and its output is a failure. It says why. */
  readonly failure?: string;
  /** Of a workflow: the loop that ran out of rounds. */
  readonly limit?: { readonly loop: readonly string[]; readonly n_round: number };
  /** Of a team: every message published. */
  readonly history?: readonly Message[];
}

interface FoundRun {
  readonly record: RunRecord;
  readonly status: RunStatus;
}

const submitSchema = z.object({ ...inputSchema.shape, ...settingsSchema.shape, id: nameSchema.optional() });
const waitSchema = z.object({ signal: signalSchema });
const statusSchema = z.tuple([z.array(z.string()), z.array(z.string()), z.number()]);

/** @internal */
export const clusterKey = Symbol("cluster");

/** @internal */
interface ClusterInternals {
  connection(): Promise<Connection>;
  eventsSince(id: string, since?: string): Observable<ClusterEvent>;
  peek(id: string): Promise<RunReader | undefined>;
  now(): Promise<string>;
  hasWorkers(): Promise<boolean>;
}

/** Starts runs on workers, and follows them. It connects on first use; `close` it when you are done. */
export class Cluster {
  readonly #options: z.output<typeof clusterOptionsSchema>;
  readonly #closed = new AbortController();
  #connecting: Promise<{ connection: Connection; notifier: ChangeNotifier }> | undefined;

  constructor(options: ClusterOptions) {
    this.#options = checkOptions(clusterOptionsSchema, options, "new Cluster()");
    setMaxListeners(0, this.#closed.signal);
  }

  /** Queues a run for the workers, and returns its status without waiting for it to start. */
  async submit(options: SubmitOptions): Promise<RunStatus> {
    const { id = newId(), ...given } = checkOptions(submitSchema, options, "cluster.submit()");
    const input = checkLength(JSON.stringify(inputSchema.parse(given)), "The idea");
    const settings = JSON.stringify({ ...settingsSchema.parse(given), budget: toCapChanges(options.budget) });
    const connection = await this.#connection();
    if (!(options.id && (await this.#find(id)))) await connection.reserve(id);
    const fields = ["version", submittedVersion, "input", input, "settings", settings, "isFresh", 1];
    // The script saves a new run, or leaves an existing one as it is, and returns that run.
    const record = parseRecord(id, await connection.runScript("submit", id, fields));
    const difference = describeDifference(record.input, JSON.parse(input));
    if (difference) {
      const what = `The run ${id} was submitted before with ${difference}.`;
      throw new TroupeError("INVALID_ARGUMENT", `${what} Nothing was started. Give this one an id of its own.`);
    }
    const status = await this.status(id);
    if (status.state === "queued") await connection.enqueue(id);
    if (settings === "{}" || isDeepStrictEqual(record.settings, JSON.parse(settings))) return status;
    const what = `The run ${id} was submitted before, and keeps the limits that it has.`;
    const message = `${what} To change them, cancel it and resume it with the new ones.`;
    return { ...status, warnings: [...status.warnings, { code: "RECOVERY", message }] };
  }

  /** Returns the current status of a run. It rejects with `UNKNOWN_RUN` if there is no such run. */
  async status(id: string): Promise<RunStatus> {
    return (await this.#read(id)).status;
  }

  /** All runs that have not expired, newest first. */
  async list(): Promise<RunStatus[]> {
    const ids = await new ValkeyStore(await this.#connection()).list();
    const found = await Promise.all(ids.map((id) => this.#find(id)));
    return found.flatMap((run) => run?.status ?? []).sort((a, b) => b.submitted - a.submitted);
  }

  /** Waits until the run stops. A failure rejects, as it would in the worker. The `signal` only ends the waiting. */
  async result(id: string, options: { readonly signal?: AbortSignal } = {}): Promise<ClusterResult> {
    const { signal } = checkOptions(waitSchema, options, "cluster.result()");
    const { record, status } = await this.#untilStopped(id, signal);
    const { reason, error, name, folder, output, usage, questions, warnings } = status;
    if (reason === "failed") {
      const { code = "ACTION_FAILED", message = "The run failed.", ...place } = error ?? {};
      throw new TroupeError(code, message, place);
    }
    const connection = await this.#connection();
    const snapshotLocation = connection.key("snapshot", id);
    const snapshot = name === "team" ? await connection.send(() => connection.redis.get(snapshotLocation)) : null;
    const history = snapshot === null ? undefined : readHistory({ snapshot: [snapshot], snapshotLocation });
    const details = { ...record.outcome?.details, ...(history && { history }) };
    return { id, reason: reason as StopReason, folder, output, usage, questions, warnings, ...details };
  }

  /** The run's recent events, and then each new one. It completes when the run stops. */
  events(id: string): Observable<ClusterEvent> {
    return this.#eventsSince(id);
  }

  /** @internal What the command and the inspector need besides. */
  get [clusterKey](): ClusterInternals {
    return {
      connection: () => this.#connection(),
      eventsSince: (id, since) => this.#eventsSince(id, since),
      peek: (id) => this.#peek(id),
      now: () => this.#now(),
      hasWorkers: () => this.#hasWorkers(),
    };
  }

  /** `since` is a time from `now()`. */
  #eventsSince(id: string, since?: string): Observable<ClusterEvent> {
    const events = new Observable<ClusterEvent>((subscriber) => {
      const unsubscribed = new AbortController();
      const follow = async (): Promise<unknown> => {
        const read = eventReader(await this.#connection(), id, since);
        return this.#untilStopped(id, unsubscribed.signal, async () => {
          for (const event of await read()) subscriber.next(event);
        });
      };
      follow().then(
        () => subscriber.complete(),
        (error) => (this.#closed.signal.aborted ? subscriber.complete() : subscriber.error(error)),
      );
      return () => unsubscribed.abort();
    });
    return new GuardedObservable(events, () =>
      guardWith(outsideRuns, (error) => {
        process.stderr.write(`troupe: A subscriber to the events of the run ${id} failed: ${messageOf(error)}\n`);
      }),
    );
  }

  /** Answers an open question; `questionId` is needed if there are several. A run that was waiting continues. */
  async answer(id: string, answer: HumanAnswer, questionId?: string): Promise<void> {
    const question = chooseQuestion((await this.status(id)).questions, questionId);
    const connection = await this.#connection();
    await giveAnswer(connection, id, question, answer);
    await connection.enqueue(id);
  }

  /** Stops a run as "aborted", and waits until it has. One that has already ended stays as it is. */
  async cancel(id: string): Promise<RunStatus> {
    const connection = await this.#connection();
    await this.status(id);
    const keep = (await connection.send(() => connection.redis.get(connection.key("keep")))) ?? defaultKeep * 1000;
    // Repeated, in case the worker dies before it sees the request.
    const cancel = async (): Promise<RunStatus | undefined> => {
      await connection.runScript("cancel", id, [keep]);
      const status = await this.status(id);
      return status.state === "stopped" ? status : undefined;
    };
    const status = await (await this.#connect()).notifier.until(id, cancel, this.#closed.signal);
    await connection.send(() => connection.queue.remove(toJobId(id)));
    // Someone may have resumed it meanwhile, and relied on that job.
    await connection.enqueueUnlessStopped(id);
    return status;
  }

  /** Resumes a run that failed, was cancelled, or ran out of rounds or budget. */
  async resume(id: string, options: ResumeOptions = {}): Promise<RunStatus> {
    const given = checkOptions(settingsSchema, options, "cluster.resume()");
    const { record } = await this.#read(id);
    const hasSettings = Object.values(given).some((value) => value !== undefined);
    const why =
      record.state === "waiting"
        ? "is waiting for a person. Answer its question"
        : record.state === "stopped"
          ? record.reason === "done" && "is done. Submit a new one"
          : hasSettings && "has not stopped. To change its limits, cancel it first";
    if (why) throw new TroupeError("INVALID_ARGUMENT", `The run ${id} ${why}.`);
    // A run that never started keeps its first limits, except those that were refused.
    const first = Object.entries(record.isFresh ? record.settings : {});
    const { budget: _, ...limits } = given;
    const settings = {
      ...Object.fromEntries(first.filter(([name]) => !record.outcome?.refused?.includes(name))),
      ...JSON.parse(JSON.stringify(limits)),
      budget: { ...(record.isFresh && record.settings.budget), ...toCapChanges(options.budget) },
    };
    const connection = await this.#connection();
    await connection.reserve(id);
    if ((await connection.runScript("resume", id, [JSON.stringify(settings)])) && hasSettings)
      throw new TroupeError("INVALID_ARGUMENT", `Someone else has just resumed the run ${id}, with other limits.`);
    await connection.enqueue(id);
    return this.status(id);
  }

  /** Copies a run in its current state to a new or empty folder. Returns the folder's absolute path. */
  async export(id: string, folder: string): Promise<string> {
    await this.status(id);
    const connection = await this.#connection();
    const answers = await readAnswers(connection, id);
    const stored = await new ValkeyStore(connection).run(id).peek();
    return exportRun(stored, answers, check(z.string().min(1), folder, "The folder"));
  }

  /** Closes the connection, and ends all waiting. The runs continue. */
  async close(): Promise<void> {
    this.#closed.abort(closedError());
    const connected = await this.#connecting?.catch(() => {});
    connected?.notifier.close();
    await connected?.connection.close();
  }

  /** Undefined if the run has not started. */
  async #peek(id: string): Promise<RunReader | undefined> {
    const run = new ValkeyStore(await this.#connection()).run(id);
    return (await run.exists()) ? run.peek() : undefined;
  }

  /** The time by Valkey's clock, in milliseconds. */
  async #now(): Promise<string> {
    const connection = await this.#connection();
    const [seconds, micro] = await connection.send(() => connection.redis.time());
    return String(Number(seconds) * 1000 + Math.floor(Number(micro) / 1000));
  }

  /** Also true if the server refuses to say. */
  async #hasWorkers(): Promise<boolean> {
    return (await (await this.#connection()).queue.getWorkersCount().catch(() => 1)) > 0;
  }

  async #connection(): Promise<Connection> {
    return (await this.#connect()).connection;
  }

  async #connect(): Promise<{ connection: Connection; notifier: ChangeNotifier }> {
    this.#closed.signal.throwIfAborted();
    this.#connecting ??= Connection.open(this.#options).then(
      (connection) => ({ connection, notifier: new ChangeNotifier(connection) }),
      (error) => {
        this.#connecting = undefined;
        throw error;
      },
    );
    return this.#connecting;
  }

  /** `onPoll` is called after each read of the state, so it misses nothing that came before the stop. */
  async #untilStopped(id: string, signal?: AbortSignal, onPoll?: () => Promise<void>): Promise<FoundRun> {
    const poll = async (): Promise<FoundRun | undefined> => {
      const found = await this.#read(id);
      await onPoll?.();
      return found.status.state === "stopped" ? found : undefined;
    };
    const { notifier } = await this.#connect();
    return notifier.until(id, poll, signal ? AbortSignal.any([signal, this.#closed.signal]) : this.#closed.signal);
  }

  async #read(id: string): Promise<FoundRun> {
    const found = await this.#find(check(nameSchema, id, "The id of a run"));
    if (found) return found;
    const remedy = "Check the id and the queue. A run that has finished expires after a time.";
    throw new TroupeError("UNKNOWN_RUN", `The queue ${this.#options.queue} has no run ${id}. ${remedy}`);
  }

  async #find(id: string): Promise<FoundRun | undefined> {
    const [fields, answered, leaseLeft] = statusSchema.parse(await (await this.#connection()).runScript("status", id));
    if (fields.length === 0) return undefined;
    const record = parseRecord(id, fields);
    return { record, status: toStatus(id, record, answered, leaseLeft > 0) };
  }
}

function describeDifference(known: RunRecord["input"], given: RunRecord["input"]): string | undefined {
  const addresses = ({ send_to }: typeof known): unknown => send_to && new Set([send_to].flat());
  if (!isDeepStrictEqual(known.idea, given.idea)) return "another idea";
  if (!isDeepStrictEqual(addresses(known), addresses(given))) return "another send_to";
  return isDeepStrictEqual(known.attributes ?? {}, given.attributes ?? {}) ? undefined : "other attributes";
}
