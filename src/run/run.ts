import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate as nextTick } from "node:timers/promises";
import type { RunIdentity, RunStore } from "../store/store.js";
import { causeChain, messageOf, type StopReason, TroupeError, withLocation } from "../util/errors.js";
import { newId } from "../util/ids.js";
import { hasConcealed, Secrets } from "../util/secrets.js";
import { Ledger } from "./budget/ledger.js";
import type { SharedRateLimiter } from "./budget/rate-limiter.js";
import { Reservations } from "./budget/reservations.js";
import { Cancellation } from "./cancellation.js";
import { type SavedContext, type UnsavedOptions, unsavedOptionsIn } from "./context/run-context.js";
import { Summaries } from "./context/summaries.js";
import type { RunStatus } from "./entries.js";
import { Journal } from "./journal.js";
import { ResumeOrder } from "./parallel/resume-order.js";
import type { RenamedSteps } from "./recovery/renames.js";
import { Reporter } from "./reporting/reporter.js";
import type { Tracer } from "./reporting/tracing.js";
import { warningToSave } from "./reporting/warnings.js";
import type { Saver } from "./saver.js";

/** Where some code is: in a run, and in one of its steps if it is the user's code. */
export interface RunPosition {
  readonly run: Run;
  readonly step?: { stopWith(pause: unknown): void };
}

// Shared by all copies of this package, since the command and a worker may launch a team that another copy made.
const key = Symbol.for("troupe.position");
const shared = globalThis as { [key]?: AsyncLocalStorage<RunPosition | undefined> };
shared[key] ??= new AsyncLocalStorage();
const current = shared[key];

export function withPosition<T>(position: RunPosition, body: () => T): T {
  return current.run(position, body);
}

/** A run that `body` starts is no part of another. */
export function outsideRuns<T>(body: () => T): T {
  return current.run(undefined, body);
}

/** The calling code, and then the code that started each run around it. Only runs that are going on count. */
export function enclosingPositions(first = current.getStore()): RunPosition[] {
  const positions: RunPosition[] = [];
  for (let position = first; position?.run.isRunning; position = position.run.caller) positions.push(position);
  return positions;
}

export function activeRuns(): Run[] {
  return enclosingPositions().map(({ run }) => run);
}

const maxBusyMilliseconds = 20;

/**
 * One run, from its first step to its last, however often it is stopped and resumed between them.
 * The kernel only carries its `services`. The layers above say what they are.
 */
export class Run<Services = unknown> {
  identity: RunIdentity = { id: newId(), started: new Date().toISOString() };
  /** "team", or the name of its graph. */
  readonly name: string;
  /** What the journal says of it. */
  status: RunStatus = "new";
  /** What this process is doing with it. Set by `runUntilStop`, like the next three. */
  phase: "stopped" | "starting" | "scheduling" | "stopping" = "stopped";
  /** Set if it was started inside another run. */
  caller: RunPosition | undefined;
  tracer: Tracer | undefined;
  saver: Saver | undefined;
  store: RunStore | undefined;
  rateLimiter: SharedRateLimiter | undefined;
  /** Set where nobody watches the console, as on a worker. */
  isUnattended = false;
  /** Set if it must change nothing that outlasts it, such as long-term memory. */
  isDryRun = false;
  /** Called before another run starts inside this one. It may refuse that by throwing. */
  beforeInnerRun: (() => void) | undefined;
  renamedSteps: RenamedSteps | undefined;
  /** How many requests to models have been sent and not ended. */
  requestsInFlight = 0;
  /** Where its files are, from the store's folder, once it has any. */
  savedWorkspace: string | undefined;
  /** The `context` option, as it is saved. */
  context: SavedContext | undefined;
  /** The one that the journal has. A `start` entry holds `context` only if it is another. */
  recordedContext: SavedContext | undefined;
  /** Saved, so that a resume does not lose a guard or a database unnoticed. */
  unsavedOptions: UnsavedOptions = {};
  /** Set once a key has been concealed in what is saved. Until then, no saved value is searched for such keys. */
  hasConcealedKeys = false;
  readonly secrets = new Secrets();
  readonly ledger = new Ledger();
  readonly summaries = new Summaries();
  readonly reservations = new Reservations(this.ledger);
  readonly reporter = new Reporter(() => this.identity.id, this.secrets, outsideRuns);
  readonly journal = new Journal((json) => this.conceal(json));
  readonly resumeOrder = new ResumeOrder();
  readonly cancellation = new Cancellation();
  readonly services: Services;
  readonly #pauses = new WeakSet<object>();
  readonly #badResults = new WeakMap<Error, string[]>();
  readonly #background = new Set<Promise<unknown>>();
  readonly #stopHandlers: ((reason: StopReason | "failed") => unknown)[] = [];
  #lastYield = performance.now();
  #yielding: Promise<void> | undefined;

  constructor(name: string, createServices: (run: Run) => Services) {
    this.name = name;
    this.journal.subscribe(({ kind, value, usage }) => {
      if (usage) this.ledger.add(usage);
      if (kind === "call") this.summaries.follow(value);
      if (kind === "workspace") this.savedWorkspace = value;
      if (kind === "start") {
        this.status = "running";
        this.context = value.context ?? this.context;
        this.recordedContext = value.context ?? this.recordedContext;
        this.unsavedOptions = unsavedOptionsIn(value);
      }
      if (kind === "stop") this.status = value.reason;
    });
    // V8 keeps a function that is assigned straight to a property, and so the run, until a full garbage collection.
    const saveWarning: Reporter["onWarning"] = (warning) => {
      // At other times the next snapshot has it. Later, because a warning may be raised in the middle of a write.
      queueMicrotask(() => {
        if (this.store && this.isRunning && this.status === "running")
          void this.journal.append({ kind: "warning", value: warningToSave(warning) });
      });
    };
    this.reporter.onWarning = saveWarning;
    this.services = createServices(this);
  }

