import { z } from "zod";
import { checkOptions } from "../../util/validate.js";
import type { GraphContext } from "../graph-context.js";

type HistoryMessage = { readonly role: "user" | "assistant"; readonly content: string };

/** Registered, so that a memory from another copy of this package is recognised too. */
const historyKey = Symbol.for("troupe.historyMemory");
const optionsSchema = z.object({ topK: z.int().nonnegative().optional() });

/** The chat history of the agents that share it. Each run has its own history; this object stores none. */
export class HistoryMemory {
  /** How many of the latest messages a prompt gets. By default 10, and 0 is all. */
  readonly topK: number;

  /** `topK` is how many of the latest messages a prompt gets, two for each exchange. By default 10, and 0 is all. */
  constructor(options: { readonly topK?: number } = {}) {
    this.topK = checkOptions(optionsSchema, options, "new HistoryMemory()").topK ?? 10;
  }

  /** @internal */
  get [historyKey](): true {
    return true;
  }
}

export function isHistoryMemory(value: unknown): boolean {
  return historyKey in Object(value);
}

/** @internal The messages that a memory has in this run. */
export function historyMessages(memory: HistoryMemory, context: GraphContext): HistoryMessage[] {
  return context.stateFor<HistoryMessage[]>(memory, () => []);
}

/** @internal An exchange is never split, so an odd `topK` is rounded up. */
export function addExchange(memory: HistoryMemory, context: GraphContext, request: string, answer: string): void {
  const messages = historyMessages(memory, context);
  messages.push({ role: "user", content: request }, { role: "assistant", content: answer });
  if (memory.topK > 0 && messages.length - 2 >= memory.topK) messages.splice(0, 2);
}
