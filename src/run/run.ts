import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate as nextTick } from "node:timers/promises";
import type { SharedRateLimiter } from "../llm/rate-limiter.js";
import type { RunIdentity, RunStore } from "../store/store.js";
import { causesOf, messageOf, pauseOf, type StopReason, TroupeError, withLocation } from "../util/errors.js";
import { newId } from "../util/ids.js";
import { hasConcealed, Secrets } from "../util/secrets.js";
import { messageToSave } from "../util/user-folders.js";
import { Ledger, type Usage } from "./budget/ledger.js";
import { Reservations } from "./budget/reservations.js";
import { Cancellation } from "./cancellation.js";
import type { RunPosition } from "./current-run.js";
import type { Warning } from "./events.js";
import { Journal } from "./journal.js";
import { Reporter } from "./reporting/reporter.js";
import { Tracer, tracedRun } from "./reporting/tracing.js";
import { warningToSave } from "./reporting/warnings.js";
import { ResumeOrder } from "./resume-order.js";
import { Saver } from "./saver.js";
import { type Recording, Step } from "./step.js";

export type RunStatus = StopReason | "new" | "running" | "failed";

export interface RunResult {
  readonly reason: StopReason;
  /** Set if the run is done and what it made is a failure, such as code whose tests do not pass. It says why. */
  readonly failure?: string;
  readonly usage: Usage;
  /** The folder to resume from, or false if the run is not saved. */
  readonly storage: string | false;
  /** Every distinct warning of the run, so that none is lost when nobody listened. */
  readonly warnings: readonly Warning[];
}

/** What a scheduler gives the kernel. */
export interface Schedule {
  /**
   * Sets the work up, before the first snapshot, so that a saved run always has its input. `settings` go into the
   * journal. With `isSaved`, nothing else has changed since the last stop, and a long run is spared a snapshot.
   */
  readonly begin: () => { readonly settings?: object; readonly isSaved?: boolean };
  /** Starts steps until none is left or one throws. */
  readonly play: (scope: Step) => Promise<StopReason>;
  /** The scheduler's state as a document. Needed only with a store. */
  readonly snapshot?: () => string;
}

const longestWithoutBreath = 20;

/** Set within a replay, for what outlasts runs and so knows none. */
export const replaying = new AsyncLocalStorage<true>();

/** One execution, from its first step to its last, however often it is stopped and resumed between them. */
export class Run {
  identity: RunIdentity = { id: newId(), started: new Date().toISOString() };
  /** "team", or the name of its graph. */
  name = "team";
  status: RunStatus = "new";
  /** How many requests to models have been sent and not ended. */
  requestsInFlight = 0;
  /** Set if it was started inside another run. */
  caller: RunPosition | undefined;
  tracer: Tracer | undefined;
  rateLimiter: SharedRateLimiter | undefined;
  /** Set where nobody watches the console, as on a worker. */
  isUnattended = false;
  store: RunStore | undefined;
  /** Set for a replay, in which nothing is performed, written or started. */
  recording: Recording | undefined;
  /** Where its files are, from the store's folder, once it has any. */
  savedWorkspace: string | undefined;
  /** Set once a key has been blanked in what is saved. Until then, no saved value is searched for blanks. */
  hasConcealedKeys = false;
  readonly secrets = new Secrets();
  readonly ledger = new Ledger();
  readonly reservations = new Reservations(this.ledger);
  readonly reporter = new Reporter(() => this.identity.id, this.secrets);
  readonly journal = new Journal((text) => this.scrubForStorage(text));
  readonly resumeOrder = new ResumeOrder();
  readonly cancellation = new Cancellation();
  readonly #pauses = new WeakSet<object>();
  readonly #badResults = new WeakMap<Error, string[]>();
  readonly #leftovers = new Set<Promise<unknown>>();
  readonly #closers: ((reason: StopReason | "failed") => unknown)[] = [];
  #driving = false;
  #saver: Saver | undefined;
  #lastBreath = performance.now();
  #breath: Promise<void> | undefined;

