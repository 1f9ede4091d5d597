import { z } from "zod";
import type { Rerun } from "../../agent/tool-calls/delegate.js";
import type { SavedStep } from "../../history/saved-step.js";
import type { StepTree } from "../../history/step-tree.js";
import type { Entry } from "../../run/entries.js";
import { nameOf } from "../../run/paths.js";
import type { Step } from "../../run/step.js";

/** What one tool call gave to a role, team or graph. */
interface Delegation {
  /** The step of the call, or of one `next` of its middleware. */
  readonly step: SavedStep;
  readonly input: unknown;
}

const anySchema = z.unknown();

/** The saved calls of tools that `asTool` made. A replay compares what happened inside them, unlike in other tools. */
export class SavedDelegations {
  /** By the path of the tool call. */
  readonly #byCall = new Map<string, Delegation[]>();

  constructor(tree: StepTree, entries: readonly Entry[]) {
    for (const { kind, path = "", value } of entries) {
      const step = kind === "delegation" ? tree.at(path)?.parent : undefined;
      const call = step && nameOf(step.path).startsWith("next ") ? step.parent : step;
      if (step && call) this.#byCall.set(call.path, [...(this.#byCall.get(call.path) ?? []), { step, input: value }]);
    }
    // A call that ended before its work did, as at a timeout, is served whole.
    for (const path of this.#byCall.keys()) {
      const hasUnfinished = this.#runsIn(path).some(({ result }) => !result || result.kind === "failure");
      if (hasUnfinished && tree.at(path)?.result) this.#byCall.delete(path);
    }
  }

  has(path: string): boolean {
    return this.#byCall.has(path);
  }

  /** Whether a step in a call is left out of a replay, as its approval is. Undefined if the call is no delegation. */
  hides(call: SavedStep, step: SavedStep): boolean | undefined {
    if (!this.has(call.path)) return undefined;
    return !this.#runsIn(call.path).some((run) => run === step || step.ancestors.includes(run));
  }

  /** Gives each saved input to today's role, team or graph, at the path that it had. */
  async rerun(call: Step, rerun: Rerun): Promise<void> {
    const work = (this.#byCall.get(call.path) ?? []).map(({ step: { path }, input }) => {
      if (path === call.path) return rerun(call, input);
      const spec = { kind: "part", name: nameOf(path), schema: anySchema, recordIf: () => false } as const;
      return call.child(spec, async (step) => ({ value: await rerun(step, input) }));
    });
    await call.run.settle(work);
  }

  #runsIn(path: string): SavedStep[] {
    const steps = (this.#byCall.get(path) ?? []).flatMap(({ step }) => step.children);
    return steps.filter((step) => nameOf(step.path).startsWith("run "));
  }
}
