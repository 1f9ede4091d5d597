import type { StepView, Wait } from "../../view.js";
import { type Actor, isTurn, type RunModel } from "../state/model.js";

export const waitNames: Record<Wait["on"], string> = {
  turn: "for its turn",
  endpoint: "at the rate limit",
  retry: "to retry",
  person: "for a person",
  stopped: "while stopped",
};

/** One line of an actor's lane: steps that do not overlap, in order. */
export interface Track {
  readonly actor: string;
  readonly steps: StepView[];
  /** Its index in the lane. Turns come first, and then what ran inside them. */
  readonly line: number;
  readonly hasTurns: boolean;
}

const packed = new WeakMap<Actor, { revision: number; tracks: Track[] }>();

export function buildTracks(model: RunModel, only: string | undefined): Track[] {
  return [...model.actors].flatMap(([id, actor]) => {
    if (only !== undefined && !model.isWithin(id, only)) return [];
    if (packed.get(actor)?.revision !== actor.revision) {
      const steps = [...actor.steps.values()].sort((a, b) => a.start - b.start);
      const turns = pack(steps.filter(isTurn));
      const lines = [...turns, ...pack(steps.filter((step) => !isTurn(step)))];
      const tracks = lines.map((steps, line) => ({ actor: id, steps, line, hasTurns: line < turns.length }));
      packed.set(actor, { revision: actor.revision, tracks });
    }
    return packed.get(actor)?.tracks ?? [];
  });
}

function pack(steps: readonly StepView[]): StepView[][] {
  const lines: StepView[][] = [];
  for (const step of steps) {
    const line = lines.find((each) => (each.at(-1)?.end ?? Infinity) <= step.start);
    if (line) line.push(step);
    else lines.push([step]);
  }
  return lines;
}