  get signal(): AbortSignal {
    return this.cancellation.signal;
  }

  get isRunning(): boolean {
    return this.phase !== "stopped";
  }

  assertStopped(what: string): void {
    if (!this.isRunning) return;
    throw new TroupeError("INVALID_ARGUMENT", `Cannot ${what} while the run is going on. Await it first.`);
  }

  /** Throws if nothing new may start: the run is cancelled, or one more answer could not be saved. */
  assertLive(): void {
    this.journal.reserve(this.requestsInFlight + 1);
    if (this.cancellation.isAborted) throw this.signal.reason;
    if (this.journal.failure) throw this.journal.failure;
  }

  /** An error that stops this run without failing it. */
  pause(code: "BUDGET" | "WAITING" | "ABORTED" | "LIMIT", message: string): TroupeError {
    const error = new TroupeError(code, message);
    this.#pauses.add(error);
    return error;
  }

  budgetSpent(cap = this.ledger.exhausted()): TroupeError {
    return this.pause("BUDGET", `The budget of ${cap} is spent.`);
  }

  /**
   * False for the pause of another run, which an action may have started by itself. Inside the run, a failure of
   * the store counts as a pause, so that no `catch` can turn it into a saved result.
   */
  isPause(error: unknown): boolean {
    if (this.phase === "scheduling" && error !== undefined && error === this.journal.failure) return true;
    return this.#pauses.has(error as object);
  }

  /** A failure again, naming where it happened. A pause passes as it is. */
  withLocation(error: unknown, place: Parameters<typeof withLocation>[1]): unknown {
    return this.isPause(error) ? error : withLocation(error, place);
  }

  /** Of work that ran in parallel: a failure outranks a cancel, and a cancel any other pause. Further failures become warnings. */
  throwMostSevere(errors: readonly unknown[]): void {
    if (errors.length === 0) return;
    const [failure, ...others] = errors.filter((error) => !this.isPause(error));
    for (const other of others) this.reporter.warn({}, "ALSO_FAILED", messageOf(other));
    throw failure ?? (this.signal.aborted ? this.signal.reason : errors[0]);
  }

  /** Waits for all the work, and only then throws what went wrong with any of it. */
  async settle<T>(work: readonly Promise<T>[]): Promise<T[]> {
    const settled = await Promise.allSettled(work);
    this.throwMostSevere([...new Set(settled.flatMap((one) => (one.status === "rejected" ? [one.reason] : [])))]);
    return settled.map((one) => (one as PromiseFulfilledResult<T>).value);
  }

  /** Marks an error as caused by these steps' results. A resume that used them would only fail again. */
  causedBy(paths: string[], error: TroupeError): TroupeError {
    this.#badResults.set(error, paths);
    return error;
  }

  /** Called only if the error ends an action. One that user code caught must happen again on a resume. */
  discardCausesOf(error: unknown): void {
    const paths = causeChain(error).flatMap((link) => this.#badResults.get(link) ?? []);
    if (paths.length > 0) void this.journal.append({ kind: "discard", value: paths });
  }

  /** Steps that never wait would keep timers, signals and the cancel itself from being seen. */
  yieldToEventLoop(): Promise<void> | undefined {
    if (!this.#yielding && performance.now() - this.#lastYield < maxBusyMilliseconds) return undefined;
    this.#yielding ??= nextTick().then(() => {
      this.#yielding = undefined;
      this.#lastYield = performance.now();
    });
    return this.#yielding;
  }

  /** The run does not stop before this work has. */
  waitFor(work: Promise<unknown>): void {
    const done = (): boolean => this.#background.delete(work);
    this.#background.add(work);
    work.then(done, done);
  }

  /** Releases something, such as a child process, when the run next stops. */
  onStop(handler: (reason: StopReason | "failed") => unknown): void {
    this.#stopHandlers.push(handler);
  }

  /** Waits for what `waitFor` was given, and then calls what `onStop` was given. */
  async cleanUp(reason: StopReason | "failed"): Promise<void> {
    while (this.#background.size > 0) await Promise.allSettled(this.#background);
    const handled = await Promise.allSettled(this.#stopHandlers.splice(0).map(async (handler) => handler(reason)));
    for (const one of handled)
      if (one.status === "rejected") this.reporter.warn({}, "ALSO_FAILED", messageOf(one.reason));
  }

  /** JSON as it is saved: with a mark in place of each API key. */
  conceal(json: string): string {
    const clean = this.secrets.conceal(json);
    if (clean !== json) {
      this.hasConcealedKeys = true;
      const message = "An API key appeared in a message, prompt or state. The saved run has [redacted] in its place.";
      // Later, because a subscriber must not act in the middle of a write.
      queueMicrotask(() => this.reporter.warn({}, "SECRET_REDACTED", message));
    }
    return clean;
  }

  /** A value from a saved run, with the keys back in it that the config still has. */
  reveal<T>(saved: T): T {
    const json = (this.hasConcealedKeys && JSON.stringify(saved)) || "";
    if (!hasConcealed(json)) return saved;
    const whole = this.secrets.reveal(json);
    // Until the run starts, the config may yet be given.
    if (hasConcealed(whole) && this.isRunning) {
      const what = "The saved run has [redacted] in place of a key that the config no longer has";
      this.reporter.warn({}, "RECOVERY", `${what}, so the texts that held that key go on without it.`);
    }
    return JSON.parse(whole);
  }
}
