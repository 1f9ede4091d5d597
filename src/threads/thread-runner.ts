import { setImmediate as nextTick, setTimeout as sleep } from "node:timers/promises";
import { asTranscript } from "../agent/messages/transcript.js";
import type { CheckedSetup } from "../agent/run-options.js";
import type { AgentRun } from "../agent/services.js";
import { defaultMemoryPath } from "../memory/long-term-memory.js";
import type { RunEvent } from "../run/reporting/events.js";
import type { LockOptions, Store } from "../store/store.js";
import { sqliteStore } from "../stores/sqlite.js";
import type { Team } from "../team/team.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { Exchange } from "./exchange.js";
import {
  type KeyedRequest,
  type ListedThread,
  notTaken,
  type ThreadRequest,
  type ThreadResult,
  type ThreadState,
} from "./request.js";
import { readExchange, readMessages, type SavedExchange } from "./saved-exchange.js";
import { addUsage, listThreads, SavedThread } from "./saved-thread.js";
import { deleteFiles, mergeFiles } from "./thread-files.js";

export interface RunnerSettings {
  /** A store, or the path of a SQLite file. */
  readonly store: Store | string;
  readonly makeTeam: () => Promise<Team>;
  readonly setup: CheckedSetup;
  readonly maxHistory: number;
}

/** What a call has besides its request. */
export interface CallHooks {
  /** Ends the wait for the thread too, and the message is then not taken. */
  readonly signal?: AbortSignal;
  /** Stops only the exchange. The runner aborts it too, for whatever else stops that. */
  readonly cancel?: AbortController;
  readonly onEvent?: (event: RunEvent) => void;
  /** Set on a worker. `isRetry` says that another worker began this call, and did not finish it. */
  readonly worker?: { readonly setup: CheckedSetup; readonly isRetry: boolean; onRun(run: AgentRun): void };
}

/** How often a cancel tells whoever has the thread to stop, in milliseconds. */
const interruptInterval = 50;
const readsAtOnce = 50;

/** Does the work of `Threads` in this process. All that changes a thread first waits for its lock. */
export class ThreadRunner {
  readonly #settings: RunnerSettings;
  readonly #store: Store;

  constructor(settings: RunnerSettings) {
    const { store } = settings;
    this.#settings = settings;
    this.#store = typeof store === "string" ? sqliteStore(store) : store;
  }

