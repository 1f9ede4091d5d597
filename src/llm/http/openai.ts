import OpenAI from "openai";
import type { ChatCompletionCreateParams } from "openai/resources/chat/completions";
import type { LlmSettings } from "../../config/schema.js";
import { isRecord } from "../../run/json.js";
import type { ChatMessage, JsonSchema, ModelRequest, Provider } from "../provider.js";
import { Exchange } from "./exchange.js";
import { readReply } from "./openai-reply.js";
import { Quirks } from "./quirks.js";
import { safeSchema } from "./safe-schema.js";

const azureVersion = "2024-10-21";
const longestTimer = 2 ** 31 - 1;

/** OpenAI's chat completions, as OpenAI, Azure and compatible servers speak them. */
export const openai: Provider = {
  async complete(request, call) {
    const quirks = new Quirks(request.llm, call);
    for (;;) {
      const exchange = new Exchange(request.llm, call.signal);
      const body = quirks.adapt(bodyOf(request));
      try {
        const { completions } = clientFor(request.llm, exchange).chat;
        // The raw response, because the library's reader cannot tell a finished stream from a cut one.
        const response = await completions.create(body as unknown as ChatCompletionCreateParams).asResponse();
        return quirks.confirm(await readReply(response, exchange, call));
      } catch (thrown) {
        exchange.close();
        const error = exchange.explain(thrown);
        if (error.code === "CONTEXT_OVERFLOW" || !quirks.learn(body, exchange.complaint)) throw error;
      }
    }
  },
};

function clientFor({ api_type, api_version, model }: LlmSettings, { base, fetch }: Exchange): OpenAI {
  const byDeployment = api_type === "azure" && !base.endsWith("/openai/v1");
  const deployment = base.includes("/deployments/")
    ? base
    : `${base.replace(/\/openai$/, "")}/openai/deployments/${encodeURIComponent(model)}`;
  return new OpenAI({
    baseURL: byDeployment ? deployment : base,
    defaultQuery: byDeployment ? { "api-version": api_version ?? azureVersion } : undefined,
    apiKey: "set by the exchange",
    fetch,
    maxRetries: 0,
    timeout: longestTimer,
    logLevel: "off",
  });
}

function bodyOf({ llm, messages, schema: whole }: ModelRequest): Record<string, unknown> {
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
    messages: messages.map(messageOf),
    response_format: schema && {
      type: "json_schema",
      json_schema: { name: "answer", schema, strict: isStrict(schema) },
    },
    max_tokens: llm.max_token,
    reasoning_effort: typeof llm.think === "boolean" ? (llm.think ? "medium" : "none") : llm.think,
    ...{ temperature, top_p, top_k, presence_penalty, frequency_penalty, repetition_penalty, seed, stop },
    stream_options: { include_usage: true },
    stream: stream || undefined,
  };
}

function messageOf({ role, content, images }: ChatMessage): object {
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
