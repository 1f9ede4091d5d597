import { type ChatRequest, Ollama } from "ollama";
import { z } from "zod";
import { ollamaWindow } from "../../../config/api-types.js";
import type { LlmSettings } from "../../../config/schema.js";
import { markIntegers, unmarkIntegers } from "../../../structured/big-integers.js";
import { messageOf, TroupeError } from "../../../util/errors.js";
import { tryJson } from "../../../util/json.js";
import { estimateTokens, estimateTools } from "../../context-window.js";
import type { ChatMessage, ModelCall, ModelReply, ModelRequest, Provider, ToolCall } from "../../provider.js";
import { type Quirks, sendWithQuirks } from "./quirks.js";
import { safeSchema, toFunctions } from "./safe-schema.js";
import { HttpTransport } from "./transport.js";

const count = z.number().optional().catch(undefined);
const chunkSchema = z.object({
  message: z
    .object({
      content: z.string().nullish(),
      thinking: z.string().nullish(),
      tool_calls: z
        .array(
          z.object({
            id: z.string().nullish(),
            function: z.object({ name: z.string(), arguments: z.unknown().optional() }),
          }),
        )
        .nullish(),
    })
    .nullish(),
  done: z.boolean().nullish(),
  done_reason: z.string().nullish(),
  prompt_eval_count: count,
  eval_count: count,
});
const embedSchema = z.object({ embeddings: z.array(z.array(z.number())), prompt_eval_count: count });
const showSchema = z.object({ model_info: z.record(z.string(), z.unknown()) });

const minContext = 8192;
// Ollama reloads a model whenever num_ctx changes, so it only ever grows, and by doubling.
const contexts = new Map<string, number>();

/** Ollama's native API, the only one through which the context size can be set. */
export const ollama: Provider = {
  takesTools: true,

  async complete(request, call) {
    const { llm } = request;
    for (let context = contextFor(request); ; context = contextFor(request, context * 2)) {
      try {
        return await sendWithQuirks(request, call, (quirks, transport) =>
          // Leaving the library's stream does not close its connection.
          chat(transport, toRequestBody(request, context, quirks), call).finally(() => transport.close()),
        );
      } catch (error) {
        if (!(error instanceof TroupeError) || error.code !== "CONTEXT_OVERFLOW") throw error;
        const max = llm.context_length ?? ollamaWindow;
        const window = error.overflow?.window ?? Math.min(max, await trainedContext(llm, call.signal));
        if (context < Math.min(window, max)) continue;
        const overflow = { ...error.overflow, window };
        throw new TroupeError(error.code, error.message, { status: error.status, overflow });
      }
    }
  },

  async embed({ llm, texts }, call) {
    const transport = new HttpTransport(llm, call.signal);
    try {
      const client = new Ollama({ host: transport.base, fetch: transport.fetch });
      const answer = await client.embed({ model: llm.model, input: [...texts], dimensions: llm.dimensions });
      const { embeddings, prompt_eval_count } = embedSchema.safeParse(answer).data ?? {};
      if (!embeddings) throw transport.unexpectedResponse(JSON.stringify(answer));
      return { vectors: embeddings, inputTokens: prompt_eval_count };
    } catch (thrown) {
      throw transport.explain(thrown);
    }
  },
};

function contextFor({ llm, messages, tools }: ModelRequest, atLeast = minContext): number {
  if (llm.context_length) return llm.context_length;
  const key = `${llm.base_url} ${llm.model}`;
  const needed = Math.max(
    (estimateTokens(messages) + estimateTools(tools)) * 1.3 + (llm.max_token ?? 2048),
    atLeast,
    contexts.get(key) ?? 0,
  );
  const context = Math.min(2 ** Math.ceil(Math.log2(needed)), ollamaWindow);
  contexts.set(key, context);
  return context;
}

/** Ollama lowers num_ctx to what the model was trained for, and its overflow error does not say to what. */
async function trainedContext(llm: LlmSettings, signal: AbortSignal): Promise<number> {
  const { base, fetch } = new HttpTransport(llm, signal);
  const shown = await new Ollama({ host: base, fetch }).show({ model: llm.model }).catch(() => undefined);
  const found = Object.entries(showSchema.safeParse(shown).data?.model_info ?? {}).find(([key]) =>
    key.endsWith(".context_length"),
  );
  return Number(found?.[1]) || Infinity;
}

