import OpenAI from "openai";
import type { ChatCompletionCreateParams } from "openai/resources/chat/completions";
import { z } from "zod";
import type { LlmSettings } from "../../../config/schema.js";
import { TroupeError } from "../../../util/errors.js";
import { isRecord } from "../../../util/json.js";
import type { ChatMessage, JsonSchema, ModelRequest, Provider } from "../../provider.js";
import { readReply } from "./openai-reply.js";
import { Quirks } from "./quirks.js";
import { safeSchema, toFunctions } from "./safe-schema.js";
import { HttpTransport } from "./transport.js";

const azureVersion = "2024-10-21";
const maxTimerDelay = 2 ** 31 - 1;
const propsSchema = z.object({ chat_template_caps: z.object({ supports_tools: z.boolean() }) });
const embeddingsSchema = z.object({
  data: z.array(z.object({ index: z.number().catch(0), embedding: z.array(z.number()) })),
  usage: z.object({ prompt_tokens: z.number() }).optional().catch(undefined),
});

/** OpenAI's chat completions, as OpenAI, Azure and compatible servers speak them. */
export const openai: Provider = {
  takesTools: true,

  async complete(request, call) {
    if (request.tools && request.llm.api_type === "llama_cpp") await assertTemplateHasTools(request.llm, call.signal);
    const quirks = new Quirks(request.llm, call);
    for (;;) {
      const transport = new HttpTransport(request.llm, call.signal);
      const body = quirks.adapt(toRequestBody(request));
      try {
        const { completions } = clientFor(request.llm, transport).chat;
        // The raw response, because the library's reader cannot tell a finished stream from a cut one.
        const response = await completions.create(body as unknown as ChatCompletionCreateParams).asResponse();
        return quirks.confirm(await readReply(response, transport, request, call));
      } catch (thrown) {
        transport.close();
        const error = transport.explain(thrown);
        if (["CONTEXT_OVERFLOW", "TOOLS_UNSUPPORTED"].includes(error.code) || !quirks.learn(body, transport.httpError))
          throw error;
      }
    }
  },

  async embed({ llm, texts }, call) {
    const transport = new HttpTransport(llm, call.signal);
    try {
      const body = {
        model: llm.model,
        input: [...texts],
        dimensions: llm.dimensions,
        encoding_format: "float" as const,
      };
      const answer = await clientFor(llm, transport).embeddings.create(body);
      const { data, usage } = embeddingsSchema.safeParse(answer).data ?? {};
      if (!data) throw transport.unexpectedResponse(JSON.stringify(answer));
      const vectors = data.sort((a, b) => a.index - b.index).map(({ embedding }) => embedding);
      return { vectors, inputTokens: usage?.prompt_tokens };
    } catch (thrown) {
      throw transport.explain(thrown);
    }
  },
};

/** llama.cpp drops the tools silently if the model's template has no place for them. */
async function assertTemplateHasTools(llm: LlmSettings, signal: AbortSignal): Promise<void> {
  const { base, fetch } = new HttpTransport(llm, signal);
  const props = await fetch(`${base.replace(/\/v1$/, "")}/props`)
    .then((response) => response.json())
    .catch(() => undefined);
  if (propsSchema.safeParse(props).data?.chat_template_caps.supports_tools !== false) return;
  throw new TroupeError("TOOLS_UNSUPPORTED", `The chat template of ${llm.model} has no tools.`);
}

function clientFor({ api_type, api_version, model }: LlmSettings, { base, fetch }: HttpTransport): OpenAI {
  const byDeployment = api_type === "azure" && !base.endsWith("/openai/v1");
  const deployment = base.includes("/deployments/")
    ? base
    : `${base.replace(/\/openai$/, "")}/openai/deployments/${encodeURIComponent(model)}`;
  return new OpenAI({
    baseURL: byDeployment ? deployment : base,
    defaultQuery: byDeployment ? { "api-version": api_version ?? azureVersion } : undefined,
    apiKey: "set by the transport",
    fetch,
    maxRetries: 0,
    timeout: maxTimerDelay,
    logLevel: "off",
  });
}

function toRequestBody({ llm, messages, schema: whole, tools, params = {} }: ModelRequest): Record<string, unknown> {
  // A server refuses these two in a request that has no tools.
  const { tool_choice, parallel_tool_calls, ...further } = params;
  const schema = whole && safeSchema(whole);
  const {
    model,
    stream = true,
    temperature,
    top_p,
    top_k,
    presence_penalty,
    frequency_penalty,
    repetition_penalty,
    seed,
    stop,
  } = llm;
  return {
    model,
    messages: messages.flatMap(toApiMessages),
    tools: toFunctions(tools),
    response_format: schema && {
      type: "json_schema",
      json_schema: { name: "answer", schema, strict: isStrict(schema) },
    },
    max_tokens: llm.max_token,
    reasoning_effort: typeof llm.think === "boolean" ? (llm.think ? "medium" : "none") : llm.think,
    ...{ temperature, top_p, top_k, presence_penalty, frequency_penalty, repetition_penalty, seed, stop },
    stream_options: { include_usage: true },
    stream: stream || undefined,
    ...(tools && { tool_choice, parallel_tool_calls }),
    ...further,
  };
}

function toApiMessages({ role, content, images, toolCalls, extra }: ChatMessage): object | object[] {
  if (toolCalls) {
    const tool_calls = toolCalls.map((call) => ({
      ...call.extra,
      id: call.id,
      type: "function",
      function: { name: call.name, arguments: call.arguments },
    }));
    const results = toolCalls.map(({ id, result }) => ({ role: "tool", tool_call_id: id, content: result }));
    return [{ ...extra, role, content: content || null, tool_calls }, ...results];
  }
  if (!images?.length) return { role, content };
  return {
    role,
    content: [{ type: "text", text: content }, ...images.map((url) => ({ type: "image_url", image_url: { url } }))],
  };
}

/** OpenAI enforces a schema only if every object is closed and every field required, and refuses any other as strict. */
function isStrict(schema: JsonSchema): boolean {
  const { type, properties = {}, required = [], additionalProperties, items, anyOf = [], $defs = {} } = schema;
  const fields = Object.keys(properties as object);
  if (type === "object" && (additionalProperties !== false || fields.length !== (required as string[]).length))
    return false;
  if (["oneOf", "allOf", "prefixItems", "default", "not"].some((keyword) => keyword in schema)) return false;
  if (!["type", "anyOf", "$ref"].some((keyword) => keyword in schema)) return false;
  const inner = [
    ...Object.values(properties as object),
    items,
    ...(anyOf as unknown[]),
    ...Object.values($defs as object),
  ];
  return inner.filter(isRecord).every(isStrict);
}
