import { z } from "zod";
import { TroupeError } from "../../../util/errors.js";
import { isRecord } from "../../../util/json.js";
import type { ModelCall, ModelReply, ModelRequest, ModelUsage, ToolCall } from "../../provider.js";
import { customKindSchema, metadataSchema, type SavedPart, type SavedReply } from "./extra.js";
import type { AiSdkModel, ProviderOptions } from "./language-model.js";

// A count or a name that makes no sense is treated as absent, rather than losing a paid answer.
const count = z.number().optional().catch(undefined);
const name = z.string().optional().catch(undefined);
const usageSchema = z.object({
  inputTokens: z.object({ total: count, noCache: count, cacheRead: count, cacheWrite: count }),
  outputTokens: z.object({ total: count, text: count, reasoning: count }),
});
const warningSchema = z.object({ type: name, feature: name, setting: name, details: name, message: name });
const block = { id: z.string(), providerMetadata: metadataSchema };
const toolFields = { toolName: z.string(), providerExecuted: z.boolean().nullish(), providerMetadata: metadataSchema };

const partSchema = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text-start", "reasoning-start", "text-end", "reasoning-end"]), ...block }),
  z.object({ type: z.enum(["text-delta", "reasoning-delta", "tool-input-delta"]), delta: z.string(), ...block }),
  z.object({ type: z.enum(["text", "reasoning"]), text: z.string(), providerMetadata: metadataSchema }),
  z.object({ type: z.literal("tool-input-start"), id: z.string(), ...toolFields }),
  z.object({ type: z.literal("tool-call"), toolCallId: z.string(), input: z.string(), ...toolFields }),
  z.object({ type: z.literal("custom"), kind: customKindSchema, providerMetadata: metadataSchema }),
  z.object({ type: z.literal("file"), mediaType: name }),
  z.object({ type: z.literal("stream-start"), warnings: z.array(warningSchema).catch([]) }),
  z.object({ type: z.literal("response-metadata"), id: name, modelId: name }),
  z.object({ type: z.literal("error"), error: z.unknown() }),
  z.object({
    type: z.literal("finish"),
    finishReason: z.object({ unified: z.string(), raw: name }),
    usage: usageSchema.optional().catch(undefined),
  }),
]);
type Part = z.infer<typeof partSchema>;
const knownTypes = new Set<unknown>(
  partSchema.options.flatMap(({ shape: { type } }) => ("options" in type ? type.options : [type.value])),
);
const wholeSchema = z.looseObject({ content: z.array(z.unknown()), response: z.looseObject({}).nullish() });

/** Gemini's MALFORMED_FUNCTION_CALL and UNEXPECTED_TOOL_CALL, and Bedrock's malformed_tool_use. */
const garbledCall = /(malformed|unexpected)_(function|tool)/i;

type Block = Extract<SavedPart, { type: "text" | "reasoning" }>;

/** Puts a reply together from the parts of a stream, or from a whole result, and hands on its pieces. */
export class ReplyReader {
  readonly #model: AiSdkModel;
  readonly #request: ModelRequest;
  readonly #call: ModelCall;
  readonly #parts: SavedPart[] = [];
  readonly #toolCalls: ToolCall[] = [];
  readonly #openBlocks = new Map<string, Block>();
  readonly #openCalls = new Map<string, { name: string; arguments: string }>();
  #response: { id?: string; model?: string } = {};
  #usage: ModelUsage | undefined;
  #reason: { unified: string; raw?: string } | undefined;

  constructor(model: AiSdkModel, request: ModelRequest, call: ModelCall) {
    this.#model = model;
    this.#request = request;
    this.#call = call;
  }

  get isFinished(): boolean {
    return this.#reason !== undefined;
  }

  takeWhole(result: unknown): void {
    const { content, response, warnings, finishReason, usage } = wholeSchema.parse(result);
    this.takePart({ type: "finish", finishReason, usage });
    this.takePart({ type: "stream-start", warnings });
    this.takePart({ ...response, type: "response-metadata" });
    for (const part of content) this.takePart(part);
  }

  /** Other parts, such as sources and pings, are no part of the reply. */
  takePart(given: unknown): void {
    if (!isRecord(given) || !knownTypes.has(given.type)) return;
    const part = partSchema.safeParse(given).data;
    if (!part) throw new Error(`its "${given.type}" part does not follow the AI SDK's specification`);
    this.#take(part);
  }

