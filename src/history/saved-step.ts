import type { Entry, EntryKind, EntryValues } from "../run/entries.js";
import { nodeAt } from "../run/paths.js";

/** A container or an effect has returned or thrown. */
export interface StepEnd {
  readonly step: SavedStep;
  readonly kind: string;
  /** The result or the error. */
  readonly entry: Entry;
  /** The index of its session. */
  readonly session: number;
  /** What it threw, with the whole message. */
  error: EntryValues["failure"] | undefined;
}

/** One try at a step. A step that holds others continues its attempt on a resume, and any other begins a new one. */
export interface Attempt {
  readonly step: SavedStep;
  /** Counts from 1 for each step. */
  readonly number: number;
  readonly parent: Attempt | undefined;
  readonly children: Attempt[];
  /** "waiting" is for a person's answer. "unfinished" means that the run or the enclosing step ended first. */
  state: "running" | "waiting" | "done" | "failed" | "unfinished";
  start: number;
  end: number | undefined;
  /** Its result or its error. */
  entry: Entry | undefined;
  wasResumed: boolean;
  /** The messages of the errors that it was resumed after. */
  readonly earlierErrors: string[];
  /** What happened to a model call before it ended. */
  readonly annotations: Entry<"queued" | "retry" | "charge">[];
}

/** All that a journal says of the step at one path, finished or not. */
export class SavedStep {
  readonly path: string;
  /** Undefined for the root, which stands for the whole run. */
  readonly parent: SavedStep | undefined;
  readonly children: SavedStep[] = [];
  /** Its results and annotations, without those of its children. */
  readonly entries: Entry[] = [];
  /** The number of the first entry of it or inside it. */
  readonly firstEntry: number;
  readonly attempts: Attempt[] = [];
  /** The numbers of the `discard` entries that name it. */
  readonly discards: number[] = [];
  /** When it began. For a finished node, when the try that gave its result did. */
  began: number;
  /** Undefined until an entry or its place in the tree shows it. */
  kind: EntryKind | undefined;
  /** The nodes that triggered it. */
  from: readonly string[] | undefined;
  /** The latest, even if it was discarded. An error that the user's code caught is a result too, of the kind `failure`. */
  result: Entry | undefined;
  resultSession: number | undefined;
  lastError: StepEnd | undefined;

  constructor(path: string, parent: SavedStep | undefined, firstEntry: number, began: number) {
    this.path = path;
    this.parent = parent;
    this.firstEntry = firstEntry;
    this.began = began;
    parent?.children.push(this);
  }

  /** Innermost first, without the root. */
  get ancestors(): SavedStep[] {
    const all: SavedStep[] = [];
    for (let step = this.parent; step?.parent; step = step.parent) all.push(step);
    return all;
  }

  /** The dotted id of its node, if it is a node run. */
  get node(): string | undefined {
    if (this.kind !== "node") return undefined;
    return nodeAt(this.path, this.ancestors.find(({ kind }) => kind === "node")?.node);
  }

  /** Whether it, or a step around it, was discarded between the entries with these numbers. */
  wasDiscarded(after: number, before: number): boolean {
    return this.discards.some((n) => after < n && n < before) || Boolean(this.parent?.wasDiscarded(after, before));
  }
}

export function isOpen({ state }: Attempt): boolean {
  return state === "running" || state === "waiting";
}

export function errorMessage({ entry }: Attempt): string | undefined {
  return entry?.kind === "error" ? entry.value.message : undefined;
}
