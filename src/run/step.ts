import { setImmediate as nextTick } from "node:timers/promises";
import type { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import type { Cancellation } from "./cancellation.js";
import type { Entry, EntryValues, FinishedStep, NewEntry, StepKind } from "./entries.js";
import { currentBranch, currentTick } from "./parallel/branch.js";
import { type OrderedCall, StepOrder } from "./parallel/step-order.js";
import { joinPath } from "./paths.js";
import type { EventBody, Place, WarningCode } from "./reporting/events.js";
import type { Run } from "./run.js";
import { describeFailure, errorToSave, parseResult } from "./saved-result.js";

/** What is saved beside a step's value. */
export type StepNotes = Pick<Entry, "usage" | "prompt" | "from">;

export interface ValueSpec<T> {
  readonly kind: StepKind;
  /** Unique within the enclosing step. */
  readonly name: string;
  /** Checks a result that comes back from storage. */
  readonly schema: z.ZodType<T>;
}

export interface StepSpec<T> extends ValueSpec<T> {
  /** By default that of the enclosing step. */
  readonly place?: Place;
  /** Saved with its error, and with its result unless that has notes of its own. */
  readonly notes?: () => StepNotes;
  /** Whether a result may be recorded. If not, the step runs again on a resume, and the steps inside it are kept. */
  readonly recordIf?: () => boolean;
  /** Set if the name says all that the step does, so that one of the same name can take the place of a failed one. */
  readonly isInterchangeable?: boolean;
  /** What the hash in its name stands for. Only an interceptor reads this, and the next. */
  readonly input?: unknown;
  /** Set on a container whose own code reads the clock or a file. */
  readonly readsOutside?: boolean;
}

export interface StepResult<T> {
  readonly value: T;
  readonly notes?: StepNotes;
  /** Called once the result is in the journal. */
  readonly onRecorded?: (n: number) => void;
}

export type StepBody<T, Services> = (step: Step<Services>) => Promise<StepResult<T>>;

/** Stands between a run and the steps that have no result in its journal. */
export interface StepInterceptor {
  /** Gives the step's result, with or without calling `body`. */
  perform<T>(step: Step, spec: StepSpec<T>, body: () => Promise<StepResult<T>>): Promise<StepResult<T>>;
  /** The value to record at a path in place of a new one, if there is one. */
  valueAt<T>(path: string, spec: ValueSpec<T>): T | undefined;
}

/** The kinds of entry that are about a step, and are not its result. */
type Annotation = { [Kind in keyof EntryValues]: EntryValues[Kind] extends { path: string } ? Kind : never };

/** The steps of one name within a step. */
interface Series {
  last: number;
  /** Numbered names that failed interchangeable steps have given back. */
  readonly free: string[];
  readonly failed: { path: string; error: unknown }[];
}

/** Steps that need no warning here if a resume does not use them. A person's answer has one of its own. */
const mayGoUnused = new Set(["answer", "again", "order", "usage"]);

/** The inside of one step, from which further steps are started. The root stands for the whole run. */
export class Step<Services = unknown> {
  readonly run: Run<Services>;
  readonly path: string;
  /** That of the enclosing step. A tool call replaces it, so that its timeout cancels the steps inside. */
  cancellation: Cancellation;
  #place: Place;
  readonly #parent: Step | undefined;
  readonly #interceptor: StepInterceptor | undefined;
  #series: Map<string, Series> | undefined;
  #orders: Map<string, StepOrder> | undefined;
  #earlierPaths: string | undefined;
  /** How many steps are running in here. Undefined until one has. */
  #running: number | undefined;
  #onIdle: (() => void) | undefined;
  /** When this step began, or one in here last began or ended. Code that runs at any other time was woken by a timer or I/O. */
  #tick = currentTick();
  /** Set once such code has begun a step while another was running. */
  #isTimed = false;
  /** Kept here as well as thrown, so that a user's `catch` cannot turn a pause, or a refused resume, into a result. */
  #pause: unknown;
  #ended = false;
  #failure: { readonly reason: unknown } | undefined;

  constructor(
    run: Run<Services>,
    at: { path?: string; place?: Place; parent?: Step; interceptor?: StepInterceptor } = {},
  ) {
    this.run = run;
    this.path = at.path ?? "";
    this.cancellation = at.parent?.cancellation ?? run.cancellation;
    this.#place = at.place ?? {};
    this.#parent = at.parent;
    this.#interceptor = at.interceptor;
  }

  get place(): Place {
    return this.#place;
  }

  /** A role's step begins before `think` has picked the action. */
  setAction(action: string): void {
    // Spread syntax is many times slower when it adds a field.
    this.#place = Object.assign({}, this.#place, { action });
  }

  /** Whether further steps may start in here. */
  get isLive(): boolean {
    return !this.#ended && !this.cancellation.isAborted && !this.run.journal.failure;
  }

  /** Whether any step is running in here. */
  get isBusy(): boolean {
    return Boolean(this.#running);
  }

  /** Makes this step end with a pause, whatever its code returns or throws. */
  stopWith(pause: unknown): void {
    this.#pause ??= pause;
  }

  emit(event: EventBody): void {
    this.run.reporter.emit(this.place, event);
  }

  warn(code: WarningCode, message: string): void {
    this.run.reporter.warn(this.place, code, message);
  }

  /** Saves something that happened to this step, for people to read. A resume does not need it. */
  annotate<Kind extends Annotation[keyof EntryValues]>(
    kind: Kind,
    value: Omit<EntryValues[Kind], "path">,
    { began, ...notes }: StepNotes & { began?: number } = {},
  ): void {
    const { store, status, journal } = this.run;
    if (store && status === "running")
      void journal.append({ kind, value: { path: this.path, ...value }, ...notes } as NewEntry, began);
  }

  /** Tells repeats apart by their count, unless `number` is given: `name#1`, `name#2`. */
  numbered(name: string, number?: number): string {
    this.#series ??= new Map();
    const series = this.#series.get(name) ?? { last: 0, free: [], failed: [] };
    this.#series.set(name, series);
    // The user has caught these and gone on, perhaps to try again. A resume must not run them and then skip this one.
    for (const { path, error } of series.failed.splice(0))
      void this.run.journal.append({ kind: "failure", path, value: describeFailure(error) });
    return series.free.shift() ?? `${name}#${number ?? ++series.last}`;
  }

  /** A hash for the name of a step in here. Keys are redacted first, so it is the same for a text and for its saved form. */
  hashOf(text: string, length?: number): string {
    return this.chooseHash(this.run.secrets.hashOf(text, length), shortHash(text, length));
  }

  /** Troupe 0.1.0 hashed the key too, and its saved results must still be found. */
  chooseHash(redacted: string, plain: string): string {
    return redacted !== plain && this.earlierPaths.includes(plain) ? plain : redacted;
  }

  /** The paths of the steps in here that had finished when this was first read, each after a line break. */
  get earlierPaths(): string {
    this.#earlierPaths ??= this.run.journal.finishedWithin(this.path).reduce((all, { path }) => `${all}\n${path}`, "");
    return this.#earlierPaths;
  }

  pathOf(name: string): string {
    return joinPath(this.path, this.run.renamedSteps?.savedName(this, name) ?? name);
  }

  encloses(other: Step): boolean {
    return other === this || (other.#parent !== undefined && this.encloses(other.#parent));
  }

  /** The kernel's one primitive: runs `body` once, writes its result to the journal, and returns that ever after. */
  child<T>(spec: StepSpec<T>, body: StepBody<T, Services>): Promise<T> {
    const { run } = this;
    const path = this.pathOf(spec.name);
    const finished = run.journal.useResult(path);
    this.#noteTiming();
    if (!finished) {
      const at = { path, place: spec.place ?? this.place, parent: this, interceptor: this.#interceptor };
      return new Step(run, at).#perform(spec, body);
    }
    return run.resumeOrder.waitFor(finished.n).then(() => {
      this.#tick = currentTick();
      return parseResult(run.reveal(finished), spec.schema);
    });
  }

  /** A child whose name does not say what it does, so that repeats are told apart by their order and their branch. */
  orderedChild<T>(spec: StepSpec<T> & OrderedCall, body: StepBody<T, Services>): Promise<T> {
    const { name } = spec;
    this.#noteTiming();
    this.#orders ??= new Map();
    const order = this.#orders.get(name) ?? new StepOrder(this, spec);
    this.#orders.set(name, order);
    const arrival = { branch: currentBranch(this.#perform.name), tick: this.#tick, isTimed: this.#isTimed };
    try {
      return order.begin(arrival, (number) => this.child({ ...spec, name: this.numbered(name, number) }, body));
    } catch (error) {
      for (let step: Step = this; step.#parent; step = step.#parent) step.#pause ??= error;
      throw error;
    }
  }

  /** A child whose value is at hand at once, such as the time. */
  recordValue<T>(spec: ValueSpec<T>, read: () => T): T {
    const path = this.pathOf(spec.name);
    const finished = this.run.journal.useResult(path);
    if (finished) return parseResult(this.run.reveal(finished), spec.schema);
    this.#assertLive();
    const value = this.#interceptor?.valueAt(path, spec) ?? read();
    void this.run.journal.append({ kind: spec.kind, path, value } as NewEntry);
    return value;
  }

  /** What `recordValue` has recorded, if it has. */
  recordedValue<T>(spec: ValueSpec<T>): T | undefined {
    const path = this.pathOf(spec.name);
    const finished = this.run.journal.useResult(path);
    return finished ? parseResult(this.run.reveal(finished), spec.schema) : this.#interceptor?.valueAt(path, spec);
  }

  async #perform<T>(spec: StepSpec<T>, body: StepBody<T, Services>): Promise<T> {
    const { run } = this;
    const { journal, resumeOrder } = run;
    const parent = this.#parent as Step;
    const isOutermost = parent.#parent === undefined;
    const earlier = isOutermost ? journal.beginAttempt(this.path) : undefined;
    const began = Date.now();
    parent.#running = (parent.#running ?? 0) + 1;
    try {
      parent.#assertLive();
      const result = await (this.#interceptor?.perform(this, spec, () => body(this)) ?? body(this));
      if (this.#pause) throw this.#pause;
      this.#ended = true;
      if (earlier?.length) this.#warnOfUnused(earlier);
      if (spec.recordIf?.() !== false) {
        const n = journal.length + 1;
        const notes = result.notes ?? (run.store && spec.notes?.());
        const entry = { kind: spec.kind, path: this.path, value: result.value, ...notes } as NewEntry;
        const written = journal.append(entry, began);
        if (written) await written;
        result.onRecorded?.(n);
      }
      if (journal.failure) throw journal.failure;
      if (resumeOrder.draining) await resumeOrder.draining;
      // The loser of a `Promise.race` is still running. The run waits for it at its end, so it is accounted for.
      if (this.#running) run.waitFor(this.#idle());
      // The result is kept for the next attempt. Returning it now would let a failed action go on changing things.
      if (parent.#failure) throw parent.#failure.reason;
      return result.value;
    } catch (error) {
      throw await this.#fail(spec, this.#pause ?? error, began);
    } finally {
      parent.#tick = currentTick();
      if (--parent.#running === 0) parent.#onIdle?.();
    }
  }

  /** Ends this step with an error, once the steps inside it have ended. They may have been paid for, so their results are kept. */
  async #fail(spec: StepSpec<unknown>, reason: unknown, began: number): Promise<unknown> {
    const { run } = this;
    const parent = this.#parent as Step;
    const isOutermost = parent.#parent === undefined;
    if (run.store && !this.#ended && !parent.#ended && !run.isPause(reason))
      this.annotate("error", errorToSave(spec.kind, reason, run.secrets), { ...spec.notes?.(), began });
    this.#ended = true;
    this.#failure = { reason };
    if (run.isPause(reason) && !isOutermost) parent.#pause ??= reason;
    if (this.#running !== undefined) {
      await this.#idle();
      // So that the user's own `catch` and `finally` have run before anything is rolled back.
      await nextTick();
    }
    const series =
      parent.#ended || run.isPause(reason) ? undefined : parent.#series?.get(spec.name.replace(/#\d+$/, ""));
    if (spec.isInterchangeable) series?.free.push(spec.name);
    else if (series && spec.recordIf?.() !== false) series.failed.push({ path: this.path, error: reason });
    if (isOutermost) run.discardCausesOf(reason);
    return reason;
  }

  /** Resolves when no step is running in here. */
  #idle(): Promise<void> {
    const earlier = this.#onIdle;
    return new Promise((resolve) => {
      if (!this.#running) resolve();
      this.#onIdle = () => [earlier?.(), resolve()];
    });
  }

  #noteTiming(): void {
    const tick = currentTick();
    this.#isTimed ||= tick !== this.#tick && Boolean(this.#running);
    this.#tick = tick;
  }

  #warnOfUnused(earlier: readonly FinishedStep[]): void {
    if (earlier.every((step) => mayGoUnused.has(step.kind) || this.run.journal.wasUsed(step))) return;
    const { role, action, node } = this.place;
    this.warn(
      "REQUEST_CHANGED",
      `${node ?? `${role} (${action})`} did not repeat a request that it had made before the stop, so the saved answer went unused. ` +
        "If a prompt holds the time or a random value, take it from ctx.now() or ctx.random().",
    );
  }

  #assertLive(): void {
    this.run.assertLive();
    if (this.cancellation.isAborted) throw this.cancellation.signal.reason;
    if (!this.#ended) return;
    throw new TroupeError("INVALID_ARGUMENT", "This ctx belongs to an action that has ended. Await every call on it.");
  }
}
