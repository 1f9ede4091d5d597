import { z } from "zod";
import type { ToolCall } from "../../../provider.js";
import { splitByLengths } from "../saved-text.js";
import { lenient, lenientText } from "../events.js";

const partsSchema = lenient(z.array(z.looseObject({ text: lenientText, refusal: lenientText })));

/** An item of a response's output. It keeps unknown fields, since it is sent back whole. */
export const itemSchema = z.looseObject({
  type: z.string(),
  content: partsSchema,
  summary: partsSchema,
  encrypted_content: lenientText,
  call_id: lenientText,
  name: lenientText,
  arguments: lenientText,
});
export type Item = z.infer<typeof itemSchema>;

/** Between two messages of one response, such as a remark and the answer. */
export const messageSeparator = "\n\n";

export function joinTexts(parts: Item["content"]): string {
  return parts?.map(({ text }) => text ?? "").join("") ?? "";
}

export function textOf(items: readonly Item[]): string {
  return items.flatMap((item) => (hasText(item) ? joinTexts(item.content) : [])).join(messageSeparator);
}

function hasText({ type, content }: Item): boolean {
  return type === "message" && joinTexts(content) !== "";
}

const savedSchema = z.object({ output: z.array(itemSchema), lengths: z.array(z.number()) });

/** The items of an answer, without the text and the calls that the answer itself has. */
export function toSaved(items: readonly Item[]): z.infer<typeof savedSchema> {
  const output = items.flatMap((item): Item | Item[] => {
    if (item.type === "function_call") return { ...item, arguments: undefined };
    if (item.type !== "message") return item;
    return hasText(item) ? { ...item, content: [{ ...item.content?.[0], text: undefined }] } : [];
  });
  const lengths = items.filter(hasText).map(({ content }) => joinTexts(content).length + messageSeparator.length);
  return { output, lengths };
}

/** The items as they came. Undefined if they no longer fit the answer, or the server would have to look them up. */
export function fromSaved(extra: unknown, text: string, calls: readonly ToolCall[]): Item[] | undefined {
  const { output, lengths } = savedSchema.safeParse(extra).data ?? {};
  if (!output || !lengths || (lengths.length === 0 && text !== "")) return undefined;
  if (output.filter(({ type }) => type === "function_call").length !== calls.length) return undefined;
  if (output.some((item) => item.type === "reasoning" && !item.encrypted_content && !item.content?.length))
    return undefined;
  const [texts, pending] = [splitByLengths(text, lengths), [...calls]];
  return output.map((item) => {
    const call = item.type === "function_call" && pending.shift();
    if (call) return { ...item, call_id: call.id, name: call.name, arguments: call.arguments };
    if (item.type !== "message") return item;
    const piece = texts.shift() ?? "";
    const own = texts.length > 0 && piece.endsWith(messageSeparator) ? piece.slice(0, -messageSeparator.length) : piece;
    return { ...item, content: [{ ...item.content?.[0], text: own }] };
  });
}
