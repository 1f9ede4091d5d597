import { z } from "zod";
import { tryJson } from "../../../util/json.js";
import type { ToolCall, ToolSpec } from "../../provider.js";
import { callsInText } from "../../tool-form.js";
import { garbledCallPattern, type HttpError, withoutEcho } from "./server-error.js";

/** The tool loop tells the model that this call could not be read. */
const unreadableCall: ToolCall = { id: "", name: "", arguments: "" };

const generationSchema = z.object({ error: z.object({ failed_generation: z.string() }) });

/**
 * Some servers check a tool call themselves, and answer with an error if it is wrong. This gives the call, so that
 * the tool loop can tell the model what to correct.
 */
export function rejectedCall(
  error: HttpError | undefined,
  tools: readonly ToolSpec[] | undefined,
): ToolCall | undefined {
  if (!error || !tools || !garbledCallPattern.test(withoutEcho(error.body))) return undefined;
  const written = generationSchema.safeParse(tryJson(error.body)).data?.error.failed_generation ?? "";
  const [, name, args] = /^\s*<function=([\w-]+)\W*?(\{.*\})\W*(?:function>)?\s*$/s.exec(written) ?? [];
  if (name && args) return { id: "", name, arguments: args };
  return callsInText(written, tools, true)?.toolCalls[0] ?? unreadableCall;
}
