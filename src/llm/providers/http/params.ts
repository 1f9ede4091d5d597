import type { ModelRequest } from "../../provider.js";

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
