import { createParser } from "eventsource-parser";
import { z } from "zod";
import { markIntegers } from "../../../structured/big-integers.js";
import { TroupeError } from "../../../util/errors.js";
import { isRecord, tryJson } from "../../../util/json.js";
import type { ModelCall, ModelReply, ModelRequest } from "../../provider.js";
import { withoutKey } from "./server-error.js";
import { callPieceSchema, StreamedCalls } from "./streamed-calls.js";
import type { HttpTransport } from "./transport.js";

// Servers differ in every field, so one that makes no sense is treated as absent rather than losing a paid answer.
const lenient = <T>(schema: z.ZodType<T>) => schema.nullish().catch(undefined);
const text = lenient(z.string());
const count = lenient(z.number());
const usageSchema = lenient(
  z.object({
    prompt_tokens: z.number(),
    completion_tokens: z.number(),
    total_tokens: count,
    prompt_cache_hit_tokens: count,
    prompt_tokens_details: lenient(z.object({ cached_tokens: count })),
  }),
);
const partsSchema = z.array(z.object({ text })).transform((parts) => parts.map((part) => part.text ?? "").join(""));
const messageSchema = lenient(
  z.object({
    content: lenient(z.union([z.string(), partsSchema])),
    reasoning_content: text,
    reasoning: text,
    refusal: text,
    tool_calls: lenient(z.array(callPieceSchema)),
    reasoning_details: lenient(z.array(z.unknown())),
    extra_content: z.unknown().optional(),
  }),
);
const chunkSchema = z.object({
  error: z.unknown().optional(),
  object: text,
  type: text,
  detail: z.unknown().optional(),
  message: text,
  system_fingerprint: text,
  usage: usageSchema,
  x_groq: lenient(z.object({ usage: usageSchema })),
  choices: lenient(
    z.array(z.object({ delta: messageSchema, message: messageSchema, finish_reason: text, usage: usageSchema })),
  ),
});

const keepAlive = /^\s*(:.*|"?(ping|keep-?alive|heartbeat)"?|null)?\s*$/i;
const cutOffReasons = /length|max_\w*tokens|token_limit|context_window|incomplete/i;
const brokenReasons = /error|abort|insufficient|cancel|timeout/i;

/** How long to wait for usage and [DONE] once the answer itself is complete. */
const waitAfterFinish = 2000;
const maxDrainTime = 500;
const maxUnparsedLength = 32 * 1024 * 1024;

