import { z } from "zod";
import type { ChatMessage } from "../llm/provider.js";

export const openQuestionSchema = z.object({
  /** The same for this question after any restart. */
  id: z.string(),
  role: z.string(),
  action: z.string().optional(),
  /** The question itself: the last part of what the role would have sent to a model. */
  prompt: z.string(),
  /** JSON Schema, if the answer must be structured. */
  schema: z.record(z.string(), z.unknown()).optional(),
  /** What was wrong with the previous answer, if this asks again. */
  problem: z.string().optional(),
  /** The call to approve, if that is what is asked. Answer with a verdict: `{ approved, reason, arguments }`. */
  approval: z.object({ tool: z.string(), arguments: z.unknown() }).optional(),
  /** With `approval`: the JSON Schema that changed arguments must fit. */
  parameters: z.record(z.string(), z.unknown()).optional(),
  /** With `approval`: the `step` of the call's `toolStart` and `toolEnd` events. */
  step: z.string().optional(),
  /** Set if a plan or the result of a task is to be reviewed. That takes a verdict too. */
  review: z.literal(true).optional(),
});

/** A question that a person has yet to answer. */
export type OpenQuestion = Readonly<z.infer<typeof openQuestionSchema>>;

/** A question as a `Human` function receives it. */
export interface Question extends OpenQuestion {
  /** The id of the run that asks. */
  readonly run: string;
  /** The full conversation that the role would have sent to a model. */
  readonly messages: readonly ChatMessage[];
  /** Fires when the answer is no longer needed. */
  readonly signal: AbortSignal;
}

/** Text, a value of the question's schema, or a verdict such as `{ approved: false, reason }`. */
export type HumanAnswer = string | number | boolean | object;

/** Asks a person a question. With no answer (undefined or null) the run stops as "waiting". */
export type Human = (question: Question) => HumanAnswer | null | undefined | Promise<HumanAnswer | null | undefined>;
