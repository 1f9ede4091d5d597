import { z } from "zod";
import { type Message, savedMessage } from "../agent/message.js";
import type { HumanAnswer, OpenQuestion } from "../human/question.js";
import { budgetSchema, type Usage } from "../run/budget/ledger.js";
import { contextSchema } from "../run/context/run-context.js";
import type { RunResult } from "../run/lifecycle.js";

export const idSchema = z.string().min(1);

/** The options of one call that are JSON. */
export const settingsSchema = z.object({
  key: z.string().min(1).optional(),
  budget: budgetSchema.optional(),
  context: contextSchema.optional(),
  n_round: z.int().nonnegative().optional(),
});

const base = settingsSchema.extend({ id: idSchema });

/** A call that runs a thread's team. It is JSON, so that a worker can carry it out. */
export const requestSchema = z.discriminatedUnion("kind", [
  base.extend({ kind: z.literal("send"), message: savedMessage }),
  base.extend({ kind: z.literal("answer"), question: idSchema, answer: z.custom<HumanAnswer>() }),
  base.extend({ kind: z.literal("resume") }),
]);
export type ThreadRequest = z.output<typeof requestSchema>;

/** What tells a call that was made before. */
export type KeyedRequest = Pick<ThreadRequest, "kind" | "id" | "key">;

/** The result of one exchange. `usage` and `warnings` are of that exchange alone, and `storage` names its run. */
export interface ThreadResult extends RunResult {
  /** The last message that a role published in this exchange. */
  readonly reply: Message | undefined;
  /** The user's message, and then all that the roles published. */
  readonly messages: readonly Message[];
  /** What people have yet to answer. */
  readonly questions: readonly OpenQuestion[];
}

/** A thread's messages and status, as `threads.get` returns them. */
export interface ThreadState {
  /** Every message published, oldest first. */
  readonly history: readonly Message[];
  /** The questions that are waiting for a person's answer. */
  readonly questions: readonly OpenQuestion[];
  /** The calls, tokens and cost of the whole thread. */
  readonly usage: Usage;
  /** The status of the latest exchange. It is "interrupted" if its process died. */
  readonly reason: RunResult["reason"] | "failed" | "running" | "interrupted";
}

/** One thread in the result of `threads.list`. */
export interface ListedThread {
  /** The id to pass to the methods of `Threads`. */
  readonly id: string;
  /** When its latest exchange last stopped, in milliseconds since 1970. */
  readonly updated: number;
}

export const noUsage: Usage = Object.freeze({ calls: 0, inputTokens: 0, outputTokens: 0, cost: 0 });

/** The result of a call that was cancelled before its turn came. */
export function notTaken(): ThreadResult {
  return {
    reason: "aborted",
    reply: undefined,
    messages: [],
    questions: [],
    usage: noUsage,
    warnings: [],
    storage: false,
  };
}
