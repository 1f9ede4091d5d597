import type {
  ResponseCreateParams,
  ResponseInputContent,
  ResponseInputItem,
} from "openai/resources/responses/responses";
import type { ReasoningEffort } from "openai/resources/shared";
import { isRecord } from "../../../../util/json.js";
import type { ChatMessage, ModelRequest } from "../../../provider.js";
import { callIdMapper } from "../call-ids.js";
import { paramsOf } from "../params.js";
import type { Quirks } from "../quirks.js";
import { isStrict, safeSchema, schemaRules, toolParameters } from "../safe-schema.js";
import { wantsCacheMarks, withCacheMarks } from "./cache-marks.js";
import { fromSaved } from "./items.js";

type Calls = NonNullable<ChatMessage["toolCalls"]>;

/** The API refuses a lower cap. */
const minOutputTokens = 16;

export function outputCapOf({ max_token }: ModelRequest["llm"]): number | undefined {
  return max_token && Math.max(max_token, minOutputTokens);
}

export function toRequestBody(request: ModelRequest, quirks: Quirks): ResponseCreateParams {
  const { llm, messages, tools } = request;
  const schema = request.schema && safeSchema(request.schema);
  const format = quirks.optional(
    "text.format",
    schema && ({ type: "json_schema", name: "answer", schema, strict: isStrict(schema) } as const),
    schemaRules,
  );
  const body: ResponseCreateParams = {
    model: llm.model,
    store: false,
    // Strict tools would make every optional argument a required one.
    tools: tools?.map((tool) => ({ ...tool, type: "function", parameters: toolParameters(tool), strict: false })),
    max_output_tokens: outputCapOf(llm),
    text: format && { format },
    stream: quirks.optional("stream", llm.stream === false ? undefined : true),
    reasoning: reasoningFor(llm.think, quirks),
    include: quirks.optional("include", ["reasoning.encrypted_content" as const], {
      aliases: /encrypted.content/i,
      ifLeftOut: false,
    }),
    temperature: quirks.optional("temperature", llm.temperature),
    top_p: quirks.optional("top_p", llm.top_p),
  };
  // Encrypted reasoning holds only for the organisation that it was made for, and a run may be resumed with another key.
  const sendsSaved = quirks.optional(
    "its earlier reasoning",
    messages.some(({ extra }) => extra?.output) || undefined,
    {
      aliases: /encrypted.content.*(verif|decrypt|match)|invalid.encrypted|\brs_\w+/is,
    },
  );
  const mapId = callIdMapper();
  const items = messages.flatMap((message) => toItems(message, mapId, Boolean(sendsSaved)));
  const marks = quirks.optional("prompt_cache_breakpoint", wantsCacheMarks(request) || undefined, {
    isAboutName: true,
    isLastResort: true,
    ifLeftOut: false,
  });
  body.input = marks ? withCacheMarks(items) : items;
  return quirks.withParams(body, fromChatParams(paramsOf(request)));
}

function reasoningFor(think: ModelRequest["llm"]["think"], quirks: Quirks): ResponseCreateParams["reasoning"] {
  const level = typeof think === "boolean" ? (think ? "medium" : "none") : think;
  if (!level) return undefined;
  // For a model that cannot stop thinking.
  const low = { value: "low", onlyIf: /\blow\b/, change: "it thinks with low effort" } as const;
  const effort = quirks.firstOf<ReasoningEffort>(
    "reasoning.effort",
    [{ value: level }, ...(level === "none" ? [low] : [])],
    {
      aliases: /(?<![\w.])(reasoning|effort)(?![\w.])/i,
    },
  );
  if (!effort) return undefined;
  if (level === "none") return { effort };
  const rules = { aliases: /\bsummar(y|ies)\b/i, ifLeftOut: false } as const;
  return { effort, summary: quirks.optional("reasoning.summary", "auto" as const, rules) };
}

/** Workflows are written for Chat Completions, which has other names for these. */
function fromChatParams(params: Record<string, unknown>): Record<string, unknown> {
  const { reasoning_effort, response_format, verbosity, tool_choice, ...rest } = params;
  const flatten = (value: unknown, key: string): unknown => {
    if (!isRecord(value)) return value;
    const { [key]: inner, ...outer } = value;
    return isRecord(inner) ? { ...outer, ...inner } : value;
  };
  const text = { ...(response_format ? { format: flatten(response_format, "json_schema") } : {}), verbosity };
  return {
    reasoning: reasoning_effort && { effort: reasoning_effort },
    text: (response_format || verbosity) && text,
    tool_choice: flatten(tool_choice, "function"),
    ...rest,
  };
}

function toItems(message: ChatMessage, mapId: (id: string) => string, sendsSaved: boolean): ResponseInputItem[] {
  const { role, content, images = [], files = [], extra } = message;
  if (message.toolCalls) {
    const calls = message.toolCalls.map((call) => ({ ...call, id: mapId(call.id) }));
    const saved = sendsSaved ? (fromSaved(extra, content, calls) as ResponseInputItem[] | undefined) : undefined;
    return [
      ...(saved ?? plainItems(content, calls)),
      ...calls.map(({ id, result }) => ({ type: "function_call_output" as const, call_id: id, output: result })),
    ];
  }
  if (images.length + files.length === 0) return [{ type: "message", role, content }];
  const parts: ResponseInputContent[] = [
    ...files.map(({ name, mediaType, data }) => ({
      type: "input_file" as const,
      filename: name,
      file_data: `data:${mediaType};base64,${data}`,
    })),
    { type: "input_text", text: content },
    ...images.map((image_url) => ({ type: "input_image" as const, image_url, detail: "auto" as const })),
  ];
  return [{ type: "message", role, content: parts }];
}

/** Without ids of items, since the API would want the reasoning that goes with them. */
function plainItems(content: string, calls: Calls): ResponseInputItem[] {
  return [
    ...(content === "" ? [] : [{ type: "message", role: "assistant", content } as const]),
    ...calls.map((call) => ({
      type: "function_call" as const,
      call_id: call.id,
      name: call.name,
      arguments: call.arguments,
    })),
  ];
}
