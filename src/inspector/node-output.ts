import { z } from "zod";
import type { Fields } from "../graph/keys.js";
import { patchesSchema } from "../graph/node-patches.js";
import { isPatched } from "../graph/result-patcher.js";
import { isRecord } from "../util/json.js";
import { newPartOf } from "../util/json-patch.js";

const notesSchema = z.array(z.object({ text: z.string() }));
const firingSchema = z.strictObject({ update: patchesSchema, next: z.string().optional() });

/** What a node's recorded result says, as Markdown. A verdict says nothing. */
export function textsOfNode(value: unknown): string[] {
  if (typeof value === "string") return [value];
  if (isPatched(value)) return [`Changed from its last output:\n\n${markdownOf(newPartOf(value.$patch))}`];
  const notes = notesSchema.safeParse(value).data;
  if (notes) return notes.map(({ text }) => text);
  if (Array.isArray(value)) return [textOfList(value)];
  if (!isRecord(value)) return [];
  const patches = firingSchema.safeParse(value).data?.update ?? patchesSchema.safeParse(value).data;
  const fields = patches ? newPartOf({ fields: patches }) : value;
  return [textOfFields(fields as Fields)];
}

export function textOfFields(fields: Fields): string {
  // An agent keeps its answer as it was said under the empty name.
  if (typeof fields[""] === "string") return fields[""];
  const [only, ...others] = Object.values(fields);
  if (typeof only === "string" && others.length === 0) return only;
  return Object.entries(fields)
    .map(([name, value]) => `**${name}**${/\n|^.{80}/.test(markdownOf(value)) ? "\n\n" : ": "}${markdownOf(value)}`)
    .join("\n\n");
}

function textOfList(items: readonly unknown[]): string {
  const texts = items.map((item) => (isRecord(item) ? textOfFields(item as Fields) : markdownOf(item)));
  // Only one line fits behind a number: a fence there would never close.
  if (texts.some((text) => text.includes("\n"))) return texts.join("\n\n---\n\n");
  return texts.map((text, index) => `${index + 1}. ${text}`).join("\n");
}

function markdownOf(value: unknown): string {
  if (typeof value !== "object" || value === null) return String(value);
  return `\`\`\`json\n${JSON.stringify(value, null, 2)}\n\`\`\``;
}
