import { align } from "../../structured/align.js";
import { describeSchema } from "../../structured/schema-prompt.js";
import { validateReply } from "../../structured/validate-reply.js";
import type { Tool } from "../../tools/tool.js";
import { TroupeError } from "../../util/errors.js";
import { describeIssues } from "../../util/validate.js";

export interface Arguments {
  /** As they were given, with names and types adjusted to the tool's schema. */
  readonly aligned: Record<string, unknown>;
  /** What the tool's schema made of them. */
  readonly parsed: never;
}

export function argumentError(tool: Tool, name: string, why: string): TroupeError {
  return new TroupeError("TOOL_FAILED", `${why}. Call ${name} again with ${describeSchema(tool.parameters)}`);
}

/** The valid arguments, or else what is wrong with them. */
export async function readArguments(tool: Tool, given: object): Promise<Arguments | string> {
  const aligned = align(given, tool.parameters, { takesBigInts: tool.ownName !== undefined }) as Arguments["aligned"];
  const result = await validateReply(tool.input, aligned);
  return result.success ? { aligned, parsed: result.data as never } : describeIssues(result.error);
}

/** Throws an error for the model if they are not valid. */
export async function parseArguments(tool: Tool, name: string, given: object): Promise<Arguments> {
  const args = await readArguments(tool, given);
  if (typeof args === "string") throw argumentError(tool, name, `the arguments do not fit (${args})`);
  return args;
}