/** Reads a chat completion, streamed or whole. The body decides which it is, since headers often lie. */
export async function readReply(
  response: Response,
  transport: HttpTransport,
  { llm, tools }: ModelRequest,
  call: ModelCall,
): Promise<ModelReply> {
  const calls = new StreamedCalls();
  const state = {
    events: 0,
    unparsed: "",
    refusal: "",
    done: false,
    finish: "",
  };

  function take(data: string): boolean {
    // Some servers send the arguments of a call as an object.
    const chunk = chunkSchema.safeParse(tryJson(/"arguments":\s*\{/.test(data) ? markIntegers(data) : data)).data;
    if (!chunk) return false;
    const choice = chunk.choices?.[0];
    const usage = chunk.usage ?? choice?.usage ?? chunk.x_groq?.usage;
    if (usage) call.usage(toUsage(usage));
    if (isError(chunk, state.finish !== "")) throw transport.serverError({ status: 200, body: data });
    if (chunk.system_fingerprint === "fp_ollama") {
      call.warn('This server is Ollama, whose /v1 API cuts long prompts without saying so. Use "api_type: ollama".');
    }
    if (tools && llm.api_type !== "llama_cpp" && /^b\d+-\w+$/.test(chunk.system_fingerprint ?? "")) {
      call.warn(
        'This server is llama.cpp, which ignores tools if the model has no template for them. Use "api_type: llama_cpp".',
      );
    }
    const received = choice?.delta ?? choice?.message;
    call.reasoning(received?.reasoning_content || received?.reasoning || "");
    call.text(received?.content ?? "");
    if (received) calls.take(received);
    for (const { function: called } of received?.tool_calls ?? [])
      call.alive(typeof called?.arguments === "string" ? called.arguments : undefined);
    state.refusal += received?.refusal ?? "";
    state.finish = choice?.finish_reason || state.finish;
    return choice !== undefined;
  }

  function garbled(piece: string): Error {
    return new Error(`a piece of it was not JSON: "${withoutKey(piece, llm).slice(0, 100)}"`);
  }

  const parser = createParser({
    onEvent({ event, data }) {
      state.events += 1;
      if (state.done) return;
      if (event === "error") throw transport.serverError({ status: 200, body: data });
      state.done = data.startsWith("[DONE]");
      if (state.done || take(data) || keepAlive.test(data) || (event ?? "message") !== "message") return;
      // Skipping a garbled piece would leave a hole in the answer.
      if (!isRecord(tryJson(data))) throw garbled(data);
    },
    onError({ type, field, value, line = "" }) {
      if (field === "error") throw transport.serverError({ status: 200, body: value ?? "" });
      // Before the first event, it may be a body that is not streamed.
      if (type === "unknown-field" && state.events > 0 && !state.done && !keepAlive.test(line)) throw garbled(line);
    },
  });

  const decoder = new TextDecoder();
  let closing: NodeJS.Timeout | undefined;
  try {
    for await (const bytes of response.body?.values({ preventCancel: true }) ?? []) {
      const piece = decoder.decode(bytes, { stream: true });
      parser.feed(piece);
      if (state.events === 0) state.unparsed += piece;
      if (state.done || state.unparsed.length > maxUnparsedLength) break;
      if (state.finish) closing ??= setTimeout(() => transport.close(), waitAfterFinish);
    }
    parser.feed("\n\n");
  } catch (error) {
    // A connection that drops after the finish reason has cost only the usage figures.
    if (!state.finish || error instanceof TroupeError) throw error;
  } finally {
    clearTimeout(closing);
  }
  if (state.done) void drain(response, transport);

  const isWhole = state.events === 0 && !/^\s*(:|$)/.test(state.unparsed);
  if (isWhole && !take(state.unparsed)) throw transport.unexpectedResponse(state.unparsed);
  if (!isWhole && !state.done && !state.finish) throw new Error("the stream ended with no finish reason");
  const isFiltered = /filter|safety|recitation|sensitive|refusal/i.test(state.finish);
  const refusal = state.refusal || (isFiltered ? state.finish : undefined);
  return { cutOff: cutOffReasons.test(state.finish), refusal, ...calls.finish() };
}

/** Gateways report a failure in their own words, in place of a chunk. */
function isError(
  { error, object, type, detail, message, choices, usage }: z.infer<typeof chunkSchema>,
  isFinished: boolean,
): boolean {
  if (error || object === "error" || type === "error") return true;
  if (!choices)
    return !isFinished && !usage && Boolean(detail || message) && !keepAlive.test(message ?? type ?? "none");
  return brokenReasons.test(choices[0]?.finish_reason ?? "");
}

function toUsage(usage: NonNullable<z.infer<typeof usageSchema>>): NonNullable<ModelReply["usage"]> {
  const cachedInputTokens = usage.prompt_tokens_details?.cached_tokens ?? usage.prompt_cache_hit_tokens ?? undefined;
  // Some services bill reasoning as output, but count it only in the total.
  const outputTokens = Math.max(usage.completion_tokens, (usage.total_tokens ?? 0) - usage.prompt_tokens);
  return { inputTokens: usage.prompt_tokens, outputTokens, cachedInputTokens };
}

/** A body that is cut off takes its connection with it, and the next call would have to make a new one. */
async function drain({ body }: Response, transport: HttpTransport): Promise<void> {
  const patience = setTimeout(() => transport.close(), maxDrainTime).unref();
  const reader = body?.getReader();
  while ((await reader?.read().catch(() => undefined))?.done === false);
  clearTimeout(patience);
}