  finish(): ModelReply {
    const { unified = "interrupted", raw } = this.#reason ?? {};
    const { modelId } = this.#model;
    const isGarbled = garbledCall.test(raw ?? "");
    // V3 has no reason for a stream that ends early. Its models say "other", with no reason from the server.
    const endedEarly = unified === "interrupted" || (unified === "other" && !raw && this.#request.llm.stream !== false);
    if (endedEarly) throw new Error("the stream ended with no finish reason");
    if (isGarbled ? !this.#request.tools : unified === "error") throw new Error(`it ended with ${raw ?? "an error"}`);
    if (unified === "other" && raw && !isGarbled) this.#call.warn(`${modelId} ended a reply with the reason ${raw}.`);

    // A call that cannot be read is still one, so that the model hears what was wrong with it.
    const unfinished = [...this.#openCalls].map(([id, call]) => ({ id, ...call }));
    const toolCalls = [...this.#toolCalls, ...unfinished, ...(isGarbled ? [{ id: "", name: "", arguments: "" }] : [])];
    const hasExtra =
      this.#toolCalls.some(({ extra }) => extra) ||
      this.#parts.some((part) => part.type !== "tool-call" && (part.type !== "text" || part.providerOptions));
    return {
      id: this.#response.id,
      model: this.#response.model ?? modelId,
      usage: this.#usage,
      cutOff: unified === "length",
      refusal: unified === "content-filter" ? (raw ?? unified) : undefined,
      toolCalls,
      extra: hasExtra ? ({ modelId, parts: this.#parts } satisfies SavedReply) : undefined,
    };
  }

  #take(part: Part): void {
    switch (part.type) {
      case "text":
      case "reasoning":
        this.#extend(this.#addBlock(part.type), part.text, part.providerMetadata);
        break;
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        this.#takeBlockPart(part);
        break;
      case "tool-input-start":
        if (!part.providerExecuted) this.#openCalls.set(part.id, { name: part.toolName, arguments: "" });
        this.#call.alive();
        break;
      case "tool-input-delta": {
        const open = this.#openCalls.get(part.id);
        if (open) open.arguments += part.delta;
        this.#call.alive(part.delta);
        break;
      }
      case "tool-call":
        this.#takeCall(part);
        break;
      case "custom":
        this.#parts.push({ type: "custom", kind: part.kind, providerOptions: part.providerMetadata });
        break;
      case "file":
        this.#call.warn(`${this.#model.modelId} answered with a file (${part.mediaType}), which is left out.`);
        break;
      case "stream-start":
        for (const warning of part.warnings) this.#warn(warning);
        break;
      case "response-metadata":
        this.#response = { id: part.id ?? this.#response.id, model: part.modelId ?? this.#response.model };
        break;
      case "finish":
        this.#reason = part.finishReason;
        this.#usage = part.usage && toUsage(part.usage);
        if (this.#usage) this.#call.usage(this.#usage);
        break;
      case "error":
        throw part.error;
    }
  }

  #takeBlockPart(part: { type: string; id: string; delta?: string; providerMetadata?: ProviderOptions }): void {
    const type = part.type.startsWith("text") ? "text" : "reasoning";
    const key = `${type} ${part.id}`;
    const open = (!part.type.endsWith("start") && this.#openBlocks.get(key)) || this.#addBlock(type);
    this.#openBlocks.set(key, open);
    this.#extend(open, part.delta ?? "", part.providerMetadata);
    if (!part.delta) this.#call.alive();
  }

  #addBlock(type: Block["type"]): Block {
    const added: Block = type === "text" ? { type, length: 0 } : { type, text: "" };
    this.#parts.push(added);
    return added;
  }

  #extend(open: Block, piece: string, metadata: ProviderOptions | undefined): void {
    if (open.type === "text") open.length += piece.length;
    else open.text += piece;
    this.#call[open.type](piece);
    // A signature may come with the start of a block, with any piece, or with its end.
    for (const [vendor, fields] of Object.entries(metadata ?? {}))
      open.providerOptions = { ...open.providerOptions, [vendor]: { ...open.providerOptions?.[vendor], ...fields } };
  }

  #takeCall(part: Extract<Part, { type: "tool-call" }>): void {
    const { toolCallId: id, toolName, input, providerMetadata: providerOptions } = part;
    const wasStreamed = this.#openCalls.delete(id);
    // The vendor has run it already.
    if (part.providerExecuted) return;
    this.#call.alive(wasStreamed ? undefined : input);
    this.#parts.push({ type: "tool-call" });
    this.#toolCalls.push({
      id,
      name: toolName,
      arguments: input || "{}",
      ...(providerOptions && { extra: { providerOptions } }),
    });
  }

  #warn({ type, feature, setting, details, message }: z.infer<typeof warningSchema>): void {
    const { modelId } = this.#model;
    if (type === "unsupported" && feature === "tools" && this.#request.tools)
      throw new TroupeError("TOOLS_UNSUPPORTED", `${modelId} does not take tools.`);
    const subject =
      type === "unsupported"
        ? `${modelId} does not take ${feature}`
        : [modelId, feature ?? setting].filter(Boolean).join(", ");
    const text = details ?? message;
    this.#call.warn(text ? `${subject}: ${text}` : `${subject}.`);
  }
}

function toUsage({ inputTokens: input, outputTokens: output }: z.infer<typeof usageSchema>): ModelUsage | undefined {
  if ((input.total ?? input.noCache) === undefined) return undefined;
  return {
    // The sum too, since some packages leave the cache out of their total.
    inputTokens: Math.max(input.total ?? 0, (input.noCache ?? 0) + (input.cacheRead ?? 0) + (input.cacheWrite ?? 0)),
    outputTokens: output.total ?? (output.text ?? 0) + (output.reasoning ?? 0),
    cachedInputTokens: input.cacheRead,
    cacheWriteTokens: input.cacheWrite,
    reasoningTokens: output.reasoning,
  };
}
