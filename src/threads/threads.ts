import { resolve } from "node:path";
import { z } from "zod";
import { type AttachmentInputs, attachmentInputsSchema, hasAttachments } from "../agent/attachments/attachments.js";
import { addressesSchema, isMessage, type Message, type Named, toMessage } from "../agent/message.js";
import { type RunOptions, type RunSetup, runOptionsSchema, runSetupSchema } from "../agent/run-options.js";
import type { HumanAnswer } from "../human/question.js";
import { freezeContext } from "../run/context/run-context.js";
import { type Store, storeSchema } from "../store/store.js";
import { type Migration, migrationSchema } from "../team/migration/migration.js";
import { isTeamOrRole } from "../team/nested/to-team.js";
import { TroupeError } from "../util/errors.js";
import { newId } from "../util/ids.js";
import { copyJson } from "../util/json.js";
import { check, checkOptions } from "../util/validate.js";
import { runOnCluster, type ThreadCluster } from "./on-cluster.js";
import {
  idSchema,
  type KeyedRequest,
  type ListedThread,
  notTaken,
  settingsSchema,
  type ThreadRequest,
  type ThreadResult,
  type ThreadState,
} from "./request.js";
import { type TeamSource, teamMaker } from "./team-source.js";
import type { CallHooks, RunnerSettings, ThreadRunner } from "./thread-runner.js";

/** The options of `new Threads()`. `budget` is for each exchange, and `context` for each message that has none. */
export interface ThreadsOptions extends RunSetup {
  /** Where the threads are saved. By default the SQLite file storage/threads.db. */
  readonly store?: Store;
  /** The most messages that a role's prompt holds beside the summary of the older ones. By default 200. */
  readonly maxHistory?: number;
  /** Applied to each thread that has any of the old names. */
  readonly migrate?: Migration;
  /** A cluster whose workers run the exchanges. They must serve threads on the same store. */
  readonly cluster?: ThreadCluster;
}

/** A user's message to a thread. A path among its images or files is rejected, and is never read. */
export interface ThreadMessage extends AttachmentInputs {
  /** The text. By default `data` as JSON. */
  readonly content?: string;
  /** Structured content. It must be JSON. */
  readonly data?: unknown;
}

/** The options of `threads.resume`. */
export interface ThreadResumeOptions extends Pick<RunOptions, "budget" | "context" | "signal" | "onEvent"> {
  /** The most rounds to run. By default 100. */
  readonly n_round?: number;
}

/** The options of `threads.answer`. */
export interface ThreadAnswerOptions extends ThreadResumeOptions {
  /**
   * An idempotency key. A call with a key that the thread has seen returns that exchange's result, and adds nothing.
   */
  readonly key?: string;
}

/** The options of `threads.send`. */
export interface ThreadSendOptions extends ThreadAnswerOptions {
  /** Who gets the message. By default everyone. */
  readonly send_to?: Named | readonly Named[];
}

/** @internal */
export const threadsKey = Symbol.for("troupe.threads");
/** @internal */
export const findKey = Symbol.for("troupe.findByKey");
/** @internal */
export const settingsKey = Symbol.for("troupe.threadSettings");

/** Built on first use, so that importing this package stays quick. */
const createSchemas = () => {
  const answer = settingsSchema.extend(runOptionsSchema.pick({ signal: true, onEvent: true }).shape);
  const isCluster = (given: unknown): boolean => typeof (given as ThreadCluster | undefined)?.submit === "function";
  return {
    source: z.custom<TeamSource>(
      (given) => typeof given === "function" || isTeamOrRole(given),
      "expected a function that makes a Team",
    ),
    options: runSetupSchema.extend({
      store: storeSchema
        .refine((store) => Boolean(store.run("thread").lock), "it has no lock(), which threads need")
        .optional(),
      maxHistory: z.union([z.int().min(4), z.literal(Infinity)], "expected a whole number, 4 or more").default(200),
      migrate: migrationSchema.optional(),
      cluster: z.custom<ThreadCluster>(isCluster, "expected a Cluster, which troupe/cluster exports").optional(),
    }),
    // A client must not choose the sender or the cause, or it could speak as a role.
    message: attachmentInputsSchema.extend({ content: z.string().optional(), data: z.unknown().optional() }),
    send: answer.extend({ send_to: addressesSchema.optional() }),
    answer,
    resume: answer.omit({ key: true }),
    get: z.object({ exchanges: z.int().nonnegative().optional() }),
  };
};
let builtSchemas: ReturnType<typeof createSchemas> | undefined;
const schemas = (): ReturnType<typeof createSchemas> => (builtSchemas ??= createSchemas());

/** A call of this process that has not ended. */
interface OpenCall {
  readonly cancel: AbortController;
  readonly ended: Promise<unknown>;
}

/**
 * Conversations with a team or a role, each under an id. Each `send` adds a user message and runs the team to answer
 * it, which is one exchange. Threads are saved in a store, so they last across requests, processes and deploys.
 */
export class Threads {
  readonly #settings: RunnerSettings;
  readonly #cluster: ThreadCluster | undefined;
  /** By the id of the thread, oldest first. An idle thread is not in here. */
  readonly #open = new Map<string, Set<OpenCall>>();
  #runner: Promise<ThreadRunner> | undefined;

