import { type Entry, isContainer, isEffect, type StepKind, stepKinds } from "../run/entries.js";
import { parentOf } from "../run/paths.js";
import { restoreUserFolders } from "../util/user-folders.js";
import { isTeam, type SavedSnapshot } from "./saved.js";
import { type Attempt, errorMessage, isOpen, SavedStep, type StepEnd } from "./saved-step.js";

/** From one start of a run to the next stop. */
export interface Session {
  readonly start: Entry<"start">;
  /** Undefined if it was killed, or is still running. */
  stop: Entry<"stop"> | undefined;
  /** When its process was last known to be running. */
  lastActive: number;
}

/** The path of the step that an entry is the result of, or is about. */
export function stepPath({ path, value }: Entry): string | undefined {
  if (path !== undefined || typeof value !== "object" || value === null) return path;
  return "path" in value && typeof value.path === "string" ? value.path : undefined;
}

/**
 * The steps of a saved run, with their errors, retries, discards and restarts. Fork, replay and the inspector all read
 * a journal through it. It takes one entry at a time, at a cost that does not grow with the run.
 */
export class StepTree {
  readonly root = new SavedStep("", undefined, 0, 0);
  readonly sessions: Session[] = [];
  /** In the journal's order. */
  readonly ends: StepEnd[] = [];
  /** Called when an attempt is added or changed. A parent is always added before its children. */
  onChange: (attempt: Attempt) => void = () => {};
  readonly #byPath = new Map([["", this.root]]);
  readonly #open = new Set<Attempt>();
  /** The kind of an outermost step, until an entry says otherwise. */
  readonly #topKind: StepKind;
  #lastEntry = 0;

  constructor(saved: SavedSnapshot, entries: readonly Entry[] = []) {
    this.#topKind = isTeam(saved) ? "action" : "node";
    for (const entry of entries) this.apply(entry);
  }

  /** Each one before its children. */
  get steps(): Iterable<SavedStep> {
    return this.#byPath.values();
  }

  /** The latest session, unless it has stopped. */
  get openSession(): Session | undefined {
    const latest = this.sessions.at(-1);
    return latest?.stop ? undefined : latest;
  }

  at(path: string): SavedStep | undefined {
    return this.#byPath.get(path);
  }

  apply(entry: Entry): void {
    const { n, kind, time, took, value } = entry;
    this.#lastEntry = n;
    if (entry.kind === "start") {
      // If the last session has no stop, it was killed.
      this.interrupt();
      this.sessions.push({ start: entry, stop: undefined, lastActive: time });
    }
    const session = this.openSession;
    // These may be written while no process runs it: by a fork, or as an answer for a killed run.
    const isFromOutside = kind === "fork" || kind === "workspace" || (kind === "answer" && !took);
    if (session && !isFromOutside) session.lastActive = time;
    if (session && entry.kind === "stop") {
      session.stop = entry;
      this.interrupt();
    }
    if (kind === "discard") for (const path of value) this.at(path)?.discards.push(n);
    const path = stepPath(entry);
    // Only the inspector shows a step that has nothing but its `began`.
    if (path && kind !== "began") this.#applyToStep(path, entry);
  }

  /** The attempt that is open at this path, which is begun if there is none. Also for steps that have no entry yet. */
  begin(path: string, time: number, kind?: StepKind): Attempt {
    const step = this.#stepAt(path, time);
    const parent = step.parent?.parent && this.#enclosingAttempt(step.parent, time);
    const last = step.attempts.at(-1);
    step.kind = kind ?? step.kind;
    const holdsOthers = isContainer(step.kind ?? "") || Boolean(last?.children.length);
    const continues = last && (isOpen(last) || (last.state !== "done" && holdsOthers));
    const attempt = continues ? last : addAttempt(step, parent, time);
    if (!isOpen(attempt)) resume(attempt);
    attempt.start = Math.min(attempt.start, time);
    this.#open.add(attempt);
    this.onChange(attempt);
    return attempt;
  }

  /** Ends the attempt at this path with a result or an error. */
  finish(path: string, kind: string, entry: Entry): void {
    const attempt = this.begin(path, startTime(entry), isStepKind(kind) ? kind : undefined);
    attempt.entry = entry;
    this.#close(attempt, entry.kind === "error" ? "failed" : "done", entry.time);
  }

