import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { Observable } from "rxjs";
import { z } from "zod";
import type { Message } from "../agent/message.js";
import { signalSchema } from "../agent/run-options.js";
import { historyOf } from "../history/saved.js";
import { chooseQuestion } from "../human/pending-questions.js";
import type { HumanAnswer } from "../human/question.js";
import type { Budget } from "../run/budget/ledger.js";
import { GuardedObservable, guardWith } from "../run/reporting/listeners.js";
import { outsideRuns } from "../run/run.js";
import { messageOf, type StopReason, TroupeError } from "../util/errors.js";
import { newId } from "../util/ids.js";
import { check, checkOptions } from "../util/validate.js";
import { answersOf, giveAnswer } from "./answers.js";
import { capChangesOf } from "./budget.js";
import {
  type ClusterOptions,
  Connection,
  closedError,
  clusterOptionsSchema,
  jobIdOf,
  limited,
  nameSchema,
} from "./connection.js";
import { Bell, type ClusterEvent, eventReader } from "./events.js";
import { exportRun } from "./export.js";
import { inputSchema, type RunRecord, type RunStatus, recordOf, settingsSchema, statusOf, version } from "./status.js";
import { ValkeyStore } from "./valkey-store.js";
import { defaultKeep } from "./worker.js";

export interface ResumeOptions {
  /** For the whole run. A cap that is left out stays as it is, and `Infinity` lifts one. */
  readonly budget?: Budget;
  /** For a team, or the loops of a workflow. */
  readonly n_round?: number;
  /** For a StateGraph. */
  readonly maxSteps?: number;
}

export interface SubmitOptions extends ResumeOptions {
  /** A team's idea, a workflow's task or a graph's input. */
  readonly idea: string | Readonly<Record<string, unknown>>;
  /** Up to 128 letters, digits, _ and -. Submitted again, it gives the same run; with another idea, it is refused. By default a random one. */
  readonly id?: string;
  /** For a team. */
  readonly send_to?: string | readonly string[];
  /** For a Graph. */
  readonly attributes?: Readonly<Record<string, unknown>>;
  /** @internal */
  readonly isTyped?: boolean;
}

export interface ClusterResult
  extends Pick<RunStatus, "id" | "folder" | "output" | "usage" | "questions" | "warnings"> {
  readonly reason: StopReason;
  /** Of a Graph. */
  readonly attributes?: Readonly<Record<string, unknown>>;
  /** Of a workflow: what each node has given. */
  readonly outputs?: Readonly<Record<string, readonly string[]>>;
  /** Why what the run made is a failure, if it is one. */
  readonly failure?: string;
  /** Of a workflow: the loop that ran out of rounds. */
  readonly limit?: { readonly loop: readonly string[]; readonly n_round: number };
  /** Of a team: every message published. */
  readonly history?: readonly Message[];
}

interface Found {
  readonly record: RunRecord;
  readonly status: RunStatus;
}

const submitSchema = z.object({ ...inputSchema.shape, ...settingsSchema.shape, id: nameSchema.optional() });
const waitSchema = z.object({ signal: signalSchema });
const statusSchema = z.tuple([z.array(z.string()), z.array(z.string()), z.number()]);

/** Starts runs on workers, and follows them. It connects on first use; `close` it when you are done. */
export class Cluster {
  readonly #options: z.output<typeof clusterOptionsSchema>;
  readonly #closed = new AbortController();
  #connection: Promise<{ link: Connection; bell: Bell }> | undefined;

