import type { StepView } from "../../view.js";
import { isTurn, type RunModel } from "./model.js";

/** The innermost actions and nodes that have failed, or that were under way when the run was stopped. Failures first. */
export function findHalts(model: RunModel): StepView[] {
  const { state, reason, isNewFork } = model.run;
  const wasCutShort = state === "killed" || reason === "aborted" || reason === "budget" || reason === "failed";
  if (isNewFork || reason === "done") return [];
  const halts = [...model.halted.values()].filter(
    // What a step has left behind does not matter once that step is done.
    (step) => (step.state === "failed" || wasCutShort) && model.ancestors(step).every(({ state }) => state !== "done"),
  );
  const passedOn = new Set(
    halts.flatMap((step) =>
      model
        .ancestors(step)
        .filter(({ state, error = "" }) => state === step.state && error.includes(step.error?.slice(0, 80) ?? "")),
    ),
  );
  return halts
    .filter((step) => !passedOn.has(step))
    .sort((a, b) => Number(b.state === "failed") - Number(a.state === "failed"));
}

/** For each role or node with a halt in it, that step. */
export function haltsByActor(model: RunModel): Map<string, StepView> {
  const pairs = findHalts(model).flatMap((step) =>
    [...model.ancestors(step).filter(isTurn), step].map(({ actor }) => [actor, step] as const),
  );
  return new Map(pairs.reverse());
}

/** What happened to a step from `findHalts`, as the end of a sentence about it. */
export function describeHalt({ run }: RunModel, { state }: StepView): string {
  if (state === "failed") return "failed";
  return `was under way when the run ${run.state === "killed" ? "was killed" : "stopped"}`;
}
