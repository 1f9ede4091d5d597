import type { Attempt } from "../history/saved-step.js";
import type { StepTree } from "../history/step-tree.js";
import type { StepKind } from "../run/entries.js";
import { type TraceMessage, TraceStep } from "./trace-step.js";

/** A `TraceStep` for each attempt of a step tree, and a log of what has changed. */
export class TraceSteps {
  readonly byId = new Map<string, TraceStep>();
  /** Each step and message, again whenever it changes. Each page keeps its own position in this. */
  readonly changes: (TraceStep | TraceMessage)[] = [];
  readonly #tree: StepTree;
  readonly #byAttempt = new Map<Attempt, TraceStep>();
  /** Those that were node runs when they last changed. */
  readonly #nodeRuns = new Set<TraceStep>();

  constructor(tree: StepTree) {
    this.#tree = tree;
    tree.onChange = (attempt) => this.#logChange(this.#stepFor(attempt));
  }

  /** The latest attempt. */
  at(path: string): TraceStep | undefined {
    const attempt = this.#tree.at(path)?.attempts.at(-1);
    return attempt && this.#stepFor(attempt);
  }

  begin(path: string, time: number, kind?: StepKind): TraceStep {
    return this.#stepFor(this.#tree.begin(path, time, kind));
  }

  #stepFor(attempt: Attempt): TraceStep {
    const known = this.#byAttempt.get(attempt);
    if (known) return known;
    const step = new TraceStep(attempt, attempt.parent && this.#stepFor(attempt.parent), this.#tree.sessions);
    this.#byAttempt.set(attempt, step);
    this.byId.set(step.id, step);
    return step;
  }

  /** A step's kind may be known only at its end. A node is the actor of all that is inside it. */
  #logChange(step: TraceStep): void {
    const isNode = step.kind === "node";
    if (isNode === this.#nodeRuns.has(step)) this.changes.push(step);
    else this.#logAllInside(step);
    if (isNode) this.#nodeRuns.add(step);
    else this.#nodeRuns.delete(step);
  }

  #logAllInside(step: TraceStep): void {
    this.changes.push(step);
    for (const message of step.messages) this.changes.push(message);
    for (const child of step.attempt.children) this.#logAllInside(this.#stepFor(child));
  }
}
