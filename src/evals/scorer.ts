import { z } from "zod";
import type { ActionContext } from "../agent/action.js";
import type { Message } from "../agent/message.js";
import type { CheckedCase } from "./cases/case.js";
import type { EvalToolCall } from "./sample/log.js";

/** What a scorer sees of one run of one case. */
export interface ScorerInput<Output = unknown, Input = unknown, Expected = unknown>
  extends CheckedCase<Input, Expected> {
  /** Which repetition of the case this is, from 1. */
  readonly repetition: number;
  /** Of a team or a role, the content of the last message. Of a graph, its output. */
  readonly output: Output;
  /** The output as text. Of a graph, without the fields that are its input, unchanged. */
  readonly text: string;
  /** The `data` of the last message, or the fields of a graph's output. */
  readonly data?: unknown;
  /** Every message that was published. A graph has none. */
  readonly history: readonly Message[];
  /** The tool calls that the run made. */
  readonly toolCalls: readonly EvalToolCall[];
  /** The absolute path of the folder with the run's files. */
  readonly workspace: string;
  /** The `failure` of the run's result. */
  readonly failure?: string;
  /** Set if its rounds ran out or, with `scoreFailed`, if it failed. */
  readonly error?: { readonly code: string; readonly message: string };
  /** Fires when the eval is cancelled. */
  readonly signal: AbortSignal;
  /** Asks a model, within the eval's budget. The call is recorded and reused, and the score counts as model-labelled. */
  readonly ask: ActionContext["ask"];
  /** Runs code or a command in the sandbox, in the run's workspace. */
  readonly exec: ActionContext["exec"];
}

/** Higher is better. True is 1 and false is 0, and no score is below 0. */
export type ScorerResult = boolean | number | { readonly score: boolean | number; readonly reason?: string };

/** A function that scores one run of one case. */
export type Scorer<Output = unknown, Input = unknown, Expected = unknown> = (
  run: ScorerInput<Output, Input, Expected>,
) => ScorerResult | Promise<ScorerResult>;

const valueSchema = z.union([z.boolean().transform(Number), z.number().nonnegative()]);
export const scoreSchema = z.union([
  valueSchema.transform((score) => ({ score, reason: undefined })),
  z.object({ score: valueSchema, reason: z.string().optional() }),
]);

/** Set on a scorer that cannot work without `expected`. Registered, since the command may have its own copy of this package. */
export const needsExpected = Symbol.for("troupe.needsExpected");