  constructor(makeTeam: TeamSource, options: ThreadsOptions = {}) {
    const source = check(schemas().source, makeTeam, "new Threads()");
    const { store, maxHistory, migrate, cluster, ...setup } = checkOptions(schemas().options, options, "new Threads()");
    this.#settings = {
      store: store ?? resolve("storage/threads.db"),
      makeTeam: teamMaker(source, migrate),
      setup,
      maxHistory,
    };
    this.#cluster = cluster;
  }

  /** Adds a message to a thread, which is created if it is new, and runs the team. Unfinished work is abandoned. */
  async send(id: string, message: string | ThreadMessage, options: ThreadSendOptions = {}): Promise<ThreadResult> {
    const { send_to, signal, onEvent, ...settings } = checkOptions(schemas().send, options, "threads.send()");
    const request = { ...settings, kind: "send", id: checkId(id), message: newMessage(message, send_to) } as const;
    return this.#call(request, { signal, onEvent });
  }

  /** Answers an open question of the latest exchange, which then continues. */
  async answer(
    id: string,
    questionId: string,
    answer: HumanAnswer,
    options: ThreadAnswerOptions = {},
  ): Promise<ThreadResult> {
    const { signal, onEvent, ...settings } = checkOptions(schemas().answer, options, "threads.answer()");
    const question = check(idSchema, questionId, "The id of the question");
    if (answer === undefined || answer === null)
      throw new TroupeError("INVALID_ARGUMENT", "The answer is missing. Call threads.answer(id, questionId, answer).");
    const given = { question, answer: copyJson(answer, "The answer") };
    return this.#call({ ...settings, ...given, kind: "answer", id: checkId(id) }, { signal, onEvent });
  }

  /** Resumes the latest exchange after a failure, a cancel, a kill or the end of its budget. */
  async resume(id: string, options: ThreadResumeOptions = {}): Promise<ThreadResult> {
    const { signal, onEvent, ...settings } = checkOptions(schemas().resume, options, "threads.resume()");
    return this.#call({ ...settings, kind: "resume", id: checkId(id) }, { signal, onEvent });
  }

  /** Reads a thread, even while it runs. With `exchanges`, the history is that of only so many of the latest. */
  async get(id: string, options: { readonly exchanges?: number } = {}): Promise<ThreadState | undefined> {
    const { exchanges } = checkOptions(schemas().get, options, "threads.get()");
    return (await this.#loadRunner()).get(checkId(id), exchanges);
  }

  /** Lists the threads, the most recently updated first. */
  async list(): Promise<ListedThread[]> {
    return (await this.#loadRunner()).list();
  }

  /** Stops what was sent before, in any process, and withdraws the open questions. It resolves once that is done. */
  async cancel(id: string): Promise<void> {
    this.#cancelOpenCalls(checkId(id));
    return (await this.#loadRunner()).cancel(id);
  }

  /** Cancels a thread, and deletes it with its workspace. Returns whether it was there. */
  async delete(id: string): Promise<boolean> {
    this.#cancelOpenCalls(checkId(id));
    return (await this.#loadRunner()).delete(id);
  }

  /** @internal For `troupe check`. */
  get [settingsKey](): RunnerSettings {
    return this.#settings;
  }

  /** @internal The result so far of the call with this key, if it was taken. */
  async [findKey](request: KeyedRequest): Promise<ThreadResult | undefined> {
    return (await this.#loadRunner()).find(request);
  }

  /** @internal Carries out a request in this process, for a worker. */
  async [threadsKey](request: ThreadRequest, hooks: CallHooks): Promise<ThreadResult> {
    return (await this.#loadRunner()).run(request, hooks);
  }

  /** Every method waits for this alone before it asks for the lock, so calls are taken in their order. */
  #loadRunner(): Promise<ThreadRunner> {
    this.#runner ??= import("./thread-runner.js").then(({ ThreadRunner }) => new ThreadRunner(this.#settings));
    return this.#runner;
  }

  async #call(given: ThreadRequest, hooks: CallHooks): Promise<ThreadResult> {
    const request = given.context ? { ...given, context: freezeContext(given.context) } : given;
    const calls = this.#open.get(request.id) ?? new Set();
    const cancel = new AbortController();
    const all = { cancel, ...hooks };
    const work = this.#cluster
      ? this.#callWorker(this.#cluster, request, all, [...calls].at(-1))
      : this[threadsKey](request, all);
    const call = { cancel, ended: work.catch(() => {}) };
    this.#open.set(request.id, calls.add(call));
    try {
      return await work;
    } finally {
      if (calls.delete(call) && calls.size === 0) this.#open.delete(request.id);
    }
  }

  async #callWorker(
    cluster: ThreadCluster,
    given: ThreadRequest,
    hooks: CallHooks,
    earlier?: OpenCall,
  ): Promise<ThreadResult> {
    // Two workers could take two jobs in either order.
    await earlier?.ended;
    // With a key, a worker that takes over finds the exchange, and does not add the message again.
    const request = { ...given, key: given.key ?? newId() };
    const signals = [hooks.signal, hooks.cancel?.signal].filter((signal) => signal !== undefined);
    const result = await runOnCluster(cluster, request, signals, hooks.onEvent);
    return result ?? (await this[findKey](request)) ?? notTaken();
  }

  #cancelOpenCalls(id: string): void {
    for (const { cancel } of this.#open.get(id) ?? []) cancel.abort();
  }
}

function checkId(id: string): string {
  return check(idSchema, id, "The id of a thread");
}

/** It is checked before the thread is touched, so that a bad one withdraws nothing. */
function newMessage(input: string | ThreadMessage, send_to: ThreadSendOptions["send_to"]): Message {
  const given = typeof input === "string" ? { content: input } : isMessage(input) ? contentOf(input) : input;
  const message = toMessage({ send_to, ...checkOptions(schemas().message, given, "The message") });
  if (message.content.trim() !== "" || hasAttachments(message)) return message;
  throw new TroupeError("INVALID_ARGUMENT", "The message is empty. Give it text, an image or a file.");
}

function contentOf({ content, data, images, files }: Message): ThreadMessage {
  return { content, data, images, files };
}
