import { z } from "zod";
import { checkOptions } from "../util/validate.js";
import type { GraphContext } from "./graph-context.js";

type Turn = { readonly role: "user" | "assistant"; readonly content: string };

const optionsSchema = z.object({ topK: z.int().nonnegative().optional() });

/** The earlier exchanges of the agents that share it. Each run has its own; this object holds none. */
export class HistoryMemory {
  readonly topK: number;

  /** `topK` is how many of the latest messages a prompt gets, two for each exchange. By default 10, and 0 is all. */
  constructor(options: { readonly topK?: number } = {}) {
    this.topK = checkOptions(optionsSchema, options, "new HistoryMemory()").topK ?? 10;
  }

  /** @internal */
  turnsIn(play: GraphContext): Turn[] {
    return play.keptFor<Turn[]>(this, () => []);
  }

  /** @internal An exchange is never split, so an odd `topK` is rounded up. */
  add(play: GraphContext, asked: string, answered: string): void {
    const turns = this.turnsIn(play);
    turns.push({ role: "user", content: asked }, { role: "assistant", content: answered });
    if (this.topK > 0 && turns.length - 2 >= this.topK) turns.splice(0, 2);
  }
}
