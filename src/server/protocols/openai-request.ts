import { z } from "zod";
import { badRequest } from "../core/errors.js";
import type { Content } from "../core/user-message.js";

const partSchema = z.union(
  [
    z.object({ text: z.string() }).transform(({ text }) => text),
    z.object({ refusal: z.string() }).transform(({ refusal }) => refusal),
    z.object({ image_url: z.object({ url: z.string() }) }).transform(({ image_url }) => image_url),
    z
      .object({ file: z.object({ file_data: z.string(), filename: z.string().optional() }) })
      .transform(({ file }) => ({ url: file.file_data, name: file.filename })),
  ],
  "expected text, an image_url, or a file with file_data",
);
const messageSchema = z.object({
  role: z.enum(["system", "developer", "user", "assistant", "tool", "function"]),
  content: z
    .union([z.string(), z.array(partSchema)])
    .nullish()
    .transform((content): Content[] => [content ?? []].flat()),
});
export type ChatMessage = z.output<typeof messageSchema>;

/** The team has its own models, settings and tools, so the fields for those are not read. */
export const requestSchema = z.object({
  messages: z
    .array(messageSchema)
    .refine((messages) => messages.at(-1)?.role === "user", "the last message must be the user's"),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  n: z.literal(1, "a team gives one answer").nullish(),
  response_format: z.object({ type: z.literal("text", "a team decides the format of its answer") }).nullish(),
});

/** Where a question was asked. `thread` is set if that is a temporary one. */
export interface Reference {
  readonly question: string;
  readonly thread?: string;
}

/** The last line of a question. The client sends it back with the answer, as a part of its history. */
export function referenceLine({ question, thread }: Reference): string {
  return `(Question ${thread ? `${thread}-` : ""}${question})`;
}

/** The question that the last message answers, if the one before it ends with a reference. */
export function referenceIn(messages: readonly ChatMessage[]): Reference | undefined {
  const before = messages.at(-2);
  const end = before?.role === "assistant" ? textOf(before).trimEnd().slice(-60) : "";
  const [, thread, question] = /\(Question (?:([\da-f]{32})-)?([\da-f]{12})\)$/.exec(end) ?? [];
  return question ? { question, thread } : undefined;
}

export function answerIn(message: ChatMessage): string {
  if (message.content.some((part) => typeof part !== "string")) throw badRequest("Answer a question with text alone.");
  return textOf(message);
}

/** All the messages as one of the user's. So nothing in them can pass for a system prompt, a role's reply or a tool's result. */
export function asOneMessage(messages: readonly ChatMessage[]): Content[] {
  const last = messages.at(-1)?.content ?? [];
  if (messages.length === 1) return last;
  const earlier = messages.slice(0, -1).flatMap(({ role, content }) => [`[${role}]`, ...content]);
  return ["This is my copy of our conversation so far.", ...earlier, "This is my new message.", ...last];
}

function textOf({ content }: ChatMessage): string {
  return content.filter((part) => typeof part === "string").join("\n\n");
}
