import { setImmediate as nextTick } from "node:timers/promises";
import { z } from "zod";
import { type ErrorCode, messageOf, ownMessageOf, TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import { messageToSave, withoutFolders } from "../util/user-folders.js";
import { check } from "../util/validate.js";
import type { EventBody, Place, WarningCode } from "./events.js";
import type { Entry, FinishedStep } from "./journal.js";
import { currentBranch, currentTick } from "./parallel/branch.js";
import { StepOrder } from "./parallel/step-order.js";
import { segmentOf } from "./paths.js";
import type { Run } from "./run.js";

export interface StepSpec<T> {
  readonly kind: string;
  /** Unique within the enclosing step. */
  readonly name: string;
  /** Checks a result that comes back from storage. */
  readonly schema: z.ZodType<T>;
  /** Whether a result may be recorded. If not, the step runs again on replay, and the steps inside it are kept. */
  readonly recordIf?: () => boolean;
  /** Set if the name says all that the step does, so that one of the same name can stand in for a failed one. */
  readonly isInterchangeable?: boolean;
  /** What the hash in its name stands for, for a replay to show. */
  readonly about?: string;
}

/** `call` is how the user's code starts it, and `remedy` how to tell its repeats apart. */
export type OrderedSpec<T> = StepSpec<T> & { readonly call: string; readonly remedy: string };

/** Steps that only hold others, and so run today's code in a replay. */
export const containerKinds = new Set(["action", "node", "part", "inner", "graph", "team"]);

/** Steps that need no warning here if a resume passes them over. A person's answer has one of its own. */
const unreported = new Set(["answer", "again", "order", "usage"]);

/** A saved run that takes the place of the world, for `replay`. */
export interface Recording {
  /** Gives the saved result of a step that touches the world, and runs the body of one that only holds others. */
  perform<T>(step: Step, spec: StepSpec<T>, body: (scope: Step) => Promise<T>): Promise<T>;
  /** The saved result at a path, if there is one. */
  valueAt<T>(path: string, schema: z.ZodType<T>): T | undefined;
  /** Holds back a role of an eager team until the saved run woke it. */
  turnOfRole(role: string): Promise<void> | undefined;
  /** Takes what would have failed the run, which is the replay's to judge. False once the replay is over. */
  takesFailure(error: unknown): boolean;
}

/** The steps of one name within a scope. */
interface Series {
  last: number;
  /** Numbered names that failed interchangeable steps have given back. */
  readonly free: string[];
  readonly failed: { path: string; error: unknown }[];
}

const failureSchema = z.object({
  name: z.string(),
  message: z.string(),
  code: z.union([z.string(), z.number()]).optional(),
});

/** The inside of one step, from which further steps are started. */
export class Step {
  readonly run: Run;
  readonly path: string;
  place: Place;
  /** Written to the journal beside the step's result. */
  notes: Pick<Entry, "usage" | "prompt" | "from"> | undefined;
  /** Called once the result is in the journal. */
  afterwards: (() => void) | undefined;
  readonly #parent: Step | undefined;
  #counts: Map<string, Series> | undefined;
  #running: Set<Promise<unknown>> | undefined;
  #orders: Map<string, StepOrder> | undefined;
  /** When this step began, or one in here last began or ended. Code that runs at any other time was woken by a timer or I/O. */
  #tick = currentTick();
  /** Set once such code has begun a step while another was running. */
  #isTimed = false;
  /** Kept here as well as thrown, so that a user's `catch` cannot turn a pause, or a refused resume, into a result. */
  #pause: unknown;
  #ended = false;
  #failure: { readonly reason: unknown } | undefined;

  constructor(run: Run, path = "", place: Place = {}, parent?: Step) {
    this.run = run;
    this.path = path;
    this.place = place;
    this.#parent = parent;
  }

  /** The part of its place that still holds for a role that plays inside it. */
  get inherited(): Place {
    return this.place.node === undefined ? {} : { node: this.place.node };
  }

  /** Whether further steps may start in here. */
  get isLive(): boolean {
    return !this.#ended && !this.run.signal.aborted && !this.run.journal.failure;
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

  /** Keeps something that befell this step for people to read. Recovery does not need it. */
  annotate(kind: "retry" | "queued" | "error" | "cast", value: object, began?: number): void {
    const { store, status, journal } = this.run;
    const notes = kind === "error" ? { prompt: this.notes?.prompt, from: this.notes?.from } : undefined;
    if (store && status === "running")
      void journal.append({ kind, value: { path: this.path, ...value }, ...notes }, began);
  }

  /** Tells repeats apart by their count, unless `number` is given: `name#1`, `name#2`. */
  numbered(name: string, number?: number): string {
    this.#counts ??= new Map();
    const series = this.#counts.get(name) ?? { last: 0, free: [], failed: [] };
    this.#counts.set(name, series);
    // The user has caught these and gone on, perhaps to try again. Replay must not run them and then skip this one.
    for (const { path, error } of series.failed.splice(0)) {
      const value = { ...typeOf(error), message: ownMessageOf(error) };
      void this.run.journal.append({ kind: "failure", path, value });
    }
    return series.free.shift() ?? `${name}#${number ?? ++series.last}`;
  }

  /** A hash for the name of a step in here. Keys are blanked first, so it is the same for a text and for its saved form. */
  hashOf(text: string, length?: number): string {
    const { secrets, journal } = this.run;
    const [blanked, plain] = [secrets.hashOf(text, length), shortHash(text, length)];
    if (blanked === plain) return plain;
    // Troupe 0.1.0 hashed the key too, and its saved results must still be found.
    return journal.finishedWithin(this.path).some(({ path }) => path.includes(plain)) ? plain : blanked;
  }

  pathOf(name: string): string {
    return this.path === "" ? segmentOf(name) : `${this.path}/${segmentOf(name)}`;
  }

  encloses(other: Step): boolean {
    return other === this || (other.#parent !== undefined && this.encloses(other.#parent));
  }

  /** The kernel's one primitive: runs `body` once, writes its result to the journal, and returns that ever after. */
  step<T>(spec: StepSpec<T>, body: (scope: Step) => Promise<T>): Promise<T> {
    this.#noteTiming();
    const work = this.#replayOrPerform(spec, body);
    const noteEnd = (): void => {
      this.#tick = currentTick();
    };
    work.then(noteEnd, noteEnd);
    return work;
  }

  /** A step whose name does not say what it does, so that repeats are told apart by their order and their branch. */
  orderedStep<T>(spec: OrderedSpec<T>, body: (scope: Step) => Promise<T>): Promise<T> {
    const { name } = spec;
    this.#noteTiming();
    this.#orders ??= new Map();
    const order = this.#orders.get(name) ?? new StepOrder(this, spec);
    this.#orders.set(name, order);
    const arrival = { branch: currentBranch(this.#perform.name), tick: this.#tick, isTimed: this.#isTimed };
    try {
      return order.begin(arrival, (number) => this.step({ ...spec, name: this.numbered(name, number) }, body));
    } catch (error) {
      for (let scope: Step = this; scope.#parent; scope = scope.#parent) scope.#pause ??= error;
      throw error;
    }
  }

  #noteTiming(): void {
    const tick = currentTick();
    this.#isTimed ||= tick !== this.#tick && Boolean(this.#running?.size);
    this.#tick = tick;
  }

  #replayOrPerform<T>(spec: StepSpec<T>, body: (scope: Step) => Promise<T>): Promise<T> {
    const path = this.pathOf(spec.name);
    const finished = this.run.journal.replay(path);
    if (finished)
      return this.run.resumeOrder.turnOf(finished.n).then(() => resultOf(this.run.revealed(finished), spec));

    const work = new Step(this.run, path, this.place, this).#perform(spec, body);
    this.#running ??= new Set();
    const running = this.#running.add(work);
    const done = (): boolean => running.delete(work);
    work.then(done, done);
    return work;
  }

  /** A step whose value is at hand at once, such as the time. */
  instant<T>(spec: StepSpec<T>, read: () => T): T {
    const path = this.pathOf(spec.name);
    const finished = this.run.journal.replay(path);
    if (finished) return resultOf(this.run.revealed(finished), spec);
    this.#assertLive();
    const value = this.run.recording?.valueAt(path, spec.schema) ?? read();
    void this.run.journal.append({ kind: spec.kind, path, value });
    return value;
  }

  /** The value of an instant, if it has one already. */
  recorded<T>(spec: StepSpec<T>): T | undefined {
    const path = this.pathOf(spec.name);
    const finished = this.run.journal.replay(path);
    return finished ? resultOf(this.run.revealed(finished), spec) : this.run.recording?.valueAt(path, spec.schema);
  }

  /** Waits for the steps still running in here. They may have been paid for, so their results are kept. */
  async #settled(): Promise<void> {
    if (!this.#running) return;
    while (this.#running.size > 0) await Promise.allSettled(this.#running);
    // So that the user's own `catch` and `finally` have run before anything is taken back.
    await nextTick();
  }

  async #perform<T>(spec: StepSpec<T>, body: (scope: Step) => Promise<T>): Promise<T> {
    const { kind, recordIf } = spec;
    const { journal, resumeOrder: replayOrder, recording } = this.run;
    const parent = this.#parent as Step;
    const isOutermost = parent.#parent === undefined;
    const earlier = isOutermost ? journal.beginReplay(this.path) : [];
    const began = Date.now();
    try {
      parent.#assertLive();
      const value = await (recording ? recording.perform(this, spec, body) : body(this));
      if (this.#pause) throw this.#pause;
      this.#ended = true;
      if (earlier.some((step) => !unreported.has(step.kind) && !journal.wasReplayed(step)))
        this.warn("REQUEST_CHANGED", changedRequest(this.place));
      if (recordIf?.() !== false) await journal.append({ kind, path: this.path, value, ...this.notes }, began);
      this.afterwards?.();
      if (journal.failure) throw journal.failure;
      if (replayOrder.draining) await replayOrder.draining;
      // The loser of a `Promise.race` is still running. The run waits for it at its end, so it is accounted for.
      for (const work of this.#running ?? []) this.run.waitFor(work);
      // The result is kept for the next try. Handing it on now would let a failed action go on changing things.
      if (parent.#failure) throw parent.#failure.reason;
      return value;
    } catch (error) {
      const reason = this.#pause ?? error;
      if (this.run.store && !this.#ended && !parent.#ended && !this.run.isPause(reason))
        this.#remarkError(kind, reason, began);
      this.#ended = true;
      this.#failure = { reason };
      if (this.run.isPause(reason) && !isOutermost) parent.#pause ??= reason;
      await this.#settled();
      if (!parent.#ended && !this.run.isPause(reason)) parent.#noteFailure(spec, this.path, reason);
      if (isOutermost) this.run.discardCausesOf(reason);
      throw reason;
    }
  }

  /** A replay throws the error again, so it needs all of a message that is shortened for people. */
  #remarkError(kind: string, error: unknown, began: number): void {
    const text = this.run.secrets.scrub(ownMessageOf(error));
    const message = messageToSave(this.run.secrets.scrub(messageOf(error)));
    const whole = message === text || containerKinds.has(kind) ? undefined : withoutFolders(text);
    this.annotate("error", { kind, ...typeOf(error), message, whole }, began);
  }

  #noteFailure({ name, isInterchangeable, recordIf }: StepSpec<unknown>, path: string, error: unknown): void {
    const series = this.#counts?.get(name.replace(/#\d+$/, ""));
    if (isInterchangeable) series?.free.push(name);
    else if (recordIf?.() !== false) series?.failed.push({ path, error });
  }

  #assertLive(): void {
    this.run.assertLive();
    if (!this.#ended) return;
    throw new TroupeError("INVALID_ARGUMENT", "This ctx belongs to an action that has ended. Await every call on it.");
  }
}

function changedRequest({ role, action, node }: Place): string {
  return (
    `${node ?? `${role} (${action})`} did not repeat a request that it had made before the stop, so the saved answer went unused. ` +
    "If a prompt holds the time or a random value, take it from ctx.now() or ctx.random()."
  );
}

function typeOf(error: unknown): Omit<z.infer<typeof failureSchema>, "message"> {
  const { name = "Error", code } = Object(error);
  return { name: String(name), code: failureSchema.shape.code.safeParse(code).data };
}

export function resultOf<T>({ kind, path, value }: FinishedStep, { schema }: Pick<StepSpec<T>, "schema">): T {
  const what = `The saved result of ${path} is damaged`;
  if (kind !== "failure") return check(schema, value, what, "INVALID_SAVE");
  const { name, message, code } = check(failureSchema, value, what, "INVALID_SAVE");
  throw name === "TroupeError"
    ? new TroupeError(code as ErrorCode, message)
    : Object.assign(new Error(message), { name, code });
}
