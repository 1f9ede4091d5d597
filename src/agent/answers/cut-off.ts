import { z } from "zod";
import { answerSchema } from "../../llm/attempt.js";
import type { Model } from "../../llm/models.js";
import { outermostOf } from "../../run/paths.js";
import type { Step } from "../../run/step.js";
import type { Runtime } from "../services.js";

const limitsSchema = z.object({ max_token: z.number().optional(), context_length: z.number().optional() });
type Limits = z.infer<typeof limitsSchema>;

/** An answer that was cut off has the limits that it was asked under, unless Troupe 0.1.0 saved it. */
export const savedAnswerSchema = answerSchema.extend({ limits: limitsSchema.optional() });
export type SavedAnswer = z.infer<typeof savedAnswerSchema>;

/** The kinds of step that cost nothing to do again. */
const free = new Set(["file", "now", "random", "usage", "image", "specs", "model", "order", "again"]);
const flagSchema = z.literal(true);

export function limitsOf({ llm: { max_token, context_length } }: Model): Limits {
  return { max_token, context_length };
}

/** Whether the limits that cut off the answer `name` have been changed since, so that it is worth asking anew. */
export function hasNewLimits(scope: Step, name: string, { limits }: SavedAnswer, model: Model): boolean {
  const today = limitsOf(model);
  return asksAgain(
    scope,
    name,
    () =>
      limits !== undefined && (limits.max_token !== today.max_token || limits.context_length !== today.context_length),
  );
}

/** Troupe 0.1.0 went on from an answer that was cut off. To refuse it now would be to pay again for all that followed. */
export function wasBuiltOn(runtime: Runtime, scope: Step, name: string, { limits }: SavedAnswer): boolean {
  if (limits) return false;
  return !asksAgain(scope, name, () => {
    const [path, action] = [scope.pathOf(name), outermostOf(scope.path)];
    const steps = runtime.journal.finishedWithin(action);
    const later = steps.slice(steps.findIndex((step) => step.path === path) + 1);
    return (
      later.every(({ kind }) => free.has(kind)) && !runtime.desk.saved.some(({ path }) => outermostOf(path) === action)
    );
  });
}

/** The step that records that the answer `name` was asked for again. */
export function againAfter(name: string): string {
  return `again after ${name}`;
}

/** A yes is recorded, so that every later resume, and a replay, takes the same way. */
function asksAgain(scope: Step, name: string, decide: () => boolean): boolean {
  const spec = { kind: "again", name: againAfter(name), schema: flagSchema };
  return scope.recorded(spec) ?? (!scope.run.recording && decide() && scope.instant(spec, () => true));
}
