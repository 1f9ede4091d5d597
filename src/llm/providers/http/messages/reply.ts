import { z } from "zod";
import { markIntegers, unmarkIntegers } from "../../../../structured/big-integers.js";
import { tryJson } from "../../../../util/json.js";
import type { ModelCall, ModelReply, ModelUsage } from "../../../provider.js";
import { billedCost, costSchema } from "../billed-cost.js";
import { lenient, lenientNumber, lenientText, type ReplyReader } from "../events.js";
import type { HttpTransport } from "../transport.js";
import { savedBlockSchema } from "./history.js";

const text = z.string().catch("");
const usageSchema = costSchema.extend({
  input_tokens: lenientNumber,
  cache_creation_input_tokens: lenientNumber,
  cache_read_input_tokens: lenientNumber,
  output_tokens: lenientNumber,
  output_tokens_details: lenient(z.object({ thinking_tokens: lenientNumber })),
});
const blockSchema = z.object({
  type: z.string(),
  ...{ text, thinking: text, signature: text, data: text },
  ...{ id: text, name: text, input: z.unknown().optional(), partial_json: text },
});
const endSchema = z.object({
  stop_reason: lenientText,
  stop_details: lenient(z.object({ explanation: lenientText, category: lenientText })),
});
const messageSchema = endSchema.extend({
  id: lenientText,
  model: lenientText,
  content: lenient(z.array(blockSchema)),
  usage: lenient(usageSchema),
});
const deltaSchema = endSchema.extend({ text, thinking: text, signature: text, partial_json: text });
const eventSchema = messageSchema.extend({
  type: lenientText,
  error: z.unknown().optional(),
  message: lenient(messageSchema),
  index: z.number().catch(0),
  content_block: lenient(blockSchema),
  delta: lenient(deltaSchema),
});
type Block = z.infer<typeof blockSchema>;
type Usage = z.infer<typeof usageSchema>;

/** After `pause_turn` the answer is not whole either. */
const cutOffReasons = ["max_tokens", "model_context_window_exceeded", "pause_turn"];
const bytesPerToken = 4;
const reportEveryTokens = 100;

/** Reads a message: its events, or the whole object. */
export class MessageReader implements ReplyReader {
  isDone = false;
  readonly #call: ModelCall;
  readonly #transport: HttpTransport;
  readonly #blocks = new Map<number, Block>();
  #start: z.infer<typeof messageSchema> | undefined;
  #end: z.infer<typeof endSchema> | undefined;
  #usage: Usage | undefined;
  #bytes = 0;

  constructor(call: ModelCall, transport: HttpTransport) {
    this.#call = call;
    this.#transport = transport;
  }

  get isFinished(): boolean {
    return this.#end !== undefined;
  }

  take(data: string): boolean {
    const event = eventSchema.safeParse(tryJson(/"input":\s*\{/.test(data) ? markIntegers(data) : data)).data;
    if (!event) return false;
    const { type, error, index, content_block, delta } = event;
    if (error || type === "error") throw this.#transport.serverError({ status: 200, body: data });
    const message = event.content ? event : event.message;
    if (message) {
      this.#start = message;
      for (const [at, block] of (message.content ?? []).entries()) this.#open(at, block);
    }
    if (content_block) this.#open(index, content_block);
    if (delta && type === "content_block_delta") this.#add(index, delta);
    this.#end = [message, delta].find((each) => each?.stop_reason) ?? this.#end;
    const usage = message?.usage ?? event.usage;
    if (usage) this.#count(usage);
    this.isDone = type === "message_stop";
    return Boolean(message) || (Boolean(type) && type !== "message");
  }

  finish(historyHash: () => string): ModelReply {
    const { stop_reason: reason, stop_details: details } = this.#end ?? {};
    const blocks = [...this.#blocks.values()];
    const toolCalls = blocks
      .filter(({ type }) => type === "tool_use" && reason !== "schema_enforcement_failed")
      .map(({ id, name, partial_json, input = {} }) => ({
        id,
        name,
        arguments: partial_json || unmarkIntegers(JSON.stringify(input)),
      }));
    const saved = blocks.flatMap(
      (block) => savedBlockSchema.safeParse({ ...block, length: block.text.length }).data ?? [],
    );
    const savesThinking = toolCalls.length > 0 && blocks.some(({ type }) => type.endsWith("thinking"));
    return {
      id: this.#start?.id ?? undefined,
      model: this.#start?.model ?? undefined,
      cutOff: cutOffReasons.includes(reason ?? ""),
      refusal: reason === "refusal" ? (details?.explanation ?? details?.category ?? reason) : undefined,
      toolCalls,
      extra: savesThinking ? { blocks: saved, historyHash: historyHash() } : undefined,
    };
  }

  #open(index: number, block: Block): void {
    this.#blocks.set(index, block);
    this.#call.alive();
    this.#handOn(block);
  }

  #add(index: number, delta: z.infer<typeof deltaSchema>): void {
    const block = this.#blocks.get(index) ?? blockSchema.parse({ type: "text" });
    this.#blocks.set(index, block);
    for (const field of ["text", "thinking", "signature", "partial_json"] as const) block[field] += delta[field];
    this.#handOn(delta);
  }

  #handOn({ text, thinking, partial_json }: Pick<Block, "text" | "thinking" | "partial_json">): void {
    this.#call.reasoning(thinking);
    this.#call.text(text);
    if (partial_json) this.#call.alive(partial_json);
    // The server counts the output only at the end. A stream that breaks off before that is paid for too.
    this.#bytes += Buffer.byteLength(text + thinking + partial_json);
    const output_tokens = Math.ceil(this.#bytes / bytesPerToken);
    if (this.#usage && output_tokens >= (this.#usage.output_tokens ?? 0) + reportEveryTokens)
      this.#count({ output_tokens });
  }

  /** A later event has only the figures that have changed. */
  #count(usage: Usage): void {
    const given = Object.entries(usage).filter(([, value]) => value !== null && value !== undefined);
    this.#usage = { ...this.#usage, ...Object.fromEntries(given) };
    this.#call.usage(toUsage(this.#usage));
  }
}

function toUsage(usage: Usage): ModelUsage {
  const cachedInputTokens = usage.cache_read_input_tokens ?? 0;
  const cacheWriteTokens = usage.cache_creation_input_tokens ?? 0;
  return {
    inputTokens: (usage.input_tokens ?? 0) + cachedInputTokens + cacheWriteTokens,
    outputTokens: usage.output_tokens ?? 0,
    cachedInputTokens,
    cacheWriteTokens,
    reasoningTokens: usage.output_tokens_details?.thinking_tokens ?? undefined,
    cost: billedCost(usage),
  };
}