  constructor() {
    this.journal.follow(({ kind, value, usage }) => {
      if (usage) this.ledger.add(usage);
      if (kind === "workspace") this.savedWorkspace = value as string;
      if (kind === "start") this.status = "running";
      if (kind === "stop") this.status = (value as { reason: RunStatus }).reason;
    });
    this.reporter.onWarning = (warning) => {
      // At other times the next snapshot has it. Later, because a warning may be raised in the middle of a write.
      queueMicrotask(() => {
        if (this.store && this.#driving && this.status === "running")
          void this.journal.append({ kind: "warning", value: warningToSave(warning) });
      });
    };
  }

  get signal(): AbortSignal {
    return this.cancellation.signal;
  }

  get isRunning(): boolean {
    return this.#driving;
  }

  assertStopped(what: string): void {
    if (!this.#driving) return;
    throw new TroupeError("INVALID_ARGUMENT", `Cannot ${what} while the run is going on. Await it first.`);
  }

  /** Carries the run on until it stops, and says why it did. */
  async drive(schedule: Schedule, signal?: AbortSignal): Promise<RunResult> {
    this.assertStopped("start again");
    if (process.env.TROUPE_VALIDATING) {
      const remedy = "Export the team, and leave running it to `troupe run` or to another file.";
      throw new TroupeError(
        "INVALID_ARGUMENT",
        `It starts a run when it is imported, so it cannot be validated. ${remedy}`,
      );
    }
    this.#driving = true;
    const stopFollowing = this.cancellation.follow(signal, () => this.pause("ABORTED", "The run was cancelled."));
    try {
      this.tracer = Tracer.ifSetUp(this.identity.id, this.secrets.scrub, (message) =>
        this.reporter.warn({}, "CONFIG", message),
      );
      const play = (): Promise<StopReason> => tracedRun(this, () => this.#play(schedule));
      const reason = await (this.recording ? replaying.run(true, play) : play());
      const storage = this.store?.location ?? false;
      return { reason, usage: this.ledger.usage, storage, warnings: this.reporter.warnings };
    } catch (error) {
      throw this.secrets.scrubError(error);
    } finally {
      stopFollowing();
      this.#driving = false;
    }
  }

  /** Saves a snapshot in the middle of a run. While it is starting or stopping, it is saving one anyway. */
  async saveNow(): Promise<void> {
    await this.#saver?.saveNow();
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

  /** False for the pause of another run, which an action may have started by itself. */
  isPause(error: unknown): boolean {
    return this.#pauses.has(error as object);
  }

  /** A failure again, naming where it happened. A pause passes as it is. */
  withLocation(error: unknown, place: Parameters<typeof withLocation>[1]): unknown {
    return this.isPause(error) ? error : withLocation(error, place);
  }

  /** Of work that ran side by side: a failure outranks a cancel, and a cancel any other pause. Further failures become warnings. */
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

  /** Marks an error as the fault of these steps' results, which replay would only lead into again. */
  causedBy(paths: string[], error: TroupeError): TroupeError {
    this.#badResults.set(error, paths);
    return error;
  }

  /** Called only if the error ends an action. One that user code caught must be replayed as it happened. */
  discardCausesOf(error: unknown): void {
    const paths = causesOf(error).flatMap((link) => this.#badResults.get(link) ?? []);
    if (paths.length > 0) void this.journal.append({ kind: "discard", value: paths });
  }

  assertLive(): void {
    this.signal.throwIfAborted();
    if (this.journal.failure) throw this.journal.failure;
  }

  /** Steps that never wait would keep timers, signals and the cancel itself from being seen. This lets them in. */
  yieldToEventLoop(): Promise<void> | undefined {
    if (!this.#breath && performance.now() - this.#lastBreath < longestWithoutBreath) return undefined;
    this.#breath ??= nextTick().then(() => {
      this.#breath = undefined;
      this.#lastBreath = performance.now();
    });
    return this.#breath;
  }

  /** The run does not stop before this work has. */
  waitFor(work: Promise<unknown>): void {
    const done = (): boolean => this.#leftovers.delete(work);
    this.#leftovers.add(work);
    work.then(done, done);
  }

  /** Lets go of something, such as a child process, when the run next stops. */
  onStop(close: (reason: StopReason | "failed") => unknown): void {
    this.#closers.push(close);
  }

  scrubForStorage(text: string): string {
    const clean = this.secrets.conceal(text);
    if (clean !== text) {
      this.hasConcealedKeys = true;
      const message = "An API key appeared in a message, prompt or state. The saved run has [redacted] in its place.";
      // Later, because a subscriber must not act in the middle of a write.
      queueMicrotask(() => this.reporter.warn({}, "SECRET_REDACTED", message));
    }
    return clean;
  }

  /** JSON as the journal has it. Edits count the characters of this form. */
  asSaved(json: string): string {
    return this.store ? this.scrubForStorage(json) : json;
  }

  /** A value from a saved run, with the keys back in it that the config still has. */
  revealed<T>(saved: T): T {
    const json = (this.hasConcealedKeys && JSON.stringify(saved)) || "";
    if (!hasConcealed(json)) return saved;
    const whole = this.secrets.reveal(json);
    // Until the run starts, the config may yet be given.
    if (hasConcealed(whole) && this.#driving && !this.recording) {
      const what = "The saved run has [redacted] in place of a key that the config no longer has";
      this.reporter.warn({}, "RECOVERY", `${what}, so the texts that held that key go on without it.`);
    }
    return JSON.parse(whole);
  }

  async #play(schedule: Schedule): Promise<StopReason> {
    const { store, journal, reporter } = this;
    const saver = new Saver(store, journal, schedule.snapshot);
    this.#saver = saver;
    const { settings, isSaved } = await saver.open(this.identity, schedule.begin);
    let stop: { reason: StopReason } | { reason: "failed"; error: unknown };
    try {
      await saver.start({ ...this.ledger.start(), ...settings }, isSaved);
      reporter.emit({}, { type: "runStart", storage: store?.location ?? false });
      stop = { reason: await schedule.play(new Step(this)) };
    } catch (error) {
      stop = this.isPause(error) ? { reason: pauseOf(error) as StopReason } : { reason: "failed", error };
    }
    if ("error" in stop && this.recording?.takesFailure(stop.error)) stop = { reason: "aborted" };
    while (this.#leftovers.size > 0) await Promise.allSettled(this.#leftovers);

    for (const closed of await Promise.allSettled(this.#closers.splice(0).map(async (close) => close(stop.reason)))) {
      if (closed.status === "rejected") reporter.warn({}, "ALSO_FAILED", messageOf(closed.reason));
    }

    const message = store && "error" in stop ? messageToSave(this.secrets.scrub(messageOf(stop.error))) : undefined;
    await journal.append({ kind: "stop", value: { reason: stop.reason, error: codeOf(stop), message } });
    const lost = await saver.close();
    // The first failure is the one to act on. Trouble with saving must not hide it.
    if (lost && !("error" in stop)) stop = { reason: "failed", error: lost };
    else if (lost && codeOf(stop) !== "STORAGE_FAILED") reporter.warn({}, "RECOVERY", messageOf(lost));

    reporter.emit({}, { type: "runEnd", reason: stop.reason, error: codeOf(stop), usage: this.ledger.usage });
    if ("error" in stop) throw stop.error;
    return stop.reason;
  }
}

function codeOf(stop: { reason: string; error?: unknown }): TroupeError["code"] | undefined {
  return stop.error instanceof TroupeError ? stop.error.code : undefined;
}
