import { z } from "zod";
import { tryJson } from "../../../../util/json.js";
import type { ModelCall, ModelReply, ModelRequest, ModelUsage } from "../../../provider.js";
import { billedCost, costSchema } from "../billed-cost.js";
import { lenient, lenientNumber, lenientText, type ReplyReader } from "../events.js";
import type { HttpTransport } from "../transport.js";
import { type Item, itemSchema, joinTexts, messageSeparator, textOf, toSaved } from "./items.js";
import { StopSequences } from "./stop.js";

const usageSchema = costSchema.extend({
  input_tokens: z.number(),
  output_tokens: z.number(),
  input_tokens_details: lenient(z.object({ cached_tokens: lenientNumber, cache_write_tokens: lenientNumber })),
  output_tokens_details: lenient(z.object({ reasoning_tokens: lenientNumber })),
});
const responseSchema = z.object({
  id: lenientText,
  model: lenientText,
  status: lenientText,
  error: z.unknown().optional(),
  incomplete_details: lenient(z.object({ reason: lenientText })),
  output: lenient(z.array(itemSchema)),
  usage: lenient(usageSchema),
});
const eventSchema = z.object({
  type: lenientText,
  delta: lenientText,
  item: lenient(itemSchema),
  response: lenient(responseSchema),
  error: z.unknown().optional(),
});
type FinalResponse = z.infer<typeof responseSchema>;

const lastEvents = ["response.completed", "response.incomplete", "response.failed"];

/** Reads a response: its events, or the whole object. */
export class ResponseReader implements ReplyReader {
  readonly #call: ModelCall;
  readonly #transport: HttpTransport;
  readonly #text: StopSequences;
  readonly #items: Item[] = [];
  #response: FinalResponse | undefined;
  #hasText = false;
  #hasReasoning = false;
  #separator = "";

  constructor({ llm }: ModelRequest, call: ModelCall, transport: HttpTransport) {
    this.#call = call;
    this.#transport = transport;
    this.#text = new StopSequences(llm.stop ?? [], (piece) => call.text(piece));
  }

  get isFinished(): boolean {
    return this.#response !== undefined;
  }

  get isDone(): boolean {
    return this.isFinished;
  }

  take(data: string): boolean {
    const parsed = tryJson(data);
    const event = eventSchema.safeParse(parsed).data;
    if (!event) return false;
    const { type, item, response, error } = event;
    if (!type) {
      const whole = responseSchema.safeParse(parsed).data;
      if (whole?.output) this.#end(whole);
      else if (error) throw this.#transport.serverError({ status: 200, body: data });
      return Boolean(whole?.output);
    }
    if (type === "error") throw this.#transport.serverError({ status: 200, body: data });
    if (lastEvents.includes(type)) this.#end({ status: type.replace("response.", ""), ...response });
    else if (type === "response.output_item.done" && item) this.#takeItem(item);
    else if (type.startsWith("response.")) this.#takeDelta(type, event.delta ?? undefined);
    return true;
  }

  finish(): ModelReply {
    const { id, model, status, incomplete_details, output } = this.#response ?? {};
    const items = this.#items.length > 0 ? this.#items : (output ?? []);
    if (!this.#hasReasoning)
      for (const { type, summary, content } of items)
        if (type === "reasoning") this.#call.reasoning(joinTexts(summary) || joinTexts(content));
    if (!this.#hasText) this.#text.add(textOf(items));
    this.#text.end();

    const reason = incomplete_details?.reason ?? "";
    const refusals = items.flatMap(({ content }) => content ?? []).map(({ refusal }) => refusal ?? "");
    const refusal = refusals.join("") || (reason.includes("filter") ? reason : undefined);
    const toolCalls = items
      .filter(({ type }) => type === "function_call")
      .map((item) => ({ id: item.call_id ?? "", name: item.name ?? "", arguments: item.arguments ?? "" }));
    return {
      id: id ?? undefined,
      model: model ?? undefined,
      cutOff: status === "incomplete" && !refusal && !this.#text.isReached,
      refusal,
      toolCalls,
      extra: toolCalls.length > 0 ? toSaved(items) : undefined,
    };
  }

  #takeDelta(type: string, delta: string | undefined): void {
    if (delta && type === "response.output_text.delta") {
      if (this.#text.isReached) this.#call.alive(delta);
      this.#text.add(this.#separator + delta);
      this.#hasText = true;
      this.#separator = "";
    } else if (delta && type.startsWith("response.reasoning")) {
      this.#hasReasoning = true;
      this.#call.reasoning(delta);
    } else if (delta || type === "response.output_item.added") this.#call.alive(delta);
  }

  #takeItem(item: Item): void {
    this.#items.push(item);
    if (item.type === "message" && this.#hasText) this.#separator = messageSeparator;
  }

  #end(response: FinalResponse): void {
    const { usage, status, error } = response;
    if (usage) this.#call.usage(toUsage(usage));
    if (error || !["completed", "incomplete"].includes(status ?? "completed"))
      throw this.#transport.serverError({ status: 200, body: JSON.stringify({ error: error ?? `It is ${status}.` }) });
    this.#response = response;
  }
}

function toUsage(usage: z.infer<typeof usageSchema>): ModelUsage {
  return {
    inputTokens: usage.input_tokens,
    outputTokens: usage.output_tokens,
    cachedInputTokens: usage.input_tokens_details?.cached_tokens ?? undefined,
    cacheWriteTokens: usage.input_tokens_details?.cache_write_tokens ?? undefined,
    reasoningTokens: usage.output_tokens_details?.reasoning_tokens ?? undefined,
    cost: billedCost(usage),
  };
}
