import { isDeepStrictEqual } from "node:util";
import { z } from "zod";

const partSchema = z.object({ text: z.string().optional(), image_url: z.object({ url: z.string() }).optional() });
const messageSchema = z.object({
  role: z.string(),
  content: z.union([z.string(), z.array(partSchema)]).nullish(),
  tool_calls: z
    .array(z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) }))
    .optional(),
  tool_call_id: z.string().optional(),
});
const toolSchema = z.object({
  name: z.string(),
  description: z.string().optional(),
  parameters: z.unknown().optional(),
});

export const requestSchema = z.object({
  model: z.string(),
  messages: z.array(messageSchema).min(1),
  tools: z.array(z.object({ function: toolSchema })).optional(),
  response_format: z.object({ json_schema: z.object({ schema: z.unknown() }).optional() }).optional(),
  stream: z.boolean().optional(),
});
export type ChatRequest = z.infer<typeof requestSchema>;
export type ChatMessage = z.infer<typeof messageSchema>;

/** A request, and its answer once there is one. */
export interface Turn {
  /** Such as "007". */
  readonly id: string;
  readonly request: ChatRequest;
  answer?: ChatMessage;
}

export const requestFile = (id: string): string => `${id}.request.txt`;

/** A request for someone to read: only what is new, if it continues an earlier one. `saveImage` gives a file's path. */
export function render({ id, request }: Turn, earlier: readonly Turn[], saveImage: (url: string) => string): string {
  const { messages, tools, response_format } = request;
  const [before] = earlier
    .filter((turn) => turn.answer && isPrefix(turn.request.messages, messages))
    .reverse()
    .sort((a, b) => b.request.messages.length - a.request.messages.length);
  const fresh = messages.slice(before?.request.messages.length);
  const repeatsAnswer = before?.answer && fresh[0] && messageKey(before.answer) === messageKey(fresh[0]);
  const schema = response_format?.json_schema?.schema;
  const listed = tools?.map(({ function: tool }) =>
    [`${tool.name}: ${tool.description ?? ""}`, JSON.stringify(tool.parameters ?? {})].join("\n  "),
  );
  const sameTools = before && isDeepStrictEqual(before.request.tools, tools);
  return `${[
    before
      ? `REQUEST ${id}. It continues ${requestFile(before.id)}${repeatsAnswer ? " and your reply to it" : ""}. Only what is new follows.`
      : `REQUEST ${id}. It starts a new conversation.`,
    listed && !sameTools && section("tools", listed.join("\n")),
    ...fresh.slice(repeatsAnswer ? 1 : 0).map((message) => renderMessage(message, messages, saveImage)),
    schema && section("schema of the answer", JSON.stringify(schema)),
    section(
      `reply to ${id}`,
      (schema ? "Reply with JSON of that schema." : "Reply with text.") +
        (tools
          ? ` Or call tools${sameTools ? " (the same as before)" : ""}, with only this JSON: {"tool_calls": [{"name": "...", "arguments": {...}}]}`
          : " No tools are offered."),
    ),
  ]
    .filter(Boolean)
    .join("\n\n")}\n`;
}

/** The characters that a model would read, for an estimate of tokens. Images are not counted. */
export function countChars({ messages, tools, response_format }: Omit<ChatRequest, "model">): number {
  const texts = messages.flatMap(({ content, tool_calls = [] }) => [
    ...(typeof content === "string" ? [content] : (content ?? []).map(({ text }) => text)),
    ...tool_calls.map((call) => call.function.name + call.function.arguments),
  ]);
  return [...texts, JSON.stringify(tools), JSON.stringify(response_format)].join("").length;
}

function isPrefix(start: readonly ChatMessage[], whole: readonly ChatMessage[]): boolean {
  return start.length < whole.length && isDeepStrictEqual(start, whole.slice(0, start.length));
}

function messageKey({ role, content, tool_calls = [] }: ChatMessage): string {
  return JSON.stringify([role, String(content ?? "").trim(), tool_calls.map((call) => call.function.name)]);
}

function renderMessage(message: ChatMessage, all: readonly ChatMessage[], saveImage: (url: string) => string): string {
  const { role, content, tool_calls = [], tool_call_id } = message;
  const called = all.flatMap((other) => other.tool_calls ?? []).findLast(({ id }) => id === tool_call_id);
  const parts = typeof content === "string" ? [{ text: content }] : (content ?? []);
  const lines = [
    ...parts.map((part) =>
      "image_url" in part && part.image_url ? `(image: ${saveImage(part.image_url.url)})` : part.text,
    ),
    ...tool_calls.map((call) => `(calls ${call.function.name} with ${call.function.arguments})`),
  ];
  return section(called ? `result of ${called.function.name}` : role, lines.join("\n"));
}

function section(title: string, body: string): string {
  return `===== ${title} =====\n${body}`;
}
