import { z } from "zod";
import type { Fields } from "../graph/keys.js";
import { patchesSchema } from "../graph/node-patches.js";
import { isPatched } from "../graph/result-patcher.js";
import { isRecord } from "../util/json.js";
import { newPartOf } from "../util/json-patch.js";

const messagesSchema = z.array(z.object({ text: z.string() }));
const updateSchema = z.strictObject({ update: patchesSchema, next: z.string().optional() });

/** A node's recorded result as Markdown. One that only picks a route, such as a loop's true or false, has none. */
export function nodeOutputTexts(value: unknown): string[] {
  if (typeof value === "string") return [value];
  if (isPatched(value)) return [`Changed from its last output:\n\n${valueToMarkdown(newPartOf(value.$patch))}`];
  const messages = messagesSchema.safeParse(value).data;
  if (messages) return messages.map(({ text }) => text);
  if (Array.isArray(value)) return [listToMarkdown(value)];
  if (!isRecord(value)) return [];
  const patches = updateSchema.safeParse(value).data?.update ?? patchesSchema.safeParse(value).data;
  const fields = patches ? newPartOf({ fields: patches }) : value;
  return [fieldsToMarkdown(fields as Fields)];
}

export function fieldsToMarkdown(fields: Fields): string {
  // An agent keeps the raw text of its answer under the empty name.
  if (typeof fields[""] === "string") return fields[""];
  const [only, ...others] = Object.values(fields);
  if (typeof only === "string" && others.length === 0) return only;
  return Object.entries(fields)
    .map(
      ([name, value]) =>
        `**${name}**${/\n|^.{80}/.test(valueToMarkdown(value)) ? "\n\n" : ": "}${valueToMarkdown(value)}`,
    )
    .join("\n\n");
}

function listToMarkdown(items: readonly unknown[]): string {
  const texts = items.map((item) => (isRecord(item) ? fieldsToMarkdown(item as Fields) : valueToMarkdown(item)));
  // Only one line fits after a list number: a fence there would never close.
  if (texts.some((text) => text.includes("\n"))) return texts.join("\n\n---\n\n");
  return texts.map((text, index) => `${index + 1}. ${text}`).join("\n");
}

function valueToMarkdown(value: unknown): string {
  if (typeof value !== "object" || value === null) return String(value);
  return `\`\`\`json\n${JSON.stringify(value, null, 2)}\n\`\`\``;
}