function toRequestBody({ llm, messages, schema, tools }: ModelRequest, num_ctx: number, quirks: Quirks): ChatRequest {
  const { temperature, top_p, top_k, presence_penalty, frequency_penalty, seed, stop } = llm;
  const renamed = { num_predict: llm.max_token, num_thread: llm.threads, repeat_penalty: llm.repetition_penalty };
  const body = {
    model: llm.model,
    think: quirks.optional("think", llm.think, { aliases: /\bthinking\b/i }),
    messages: messages.flatMap(toApiMessages),
    tools: toFunctions(tools),
    stream: llm.stream ?? true,
    format: schema && safeSchema(schema),
    // Without these two, Ollama drops the start of a long prompt and answers 200.
    truncate: false,
    shift: false,
    options: { num_ctx, temperature, top_p, top_k, presence_penalty, frequency_penalty, seed, stop, ...renamed },
  };
  return quirks.withParams(body, llm.params ?? {}) as ChatRequest;
}

function toApiMessages({ role, content, images, toolCalls, extra }: ChatMessage): object | object[] {
  if (toolCalls) {
    const tool_calls = toolCalls.map((call) => ({
      id: call.id,
      function: { name: call.name, arguments: tryJson(markIntegers(call.arguments)) },
    }));
    const results = toolCalls.map(({ id, name, result }) => ({
      role: "tool",
      tool_call_id: id,
      tool_name: name,
      content: result,
    }));
    return [{ thinking: extra?.thinking, role, content, tool_calls }, ...results];
  }
  if (images?.some((url) => !url.startsWith("data:"))) {
    throw new TroupeError(
      "INVALID_ARGUMENT",
      "Ollama cannot fetch an image from the web. Download it and pass the file.",
    );
  }
  return { role, content, images: images?.map((url) => url.slice(url.indexOf(",") + 1)) };
}

async function chat(transport: HttpTransport, body: ChatRequest, call: ModelCall): Promise<ModelReply> {
  const fetch: HttpTransport["fetch"] = async (url, init) => {
    const response = await transport.fetch(url, { ...init, body: unmarkIntegers(String(init?.body)) });
    return new Response(response.body?.pipeThrough(new TextDecoderStream()).pipeThrough(wholeLines(transport)));
  };
  const answer = await new Ollama({ host: transport.base, fetch }).chat(body as ChatRequest & { stream: true });
  const toolCalls: ToolCall[] = [];
  let thinking = "";
  try {
    for await (const piece of body.stream ? answer : [answer]) {
      const chunk = chunkSchema.safeParse(piece).data;
      if (!chunk || (!chunk.message && !chunk.done)) throw transport.unexpectedResponse(JSON.stringify(piece));
      call.reasoning(chunk.message?.thinking ?? "");
      call.text(chunk.message?.content ?? "");
      thinking += chunk.message?.thinking ?? "";
      for (const { id, function: called } of chunk.message?.tool_calls ?? []) {
        toolCalls.push({
          id: id ?? "",
          name: called.name,
          arguments: unmarkIntegers(JSON.stringify(called.arguments ?? {})),
        });
        call.alive(toolCalls.at(-1)?.arguments);
      }
      if (!chunk.done) continue;
      const { prompt_eval_count: inputTokens, eval_count: outputTokens = 0 } = chunk;
      return {
        usage: inputTokens === undefined ? undefined : { inputTokens, outputTokens },
        cutOff: chunk.done_reason === "length",
        toolCalls,
        extra: thinking === "" ? undefined : { thinking },
      };
    }
  } catch (error) {
    // The library raises an error inside the stream as a bare Error that holds the server's message.
    const isServers =
      error instanceof Error && error.constructor === Error && !error.message.startsWith("Did not receive done");
    throw isServers ? transport.serverError({ status: 200, body: messageOf(error) }) : error;
  }
  throw new Error("the answer was not marked done");
}

/** The library prints a line that is not JSON and goes on, which would leave a hole in the answer. */
function wholeLines(transport: HttpTransport): TransformStream<string, Uint8Array> {
  let rest = "";
  return new TransformStream({
    transform(piece, output) {
      if (rest === "" && /^\s*[^\s{]/.test(piece)) throw transport.unexpectedResponse(piece);
      const lines = (rest + piece).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) pass(line, output);
    },
    flush: (output) => pass(rest, output),
  });
}

function pass(line: string, output: TransformStreamDefaultController<Uint8Array>): void {
  if (line.trim() === "") return;
  if (tryJson(line) === undefined) throw new SyntaxError("a piece of it was not JSON");
  output.enqueue(Buffer.from(`${markIntegers(line)}\n`));
}
