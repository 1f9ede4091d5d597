import { z } from "zod";
import type { AgentRun } from "../../../agent/services.js";
import { type Tool, type ToolContext, type ToolOptions, tool } from "../../../tools/tool.js";
import { TroupeError } from "../../../util/errors.js";
import { isRecord, tryJson } from "../../../util/json.js";

/** What a workflow's built-in tools are given, beyond what any tool is. */
export interface NodeToolContext extends ToolContext {
  readonly run: AgentRun;
  askPerson(question: string): Promise<string>;
  /** Raises a warning for the user. */
  warn(message: string): void;
}

interface NodeToolOptions<Args> extends Omit<ToolOptions<Args>, "run"> {
  run(args: Args, ctx: NodeToolContext): unknown;
}

/** The most characters of a file or a page that one call gives. */
export const maxTextLength = 200_000;
/** A `maxOutput` with room for that much, escaped as JSON. */
export const maxTextOutput = 2 * maxTextLength;

/** A tool that needs a `NodeToolContext`, and takes a value of the wrong type where it is clear what was meant. */
export function nodeTool<Args = Record<string, never>>(options: NodeToolOptions<Args>): Tool {
  const created = tool<Args>({ ...options, run: (args, ctx) => options.run(args, ctx as NodeToolContext) });
  return { ...created, input: z.preprocess((args) => coerce(args, created.parameters), created.input) };
}

/** A failure that the model is told of, and can mend. */
export function toolError(message: string): TroupeError {
  return new TroupeError("TOOL_FAILED", message);
}

/** A failure that only the user can mend, so that both are told. */
export function toolErrorWithWarning(ctx: NodeToolContext, message: string): TroupeError {
  ctx.warn(ctx.run.secrets.scrub(message));
  return toolError(message);
}

function coerce(value: unknown, schema: unknown): unknown {
  if (!isRecord(schema)) return value;
  if (schema.type === "string") return ["number", "boolean"].includes(typeof value) ? String(value) : value;
  if (typeof value === "string") {
    if (value.trim() === "") return undefined;
    const parsed = tryJson(schema.type === "boolean" ? value.toLowerCase() : value);
    if (schema.type === "array" && !Array.isArray(parsed)) return [value];
    return typeof parsed === "string" ? value : (coerce(parsed ?? null, schema) ?? value);
  }
  if (Array.isArray(value)) return value.map((item) => coerce(item, schema.items));
  if (!isRecord(value)) return value;
  const fields = isRecord(schema.properties) ? schema.properties : {};
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, coerce(item, fields[key] ?? schema.additionalProperties)]),
  );
}