  /** Marks all that is running as unfinished, as after a kill. A question stays open. */
  interrupt(): void {
    const lastActive = this.sessions.at(-1)?.lastActive ?? 0;
    for (const attempt of this.#open)
      if (attempt.state === "running") this.#close(attempt, "unfinished", Math.max(lastActive, attempt.start));
  }

  /** An entry that was added while the run was stopped belongs to the next session. */
  get #sessionIndex(): number {
    return this.sessions.length - (this.openSession ? 1 : 0);
  }

  #applyToStep(path: string, entry: Entry): void {
    const began = startTime(entry);
    const step = this.#stepAt(path, began);
    step.entries.push(entry);
    step.from = entry.from ?? step.from;
    for (let outer: SavedStep | undefined = step; outer; outer = outer.parent)
      outer.began = Math.min(outer.began, began);
    if (entry.path === undefined) this.#applyAnnotation(step, entry);
    else this.#applyResult(step, entry);
  }

  #applyResult(step: SavedStep, entry: Entry): void {
    step.result = entry;
    step.resultSession = this.#sessionIndex;
    if (entry.kind === "failure") {
      // It follows the step's `error` entry, and has the message just as it was thrown.
      (step.lastError ?? this.#addEnd(step, entry.kind, entry)).error = entry.value;
      return;
    }
    step.kind = entry.kind;
    // A node reads its input again at each try.
    if (entry.kind === "node") step.began = startTime(entry);
    if (!isContainer(entry.kind) && !isEffect(entry.kind)) return;
    this.#addEnd(step, entry.kind, entry);
    this.finish(step.path, entry.kind, entry);
  }

  #applyAnnotation(step: SavedStep, entry: Entry): void {
    switch (entry.kind) {
      case "queued":
      case "retry":
      case "charge":
        this.begin(step.path, startTime(entry), "call").annotations.push(entry);
        break;
      case "question":
        this.begin(step.path, entry.time, "answer").state = "waiting";
        break;
      case "withdrawn": {
        const attempt = step.attempts.at(-1);
        if (attempt && isOpen(attempt)) this.#close(attempt, "unfinished", entry.time);
        break;
      }
      case "error": {
        const { kind, name, code, message, whole } = entry.value;
        step.lastError = this.#addEnd(step, kind, entry);
        step.lastError.error = { name, code, message: whole === undefined ? message : restoreUserFolders(whole) };
        this.finish(step.path, kind, entry);
      }
    }
  }

  #addEnd(step: SavedStep, kind: string, entry: Entry): StepEnd {
    const end = { step, kind, entry, session: this.#sessionIndex, error: undefined };
    this.ends.push(end);
    return end;
  }

  #close(attempt: Attempt, state: Attempt["state"], time: number): void {
    attempt.state = state;
    attempt.end = time;
    this.#open.delete(attempt);
    this.onChange(attempt);
    // Such as a question that nobody needs any more.
    if (state === "done") for (const child of attempt.children.filter(isOpen)) this.#close(child, "unfinished", time);
  }

  #enclosingAttempt(step: SavedStep, time: number): Attempt {
    const last = step.attempts.at(-1);
    // The loser of a race ends after the step around it.
    const isLate = last?.state === "done" && time <= (last.end ?? 0);
    return last && (isLate || (isOpen(last) && last.start <= time)) ? last : this.begin(step.path, time);
  }

  #stepAt(path: string, began: number): SavedStep {
    const known = this.#byPath.get(path);
    if (known) return known;
    const parent = this.#stepAt(parentOf(path), began);
    const step = new SavedStep(path, parent, this.#lastEntry, began);
    if (parent === this.root) step.kind = this.#topKind;
    this.#byPath.set(path, step);
    return step;
  }
}

function addAttempt(step: SavedStep, parent: Attempt | undefined, start: number): Attempt {
  const attempt: Attempt = {
    step,
    number: step.attempts.length + 1,
    parent,
    children: [],
    state: "running",
    start,
    end: undefined,
    entry: undefined,
    wasResumed: false,
    earlierErrors: [],
    annotations: [],
  };
  step.attempts.push(attempt);
  parent?.children.push(attempt);
  return attempt;
}

function resume(attempt: Attempt): void {
  const error = errorMessage(attempt);
  if (error !== undefined) attempt.earlierErrors.push(error);
  attempt.state = "running";
  attempt.end = undefined;
  attempt.entry = undefined;
  attempt.wasResumed = true;
}

function startTime({ time, took = 0 }: Entry): number {
  return time - took;
}

function isStepKind(kind: string): kind is StepKind {
  return Object.hasOwn(stepKinds, kind);
}
