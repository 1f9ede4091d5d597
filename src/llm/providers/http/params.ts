import type { ModelRequest } from "../../provider.js";

/** Of two that exclude each other, the later one gives way. */
export const samplingSettings = [
  "temperature",
  "top_p",
  "top_k",
  "presence_penalty",
  "frequency_penalty",
  "repetition_penalty",
  "seed",
  "stop",
] as const;

/** The words with which servers refuse their switch for `think`. */
export const thinkAliases = /(?<![a-z_])(think(ing)?|reasoning|budget)(?![a-z_])|thinking_?(config|budget|level)/i;

/** The further fields of a request: the config's, and over them a workflow node's. */
export function paramsOf({ llm, params, tools }: ModelRequest): Record<string, unknown> {
  const all: Record<string, unknown> = { ...llm.params, ...params };
  // A server refuses these two in a request that has no tools.
  const { tool_choice: _, parallel_tool_calls: __, ...rest } = all;
  return tools ? all : rest;
}

/** The names of the settings that are set, for a warning that an API has no place for them. */
export function settingsAmong({ llm }: ModelRequest, names: readonly (keyof ModelRequest["llm"])[]): string[] {
  return names.filter((name) => llm[name] !== undefined);
}
