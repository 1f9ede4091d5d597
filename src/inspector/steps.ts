import { parentOf } from "../run/paths.js";
import { type Said, Step } from "./step.js";
import type { StepView, Wait } from "./view.js";

/** The steps of a run as a tree, with a log of what has changed. */
export class Steps {
  readonly byId = new Map<string, Step>();
  /** Each step and message, again whenever it changes. A viewer keeps its place in this. */
  readonly changes: (Step | Said)[] = [];
  readonly #latest = new Map<string, Step>();
  readonly #tries = new Map<string, number>();
  readonly #open = new Set<Step>();
  /** The last has no end while the run is stopped. */
  readonly #stops: Wait[] = [];
  readonly #topKind: StepView["kind"];

  constructor(topKind: StepView["kind"]) {
    this.#topKind = topKind;
  }

  at(path: string): Step | undefined {
    return this.#latest.get(path);
  }

  /** The step that is under way at this path. One that holds others is carried on after a stop; any other begins anew. */
  begin(path: string, time: number, kind?: StepView["kind"]): Step {
    const parent = path.includes("/") ? this.#around(parentOf(path), time) : undefined;
    const last = this.#latest.get(path);
    const goesOn = last && (last.isOpen || (last.state !== "done" && (last.isTurn || last.children.length > 0)));
    const step = goesOn ? last : this.#add(path, parent, time);
    if (step.state === "failed") step.errors.push(step.error as string);
    if (!step.isOpen) Object.assign(step, { state: "running", end: undefined, entry: undefined, stops: this.#stops });
    step.start = Math.min(step.start, time);
    this.#open.add(step);
    const changesActors = kind !== undefined && (kind === "node") !== (step.kind === "node");
    step.kind = kind ?? step.kind;
    this.touch(step, changesActors);
    return step;
  }

  finish(step: Step, state: StepView["state"], time: number): void {
    Object.assign(step, { state, end: time });
    this.#open.delete(step);
    this.touch(step);
    // What was left running in it, such as a question that nobody needs any more.
    for (const child of step.children) if (child.isOpen && state === "done") this.finish(child, "unfinished", time);
  }

  /** At a stop, or after a kill. A question stays open. */
  interrupt(time: number): void {
    for (const step of this.#open) if (step.state === "running") this.finish(step, "unfinished", time);
  }

  stop(time: number): void {
    this.interrupt(time);
    this.#stops.push({ from: time, to: Infinity, on: "stopped" });
  }

  resume(time: number): void {
    const stop = this.#stops.pop();
    if (stop) this.#stops.push({ ...stop, to: time });
  }

  touch(step: Step, withAllInside = false): void {
    this.changes.push(step);
    if (!withAllInside) return;
    for (const said of step.said) this.changes.push(said);
    for (const child of step.children) this.touch(child, true);
  }

  #around(path: string, time: number): Step {
    const known = this.#latest.get(path);
    // The loser of a race ends after the step that it lies in.
    const isLate = known?.state === "done" && time <= (known.end as number);
    return known && (isLate || (known.isOpen && known.start <= time)) ? known : this.begin(path, time);
  }

  #add(path: string, parent: Step | undefined, time: number): Step {
    const tries = (this.#tries.get(path) ?? 0) + 1;
    const step = new Step(tries === 1 ? path : `${path}/~${tries}`, path, parent, time);
    if (!parent) step.kind = this.#topKind;
    this.#tries.set(path, tries);
    this.#latest.set(path, step);
    this.byId.set(step.id, step);
    return step;
  }
}
