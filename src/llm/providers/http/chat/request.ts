import type {
  ChatCompletionContentPart,
  ChatCompletionCreateParams,
  ChatCompletionMessageParam,
} from "openai/resources/chat/completions";
import type { ChatFile, ChatMessage, ModelRequest } from "../../../provider.js";
import { paramsOf } from "../params.js";
import type { Quirks } from "../quirks.js";
import { isStrict, safeSchema, schemaRules, toFunctions } from "../safe-schema.js";
import { vendorOf } from "../vendor.js";
import { joinReasoningDetails } from "./streamed-calls.js";
import { thinkFields } from "./think.js";

/** Of two that exclude each other, the later one gives way. */
const sampling = [
  ...["temperature", "top_p", "top_k", "presence_penalty", "frequency_penalty"],
  ...["repetition_penalty", "seed", "stop"],
] as const as readonly (keyof ModelRequest["llm"])[];
/** A vendor's own names for our settings. */
const renamed: Record<string, Record<string, string> | undefined> = {
  mistral: { seed: "random_seed" },
  llama_cpp: { repetition_penalty: "repeat_penalty" },
  lm_studio: { repetition_penalty: "repeat_penalty" },
};

export function toRequestBody(request: ModelRequest, quirks: Quirks): ChatCompletionCreateParams {
  const { llm, messages, tools } = request;
  const vendor = vendorOf(llm);
  const schema = request.schema && safeSchema(request.schema);
  const format = schema && { name: "answer", schema, strict: isStrict(schema) };
  const stream = quirks.optional("stream", llm.stream === false ? undefined : true, { aliases: /\bstreaming\b/i });
  const body = {
    model: llm.model,
    messages: messages.flatMap((message) => toApiMessages(message, vendor, Boolean(tools))),
    tools: toFunctions(tools),
    ...outputCap(llm.max_token, quirks),
    ...thinkFields(request, quirks),
    response_format: quirks.optional(
      "response_format",
      format && ({ type: "json_schema", json_schema: format } as const),
      schemaRules,
    ),
    stream,
    stream_options: stream && quirks.optional("stream_options", { include_usage: true }, { ifLeftOut: false }),
    ...(vendor === "openrouter" && { usage: quirks.optional("usage", { include: true }, { ifLeftOut: false }) }),
  } satisfies ChatCompletionCreateParams;
  for (const setting of sampling) {
    const name = renamed[vendor]?.[setting] ?? setting;
    Reflect.set(body, name, quirks.optional(name, llm[setting]));
  }
  return quirks.withParams(body, paramsOf(request));
}

/** It is never left out, since the answer could then cost more than the user allowed. */
function outputCap(max: number | undefined, quirks: Quirks): Partial<ChatCompletionCreateParams> | undefined {
  if (max === undefined) return undefined;
  const forms = [
    { value: { max_tokens: max } },
    { value: { max_completion_tokens: max }, change: "it is sent as max_completion_tokens" },
  ];
  return quirks.firstOf<Partial<ChatCompletionCreateParams>>("max_tokens", forms, {
    isRequired: true,
    isAboutName: true,
  });
}

function toApiMessages(message: ChatMessage, vendor: string, hasTools: boolean): ChatCompletionMessageParam[] {
  const { role, content, images = [], files = [], toolCalls, extra = {} } = message;
  // With tools, DeepSeek wants this field on every earlier turn of the assistant.
  const required = vendor === "deepseek" && hasTools && role === "assistant" ? { reasoning_content: "" } : undefined;
  if (toolCalls) {
    const tool_calls = toolCalls.map((call) => ({
      extra_content: call.extra?.extra_content,
      id: call.id,
      type: "function" as const,
      function: { name: call.name, arguments: call.arguments },
    }));
    // Only this API's own fields, since a run may have been saved on another.
    const { reasoning_content = required?.reasoning_content, reasoning_details: details, extra_content } = extra;
    const reasoning_details = Array.isArray(details) ? joinReasoningDetails(details) : undefined;
    const own = { reasoning_content, reasoning_details, extra_content };
    return [
      { ...own, role: "assistant", content: content || null, tool_calls },
      ...toolCalls.map(({ id, result }) => ({ role: "tool" as const, tool_call_id: id, content: result })),
    ];
  }
  if (images.length + files.length === 0) return [{ role, content, ...required }];
  const parts: ChatCompletionContentPart[] = [
    ...files.map((file) => filePart(file, vendor)),
    { type: "text", text: content },
    ...images.map((url) => ({ type: "image_url" as const, image_url: { url } })),
  ];
  return [{ role: role as "user", content: parts }];
}

function filePart({ name, mediaType, data }: ChatFile, vendor: string): ChatCompletionContentPart {
  const url = `data:${mediaType};base64,${data}`;
  if (vendor === "mistral") return { type: "document_url", document_url: url } as unknown as ChatCompletionContentPart;
  return { type: "file", file: { filename: name, file_data: url } };
}
