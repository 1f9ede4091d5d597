import type { Exchange } from "./exchange.js";
import type { StandInReply } from "./stand-in.js";

/** What an API may not have. */
export const optionalFeatures = ["reasoning", "signatures", "usage", "cache", "refusals", "schemas", "images"] as const;
export type Feature = (typeof optionalFeatures)[number] | "tools" | "files";

export interface Case {
  readonly name: string;
  readonly needs?: readonly Feature[];
  readonly reply: StandInReply;
  check(exchange: Exchange): Promise<void>;
}

export const usage = {
  inputTokens: 1200,
  cachedInputTokens: 1000,
  cacheWriteTokens: 150,
  outputTokens: 50,
  reasoningTokens: 20,
};

export function answer(fields: Partial<Extract<StandInReply, { type: "answer" }>> = {}): StandInReply {
  return { type: "answer", text: ["Hello, ", "world."], usage, end: "stop", ...fields };
}
