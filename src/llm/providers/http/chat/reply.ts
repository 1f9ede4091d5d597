import { z } from "zod";
import { markIntegers } from "../../../../structured/big-integers.js";
import { tryJson } from "../../../../util/json.js";
import type { ModelCall, ModelReply, ModelRequest, ModelUsage } from "../../../provider.js";
import { billedCost, costSchema } from "../billed-cost.js";
import { keepAlive, lenient, lenientNumber, lenientText, type ReplyReader } from "../events.js";
import { garbledCallPattern } from "../server-error.js";
import type { HttpTransport } from "../transport.js";
import { callPieceSchema, StreamedCalls } from "./streamed-calls.js";

const usageSchema = lenient(
  costSchema.extend({
    prompt_tokens: z.number(),
    completion_tokens: z.number(),
    total_tokens: lenientNumber,
    prompt_cache_hit_tokens: lenientNumber,
    prompt_tokens_details: lenient(z.object({ cached_tokens: lenientNumber, cache_write_tokens: lenientNumber })),
    completion_tokens_details: lenient(z.object({ reasoning_tokens: lenientNumber })),
  }),
);
const textsSchema = z.array(z.object({ text: lenientText }));
/** Mistral sends its reasoning as parts of the content. */
const partsSchema = z.array(z.object({ text: lenientText, thinking: lenient(textsSchema) }));
const messageSchema = lenient(
  z.object({
    content: lenient(z.union([z.string(), partsSchema])),
    reasoning_content: lenientText,
    reasoning: lenientText,
    refusal: lenientText,
    tool_calls: lenient(z.array(callPieceSchema)),
    reasoning_details: lenient(z.array(z.unknown())),
    extra_content: z.unknown().optional(),
  }),
);
const choiceSchema = z.object({
  delta: messageSchema,
  message: messageSchema,
  finish_reason: lenientText,
  usage: usageSchema,
});
const chunkSchema = z.object({
  id: lenientText,
  model: lenientText,
  error: z.unknown().optional(),
  object: lenientText,
  type: lenientText,
  detail: z.unknown().optional(),
  message: lenientText,
  system_fingerprint: lenientText,
  usage: usageSchema,
  x_groq: lenient(z.object({ usage: usageSchema, error: z.unknown().optional() })),
  choices: lenient(z.array(choiceSchema)),
});
type Chunk = z.infer<typeof chunkSchema>;

const cutOffReasons = /length|max_\w*tokens|token_limit|context_window|incomplete/i;
const brokenReasons = /error|abort|insufficient|cancel|timeout/i;
const filterReasons = /filter|safety|recitation|sensitive|refusal/i;

/** Reads a chat completion. */
export class ChatReader implements ReplyReader {
  readonly #request: ModelRequest;
  readonly #call: ModelCall;
  readonly #transport: HttpTransport;
  readonly #calls = new StreamedCalls();
  #last: Chunk | undefined;
  #refusal = "";
  #finishReason = "";

  constructor(request: ModelRequest, call: ModelCall, transport: HttpTransport) {
    this.#request = request;
    this.#call = call;
    this.#transport = transport;
  }

  get isFinished(): boolean {
    return this.#finishReason !== "";
  }

  take(data: string): boolean {
    // Some servers send the arguments of a call as an object.
    const chunk = chunkSchema.safeParse(tryJson(/"arguments":\s*\{/.test(data) ? markIntegers(data) : data)).data;
    if (!chunk) return false;
    const choice = chunk.choices?.[0];
    const usage = chunk.usage ?? choice?.usage ?? chunk.x_groq?.usage;
    if (usage) this.#call.usage(toUsage(usage));
    if (isError(chunk, this.isFinished)) throw this.#transport.serverError({ status: 200, body: data });
    if (chunk.system_fingerprint) this.#warnOfServer(chunk.system_fingerprint);
    if (!choice) return false;
    const received = choice.delta ?? choice.message;
    if (received) this.#takeMessage(received);
    this.#finishReason = choice.finish_reason || this.#finishReason;
    this.#last = chunk;
    return true;
  }

  finish(): ModelReply {
    const reason = this.#finishReason;
    const refusal = this.#refusal || (filterReasons.test(reason) ? reason : undefined);
    const { id, model } = this.#last ?? {};
    const names = { id: id || undefined, model: model || undefined };
    return { ...names, cutOff: cutOffReasons.test(reason), refusal, ...this.#calls.finish() };
  }

  #takeMessage(received: NonNullable<z.infer<typeof messageSchema>>): void {
    const call = this.#call;
    const { content, reasoning_content, reasoning, tool_calls, refusal } = received;
    call.reasoning(reasoning_content || reasoning || "");
    if (!Array.isArray(content)) call.text(content ?? "");
    else
      for (const { text, thinking } of content) {
        for (const thought of thinking ?? []) call.reasoning(thought.text ?? "");
        call.text(text ?? "");
      }
    this.#calls.take(received);
    for (const { function: called } of tool_calls ?? [])
      call.alive(typeof called?.arguments === "string" ? called.arguments : undefined);
    this.#refusal += refusal ?? "";
  }

  #warnOfServer(fingerprint: string): void {
    const { llm, tools } = this.#request;
    if (fingerprint === "fp_ollama")
      this.#call.warn(
        'This server is Ollama, whose /v1 API cuts long prompts without saying so. Use "api_type: ollama".',
      );
    if (tools && llm.api_type !== "llama_cpp" && /^b\d+-\w+$/.test(fingerprint))
      this.#call.warn(
        'This server is llama.cpp, which ignores tools if the model has no template for them. Use "api_type: llama_cpp".',
      );
  }
}

/** Gateways report a failure in their own words, in place of a chunk. */
function isError(
  { error, x_groq, object, type, detail, message, choices, usage }: Chunk,
  isFinished: boolean,
): boolean {
  if (error || x_groq?.error || object === "error" || type === "error") return true;
  if (!choices)
    return !isFinished && !usage && Boolean(detail || message) && !keepAlive.test(message ?? type ?? "none");
  const reason = choices[0]?.finish_reason;
  return Boolean(reason && (brokenReasons.test(reason) || garbledCallPattern.test(reason)));
}

function toUsage(usage: NonNullable<z.infer<typeof usageSchema>>): ModelUsage {
  const { prompt_tokens, completion_tokens, total_tokens, prompt_tokens_details: details } = usage;
  return {
    inputTokens: prompt_tokens,
    // Some services bill reasoning as output, but count it only in the total.
    outputTokens: Math.max(completion_tokens, (total_tokens ?? 0) - prompt_tokens),
    cachedInputTokens: details?.cached_tokens ?? usage.prompt_cache_hit_tokens ?? undefined,
    cacheWriteTokens: details?.cache_write_tokens ?? undefined,
    reasoningTokens: usage.completion_tokens_details?.reasoning_tokens ?? undefined,
    cost: billedCost(usage),
  };
}