  async run(request: ThreadRequest, hooks: CallHooks): Promise<ThreadResult> {
    const thread = new SavedThread(this.#store, request.id);
    const { signal, cancel: stop = new AbortController(), onEvent, worker } = hooks;
    const abort = (): void => stop.abort();
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();
    try {
      const lock = { signal, onInterrupt: abort };
      return await withLock(thread, lock, () => this.#run(thread, request, { signal: stop.signal, onEvent, worker }));
    } catch (error) {
      if (signal?.aborted && error === signal.reason) return notTaken();
      throw error;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  /** The result so far of the call with this key, if it was taken. */
  async find(request: KeyedRequest): Promise<ThreadResult | undefined> {
    const thread = new SavedThread(this.#store, request.id);
    await thread.read("peek");
    return (await findByKey(thread, request))?.saved.result([]);
  }

  async get(id: string, exchanges = Infinity): Promise<ThreadState | undefined> {
    const thread = new SavedThread(this.#store, id);
    await thread.read("peek");
    if (thread.last === 0) return undefined;
    let latest = await readExchange(thread.exchange(thread.last));
    const isRunning = latest?.status === "running" && (await latest.isOwned());
    // It may have stopped in between.
    if (latest?.status === "running" && !isRunning) latest = await readExchange(thread.exchange(thread.last));
    const history: SavedExchange["messages"][] = [];
    for (let number = Math.max(thread.last - exchanges, 0) + 1; number <= thread.last; number++) {
      history.push(number === thread.last ? (latest?.messages ?? []) : await readMessages(thread.exchange(number)));
      // SQLite never waits, so a long thread would hold up all others.
      if (number % readsAtOnce === 0) await nextTick();
    }
    const status = latest?.status ?? "done";
    return {
      history: asTranscript(history.flat()),
      questions: latest?.questions ?? [],
      usage: latest ? addUsage(thread.earlierUsage, latest.usage) : thread.earlierUsage,
      reason: status !== "running" && status !== "new" ? status : isRunning ? "running" : "interrupted",
    };
  }

  list(): Promise<ListedThread[]> {
    return listThreads(this.#store);
  }

  cancel(id: string): Promise<void> {
    return this.#afterInterrupting(id, async (thread) => {
      await thread.read("load");
      if (thread.last === 0) return;
      const exchange = await this.#newExchange(thread);
      await withLatest(thread, exchange, async (isLoaded) => isLoaded && exchange.cancel());
    });
  }

  delete(id: string): Promise<boolean> {
    return this.#afterInterrupting(id, async (thread) => {
      const { workspace, files } = await this.#newExchange(thread);
      // After a kill, the record may lack the file of an agent in a tool.
      const current = { workspaces: [workspace], memories: [...files.memories, defaultMemoryPath] };
      await deleteFiles(thread.name, mergeFiles(await thread.findFiles(), current));
      return thread.delete();
    });
  }

  async #run(thread: SavedThread, given: ThreadRequest, hooks: CallHooks): Promise<ThreadResult> {
    await thread.read("load");
    let request = given;
    const seen = await findByKey(thread, given);
    if (seen) {
      const { saved, isLatest } = seen;
      const isUnanswered = given.kind === "answer" && saved.questions.some(({ id }) => id === given.question);
      const wasHandedBack = hooks.worker?.isRetry && saved.status === "aborted" && !saved.wasWithdrawn();
      if (!isLatest || !(isUnanswered || wasHandedBack || saved.status === "running"))
        return saved.result((await this.#settings.makeTeam()).roles);
      if (!isUnanswered) request = { ...given, kind: "resume" };
    }
    if (request.kind !== "send" && thread.last === 0) throw unknownThread(thread);

    const exchange = await this.#newExchange(thread, hooks);
    const subscription = hooks.onEvent && exchange.run.reporter.events$.subscribe(hooks.onEvent);
    try {
      return await withLatest(thread, exchange, (isLoaded) => {
        if (request.kind === "send") return this.#send(thread, exchange, request, hooks);
        if (!isLoaded) throw unknownThread(thread);
        return this.#carryOn(thread, exchange, request, hooks);
      });
    } finally {
      subscription?.unsubscribe();
    }
  }

  async #send(
    thread: SavedThread,
    exchange: Exchange,
    request: ThreadRequest & { kind: "send" },
    { signal, worker }: CallHooks,
  ): Promise<ThreadResult> {
    const { run } = exchange;
    const defaults = { ...worker?.setup, ...definedIn(this.#settings.setup) };
    const { message: idea, n_round, budget = defaults.budget, context = defaults.context } = request;
    const { usage } = run.ledger;
    await thread.createIfNew(exchange.files);
    if (run.status !== "new") await exchange.supersede();
    else if (thread.last > 0)
      run.reporter.warn(
        {},
        "RECOVERY",
        "The latest exchange of this thread was deleted, so its roles remember nothing.",
      );
    const handle = thread.exchange(thread.last + 1);
    exchange.beginNext(handle);
    if (request.key !== undefined) await thread.saveKey(keyOf(request), thread.last + 1, run.identity.id);
    return thenTidy(exchange.launch({ idea, n_round }, { signal, budget, context }), async (hasResult) => {
      if (hasResult || (await handle.exists())) {
        thread.advance(usage);
        await thread.save(exchange.files);
      } else if (thread.last === 0) await thread.delete();
    });
  }

  async #carryOn(
    thread: SavedThread,
    exchange: Exchange,
    request: ThreadRequest,
    hooks: CallHooks,
  ): Promise<ThreadResult> {
    const { run } = exchange;
    if (request.kind === "answer") {
      run.services.questions.answer(request.answer, request.question);
      if (request.key !== undefined) await thread.saveKey(keyOf(request), thread.last, run.identity.id);
    }
    if (run.status === "done") return exchange.doneResult();
    const { n_round, budget, context } = request;
    return thenTidy(exchange.launch({ n_round }, { signal: hooks.signal, budget, context }), () =>
      thread.save(exchange.files),
    );
  }

  async #newExchange({ name }: SavedThread, { worker }: CallHooks = {}): Promise<Exchange> {
    const { makeTeam, setup: own, maxHistory } = this.#settings;
    const use = worker?.setup.use && own.use ? { use: [...worker.setup.use, ...own.use] } : undefined;
    // These two are defaults of a new message. They must not replace what a saved exchange has.
    const { budget: _, context: __, ...setup } = { ...worker?.setup, ...definedIn(own), ...use };
    const exchange = new Exchange(await makeTeam(), name, setup, maxHistory);
    worker?.onRun(exchange.run);
    return exchange;
  }

  /** Stops the calls that are before it in the thread's queue, one by one as they get their turn. */
  async #afterInterrupting<T>(id: string, work: (thread: SavedThread) => Promise<T>): Promise<T> {
    const thread = new SavedThread(this.#store, id);
    const waiting = new AbortController();
    const { signal } = waiting;
    const interrupt = async (): Promise<void> => {
      while (await sleep(interruptInterval, true, { signal }).catch(() => false)) await thread.handle.interrupt?.();
    };
    // If the store is down, the lock reports that.
    const interrupting = interrupt().catch(() => {});
    try {
      return await withLock(thread, {}, async () => {
        waiting.abort();
        await interrupting;
        return work(thread);
      });
    } finally {
      waiting.abort();
    }
  }
}

async function withLock<T>({ handle }: SavedThread, options: LockOptions, work: () => Promise<T>): Promise<T> {
  const release = await handle.lock?.(options);
  return work().finally(release);
}

/** Loads the latest exchange. If the store gives it a lock of its own, a process that has lost the thread's may still hold that. */
async function withLatest<T>(
  thread: SavedThread,
  exchange: Exchange,
  work: (isLoaded: boolean) => Promise<T>,
): Promise<T> {
  const handle = thread.exchange(thread.last);
  if (thread.last === 0 || !(await handle.exists())) return work(false);
  const release = await handle.lock?.();
  try {
    await exchange.load(handle);
    return await work(true);
  } finally {
    await release?.();
  }
}

function keyOf({ kind, key }: KeyedRequest): string {
  return `${kind} ${key}`;
}

async function findByKey(
  thread: SavedThread,
  request: KeyedRequest,
): Promise<{ saved: SavedExchange; isLatest: boolean } | undefined> {
  const record = request.key === undefined ? undefined : await thread.findKey(keyOf(request));
  if (!record || record.exchange > thread.last) return undefined;
  const saved = await readExchange(thread.exchange(record.exchange));
  if (saved) return saved.runId === record.runId ? { saved, isLatest: record.exchange === thread.last } : undefined;
  const what = "A message with this key was taken before, and its exchange has been deleted since.";
  throw new TroupeError("UNKNOWN_RUN", `${what} To send it again, give it another key.`);
}

/** The exchange is saved whole by then, and the next call can do without `tidy`. So its error must not hide the outcome. */
async function thenTidy(
  work: Promise<ThreadResult>,
  tidy: (hasResult: boolean) => Promise<void>,
): Promise<ThreadResult> {
  const result = await work.catch(async (error) => {
    await tidy(false).catch(() => {});
    throw error;
  });
  return tidy(true).then(
    () => result,
    (error) => ({ ...result, warnings: [...result.warnings, { code: "RECOVERY", message: messageOf(error) }] }),
  );
}

function definedIn(setup: CheckedSetup): CheckedSetup {
  return Object.fromEntries(Object.entries(setup).filter(([, value]) => value !== undefined));
}

function unknownThread({ id }: SavedThread): TroupeError {
  const what = `The store has no exchange of the thread ${JSON.stringify(id.slice(0, 100))}.`;
  return new TroupeError("UNKNOWN_RUN", `${what} Check the id, or begin the thread with send().`);
}
