import { z } from "zod";
import { parseExactJson } from "../../../structured/big-integers.js";
import type { ChatMessage } from "../../provider.js";
import type { AiSdkModel, AssistantPart, CustomPart, ProviderOptions } from "./language-model.js";

/** A part's `providerMetadata`. It is saved as JSON, and sent back as the part's `providerOptions`. */
export const metadataSchema = z
  .record(z.string(), z.record(z.string(), z.unknown()))
  .transform((metadata) => JSON.parse(JSON.stringify(metadata)) as ProviderOptions)
  .optional()
  .catch(undefined);

export const customKindSchema = z.custom<CustomPart["kind"]>((kind) => typeof kind === "string");

/** The parts of a reply, in order. The text and the calls are in the message itself, where middleware may change them. */
const savedPartSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), length: z.number(), providerOptions: metadataSchema }),
  z.object({ type: z.literal("reasoning"), text: z.string(), providerOptions: metadataSchema }),
  z.object({ type: z.literal("custom"), kind: customKindSchema, providerOptions: metadataSchema }),
  z.object({ type: z.literal("tool-call") }),
]);
export type SavedPart = z.infer<typeof savedPartSchema>;

const extraSchema = z.object({ modelId: z.string(), parts: z.array(savedPartSchema) });
export type SavedReply = z.infer<typeof extraSchema>;

/** An assistant's message as the model wrote it, with its reasoning and signatures in their places. */
export function toAssistantParts(model: AiSdkModel, { content, toolCalls = [], extra }: ChatMessage): AssistantPart[] {
  const saved = extraSchema.safeParse(extra).data;
  // The code may have registered another model under the same name since the run was saved.
  const isOwn = saved?.modelId === model.modelId;
  const layout = isOwn ? saved.parts : [];
  const calls = toolCalls.map(
    (call): AssistantPart => ({
      type: "tool-call",
      toolCallId: call.id,
      toolName: call.name,
      input: toInput(call.arguments),
      providerOptions: isOwn ? metadataSchema.parse(call.extra?.providerOptions) : undefined,
    }),
  );
  if (!layout.some(({ type }) => type === "text")) {
    const firstCall = layout.findIndex(({ type }) => type === "tool-call");
    layout.splice(firstCall < 0 ? layout.length : firstCall, 0, { type: "text", length: content.length });
  }
  const isUnchanged =
    layout.reduce((sum, part) => sum + (part.type === "text" ? part.length : 0), 0) === content.length;

  let rest = content;
  const parts = layout.flatMap((part): AssistantPart[] => {
    if (part.type === "tool-call") return calls.splice(0, 1);
    if (part.type === "custom" && model.specificationVersion === "v3") return [];
    if (part.type !== "text") return [part];
    const text = isUnchanged ? rest.slice(0, part.length) : rest;
    rest = rest.slice(text.length);
    // Anthropic refuses a blank text block.
    return text.trim() === "" ? [] : [{ type: "text", text, providerOptions: part.providerOptions }];
  });
  return [...parts, ...calls];
}

/** The SDK takes a parsed value. An integer beyond 2^53 becomes a string, or the model would be shown other digits. */
function toInput(json: string): unknown {
  const value = parseExactJson(json) ?? {};
  return JSON.parse(JSON.stringify(value, (_, item) => (typeof item === "bigint" ? String(item) : item)));
}
