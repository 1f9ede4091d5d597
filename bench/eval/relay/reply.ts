import { z } from "zod";
import type { ChatMessage } from "./request.js";

const callsSchema = z.strictObject({
  content: z.string().optional(),
  tool_calls: z
    .array(z.strictObject({ name: z.string(), arguments: z.record(z.string(), z.unknown()).default({}) }))
    .min(1),
});

/** The text of a reply file as the assistant's message. Throws if it is empty, or is tool calls with a mistake. */
export function parseReply(reply: string, id: string): ChatMessage {
  const text = reply
    .replace(/^\uFEFF/, "")
    .replaceAll("\r\n", "\n")
    .replace(/^\n+/, "")
    .trimEnd();
  if (text === "") throw new Error("The reply is empty.");
  if (!/^\s*\{.*(?<!\\)"tool_calls"\s*:/s.test(text)) return { role: "assistant", content: text };
  const { data, error } = callsSchema.safeParse(JSON.parse(text));
  if (error) throw new Error(z.prettifyError(error));
  return {
    role: "assistant",
    content: data.content,
    tool_calls: data.tool_calls.map(({ name, arguments: args }, index) => ({
      id: `call_${id}_${index}`,
      function: { name, arguments: JSON.stringify(args) },
    })),
  };
}