  constructor(options: ClusterOptions) {
    this.#options = checkOptions(clusterOptionsSchema, options, "new Cluster()");
    setMaxListeners(0, this.#closed.signal);
  }

  async submit(options: SubmitOptions): Promise<RunStatus> {
    const { id = newId(), ...given } = checkOptions(submitSchema, options, "cluster.submit()");
    const input = limited(JSON.stringify(inputSchema.parse(given)), "The idea");
    const settings = JSON.stringify({ ...settingsSchema.parse(given), budget: capChangesOf(options.budget) });
    const link = await this.link();
    if (!(options.id && (await this.#find(id)))) await link.reserve(id);
    const fields = ["version", version, "input", input, "settings", settings, "isFresh", 1];
    // The script saves a new run or leaves the known one alone, and gives whichever it is.
    const record = recordOf(id, await link.onRun("submit", id, fields));
    const other = differenceOf(record.input, JSON.parse(input));
    if (other) {
      const what = `The run ${id} was submitted before with ${other}.`;
      throw new TroupeError("INVALID_ARGUMENT", `${what} Nothing was started. Give this one an id of its own.`);
    }
    const status = await this.status(id);
    if (status.state === "queued") await link.enqueue(id);
    if (settings === "{}" || isDeepStrictEqual(record.settings, JSON.parse(settings))) return status;
    const what = `The run ${id} was submitted before, and keeps the limits that it has.`;
    const message = `${what} To change them, cancel it and resume it with the new ones.`;
    return { ...status, warnings: [...status.warnings, { code: "RECOVERY", message }] };
  }

  async status(id: string): Promise<RunStatus> {
    return (await this.#read(id)).status;
  }

  /** All runs that have not expired, newest first. */
  async list(): Promise<RunStatus[]> {
    const link = await this.link();
    const prefix = link.keyOf("run");
    const keys = await link.send(() => link.redis.scanStream({ match: `${prefix}*`, count: 1000 }).toArray());
    const found = await Promise.all(
      [...new Set(keys.flat() as string[])].map((key) => this.#find(key.slice(prefix.length))),
    );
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
    const link = await this.link();
    const snapshotPlace = link.keyOf("snapshot", id);
    const snapshot = name === "team" ? await link.send(() => link.redis.get(snapshotPlace)) : null;
    const history = snapshot === null ? undefined : historyOf({ snapshot, snapshotPlace });
    const details = { ...record.outcome?.details, ...(history && { history }) };
    return { id, reason: reason as StopReason, folder, output, usage, questions, warnings, ...details };
  }

  /** The run's recent events, and then each new one. It completes when the run stops. */
  events(id: string): Observable<ClusterEvent> {
    return this.eventsSince(id);
  }

  /** @internal `since` is from `now`. */
  eventsSince(id: string, since?: string): Observable<ClusterEvent> {
    const events = new Observable<ClusterEvent>((subscriber) => {
      const left = new AbortController();
      const follow = async (): Promise<unknown> => {
        const read = eventReader(await this.link(), id, since);
        return this.#untilStopped(id, left.signal, async () => {
          for (const event of await read()) subscriber.next(event);
        });
      };
      follow().then(
        () => subscriber.complete(),
        (error) => (this.#closed.signal.aborted ? subscriber.complete() : subscriber.error(error)),
      );
      return () => left.abort();
    });
    return new GuardedObservable(events, () =>
      guardWith(outsideRuns, (error) => {
        process.stderr.write(`troupe: A subscriber to the events of the run ${id} failed: ${messageOf(error)}\n`);
      }),
    );
  }

  /** Answers an open question; `questionId` is needed if there are several. A run that was waiting goes on. */
  async answer(id: string, answer: HumanAnswer, questionId?: string): Promise<void> {
    const question = chooseQuestion((await this.status(id)).questions, questionId);
    const link = await this.link();
    await giveAnswer(link, id, question, answer);
    await link.enqueue(id);
  }

  /** Stops a run as "aborted", and waits until it has. One that has already ended stays as it is. */
  async cancel(id: string): Promise<RunStatus> {
    const link = await this.link();
    await this.status(id);
    const keep = (await link.send(() => link.redis.get(link.keyOf("keep")))) ?? defaultKeep * 1000;
    // Again and again, in case its worker dies before it has heard.
    const cancel = async (): Promise<RunStatus | undefined> => {
      await link.onRun("cancel", id, [keep]);
      const status = await this.status(id);
      return status.state === "stopped" ? status : undefined;
    };
    const status = await (await this.#connect()).bell.until(id, cancel, this.#closed.signal);
    await link.send(() => link.queue.remove(jobIdOf(id)));
    // Someone may have resumed it meanwhile, and counted on that job.
    await link.wakeUnlessStopped(id);
    return status;
  }

  /** Carries on a run that failed, was cancelled, or ran out of rounds or budget. */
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
    // One that never began still has its first limits ahead of it, but for any that it failed over.
    const first = Object.entries(record.isFresh ? record.settings : {});
    const { budget: _, ...limits } = given;
    const settings = {
      ...Object.fromEntries(first.filter(([name]) => !record.outcome?.refused?.includes(name))),
      ...JSON.parse(JSON.stringify(limits)),
      budget: { ...(record.isFresh && record.settings.budget), ...capChangesOf(options.budget) },
    };
    const link = await this.link();
    await link.reserve(id);
    if ((await link.onRun("resume", id, [JSON.stringify(settings)])) && hasSettings)
      throw new TroupeError("INVALID_ARGUMENT", `Someone else has just resumed the run ${id}, with other limits.`);
    await link.enqueue(id);
    return this.status(id);
  }

  /** Copies a run, as it stands, to a folder that holds none. Gives the folder's full path. */
  async export(id: string, folder: string): Promise<string> {
    await this.status(id);
    const link = await this.link();
    const answers = await answersOf(link, id);
    return exportRun(await new ValkeyStore(link, id).peek(), answers, check(z.string().min(1), folder, "The folder"));
  }

  /** Ends the connection, and all waiting. The runs go on. */
  async close(): Promise<void> {
    this.#closed.abort(closedError());
    const connection = await this.#connection?.catch(() => {});
    connection?.bell.close();
    await connection?.link.close();
  }

  /** @internal By Valkey's clock. */
  async now(): Promise<string> {
    const link = await this.link();
    const [seconds, micro] = await link.send(() => link.redis.time());
    return String(Number(seconds) * 1000 + Math.floor(Number(micro) / 1000));
  }

  /** @internal True too if the server will not say. */
  async hasWorkers(): Promise<boolean> {
    return (await (await this.link()).queue.getWorkersCount().catch(() => 1)) > 0;
  }

  /** @internal */
  async link(): Promise<Connection> {
    return (await this.#connect()).link;
  }

  async #connect(): Promise<{ link: Connection; bell: Bell }> {
    this.#closed.signal.throwIfAborted();
    this.#connection ??= Connection.open(this.#options).then(
      (link) => ({ link, bell: new Bell(link) }),
      (error) => {
        this.#connection = undefined;
        throw error;
      },
    );
    return this.#connection;
  }

  /** `meanwhile` is called after each look at the state, so it misses nothing that came before the stop. */
  async #untilStopped(id: string, signal?: AbortSignal, meanwhile?: () => Promise<void>): Promise<Found> {
    const look = async (): Promise<Found | undefined> => {
      const found = await this.#read(id);
      await meanwhile?.();
      return found.status.state === "stopped" ? found : undefined;
    };
    const { bell } = await this.#connect();
    return bell.until(id, look, signal ? AbortSignal.any([signal, this.#closed.signal]) : this.#closed.signal);
  }

  async #read(id: string): Promise<Found> {
    const found = await this.#find(check(nameSchema, id, "The id of a run"));
    if (found) return found;
    const remedy = "Check the id and the queue. A run that has finished expires after a time.";
    throw new TroupeError("UNKNOWN_RUN", `The queue ${this.#options.queue} has no run ${id}. ${remedy}`);
  }

  async #find(id: string): Promise<Found | undefined> {
    const [fields, answered, leaseLeft] = statusSchema.parse(await (await this.link()).onRun("status", id));
    if (fields.length === 0) return undefined;
    const record = recordOf(id, fields);
    return { record, status: statusOf(id, record, answered, leaseLeft > 0) };
  }
}

function differenceOf(known: RunRecord["input"], given: RunRecord["input"]): string | undefined {
  const addresses = ({ send_to }: typeof known): unknown => send_to && new Set([send_to].flat());
  if (!isDeepStrictEqual(known.idea, given.idea)) return "another idea";
  if (!isDeepStrictEqual(addresses(known), addresses(given))) return "another send_to";
  return isDeepStrictEqual(known.attributes ?? {}, given.attributes ?? {}) ? undefined : "other attributes";
}
