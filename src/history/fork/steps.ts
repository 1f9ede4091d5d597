import type { Entry } from "../../run/entries.js";
import { annotationEntries } from "../../run/entries.js";
import { nodeAt, parentOf } from "../../run/paths.js";
import { TroupeError } from "../../util/errors.js";
import { didYouMean, listOf } from "../../util/validate.js";

/** One step of a saved run, finished or not. */
export interface SavedStep {
  readonly path: string;
  readonly parent?: SavedStep;
  readonly children: SavedStep[];
  /** Its results, and what was remarked of it. Those of its children are not among them. */
  readonly entries: Entry[];
  /** The number of the first entry of it or inside it. */
  readonly first: number;
  began: number;
  result?: Entry;
  kind?: string;
  from?: readonly string[];
  /** The dotted id of the node that it is a firing of. */
  node?: string;
}

export function refusal(message: string): TroupeError {
  return new TroupeError("INVALID_ARGUMENT", message);
}

/** The step that an entry is the result of, or tells about. */
export function stepPathOf({ kind, path, value }: Entry): string | undefined {
  return (
    path ??
    (kind === "question" || kind === "cast" || Object.hasOwn(annotationEntries, kind)
      ? (value as { path: string }).path
      : undefined)
  );
}

/** The steps of a journal as a tree, and the firings among them. */
export class Steps {
  readonly root: SavedStep = { path: "", children: [], entries: [], first: 0, began: 0 };
  /** In the order in which they began. */
  readonly firings: SavedStep[];
  readonly #byPath = new Map([["", this.root]]);

  constructor(entries: readonly Entry[], isGraph: boolean) {
    for (const entry of entries) this.#take(entry);
    for (const step of this.#byPath.values()) {
      // Only its place tells that a step which was cut short is a firing.
      if (step.kind !== "node" && !(isGraph && step.parent === this.root && step.kind === undefined)) continue;
      let outer = step.parent;
      while (outer && outer.node === undefined) outer = outer.parent;
      step.node = nodeAt(step.path, outer?.node);
    }
    this.firings = [...this.#byPath.values()].filter(({ node }) => node !== undefined);
    this.firings.sort((a, b) => a.began - b.began || a.first - b.first);
  }

  /** By a step's path, a node's id, or `id#K`. Where a name can be read in two ways, `note` is told. */
  firing(name: string, note: (text: string) => void): SavedStep {
    const [, id = name, count = "1"] = /^(.*)#(\d+)$/s.exec(name) ?? [];
    const all = this.firings.filter(({ node }) => node === id);
    const counted = all[Number(count) - 1];
    const exact = this.#byPath.get(name);
    if (exact?.node !== undefined) {
      if (counted && counted !== exact)
        note(`${name} was taken as the step of that path. Firing ${count} of ${id} is the step ${counted.path}.`);
      return exact;
    }
    if (counted) return counted;
    if (all.length > 0) {
      const names = all.map(({ path }, index) => (path.startsWith(`${id}#`) ? path : `${id}#${index + 1}`));
      throw refusal(`The run has no firing "${name}". The firings of ${id}: ${listOf(names)}.`);
    }
    const ids = new Set(this.firings.map(({ node }) => node as string));
    throw refusal(`No node "${id}" fired in this run.${didYouMean(id, ids)} Those that did: ${listOf(ids)}.`);
  }

  #take(entry: Entry): void {
    const path = stepPathOf(entry);
    if (!path) return;
    const began = entry.time - (entry.took ?? 0);
    const step = this.#at(path, entry.n, began);
    step.entries.push(entry);
    step.from = entry.from ?? step.from;
    for (let around: SavedStep | undefined = step; around; around = around.parent)
      around.began = Math.min(around.began, began);
    if (entry.kind === "error") step.kind = (entry.value as { kind: string }).kind;
    if (entry.path === undefined) return;
    step.result = entry;
    if (entry.kind !== "failure") step.kind = entry.kind;
    // A node reads its input anew at each try, so what counts is the try that gave its result.
    if (entry.kind === "node") step.began = began;
  }

  #at(path: string, first: number, began: number): SavedStep {
    const known = this.#byPath.get(path);
    if (known) return known;
    const parent = this.#at(parentOf(path), first, began);
    const step = { path, parent, children: [], entries: [], first, began };
    parent.children.push(step);
    this.#byPath.set(path, step);
    return step;
  }
}

/** The steps that a step lies in, innermost first. */
export function stepsAround({ parent }: SavedStep): SavedStep[] {
  return parent?.parent ? [parent, ...stepsAround(parent)] : [];
}
