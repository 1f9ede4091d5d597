import { z } from "zod";
import { answerSchema } from "../../llm/answer.js";
import type { Model } from "../../llm/models.js";
import { type StepKind, stepKinds } from "../../run/entries.js";
import { outermostOf } from "../../run/paths.js";
import type { Step } from "../../run/step.js";
import type { AgentStep } from "../services.js";

const limitsSchema = z.object({ max_token: z.number().optional(), context_length: z.number().optional() });
type Limits = z.infer<typeof limitsSchema>;

/** An answer that was cut off has the limits that it was asked under, unless Troupe 0.1.0 saved it. */
export const savedAnswerSchema = answerSchema.extend({ limits: limitsSchema.optional() });
export type SavedAnswer = z.infer<typeof savedAnswerSchema>;

const flagSchema = z.boolean();

/** Whether a step of this kind costs nothing to do again. */
function isFree(kind: string): boolean {
  return kind === "file" || stepKinds[kind as StepKind] === "value";
}

export function limitsOf({ llm: { max_token, context_length } }: Model): Limits {
  return { max_token, context_length };
}

/** Whether the limits that cut off the answer `name` have been changed since, so that it is worth asking again. */
export function hasNewLimits(step: Step, name: string, { limits }: SavedAnswer, model: Model): boolean {
  const today = limitsOf(model);
  return asksAgain(
    step,
    name,
    () =>
      limits !== undefined && (limits.max_token !== today.max_token || limits.context_length !== today.context_length),
  );
}

/** Troupe 0.1.0 went on from an answer that was cut off. To refuse it now would be to pay again for all that followed. */
export function wasBuiltOn(step: AgentStep, name: string, { limits }: SavedAnswer): boolean {
  if (limits) return false;
  return !asksAgain(step, name, () => {
    const [path, action] = [step.pathOf(name), outermostOf(step.path)];
    const steps = step.run.journal.finishedWithin(action);
    const later = steps.slice(steps.findIndex((each) => each.path === path) + 1);
    return (
      later.every(({ kind }) => isFree(kind)) &&
      !step.run.services.questions.saved.some(({ path }) => outermostOf(path) === action)
    );
  });
}

/** The step that records that the answer `name` was asked for again. */
export function againAfter(name: string): string {
  return `again after ${name}`;
}

/** A yes is recorded, so that every later resume takes the same way. */
function asksAgain(step: Step, name: string, decide: () => boolean): boolean {
  const spec = { kind: "again", name: againAfter(name), schema: flagSchema } as const;
  return step.recordedValue(spec) ?? (decide() && step.recordValue(spec, () => true));
}
