import type {
  ContentBlock,
  Message,
  MessageCreateParams,
  RawContentBlockDelta,
  RawContentBlockStartEvent,
  RawMessageStreamEvent,
} from "@anthropic-ai/sdk/resources/messages";
import type { ErrorResponse } from "@anthropic-ai/sdk/resources/shared";
import { type Answer, sse, standInFor } from "./http.js";

const model = "claude-sonnet-4-6";
const errorTypes = {
  400: "invalid_request_error",
  401: "authentication_error",
  429: "rate_limit_error",
  500: "api_error",
  503: "overloaded_error",
} as const;

const event = (data: RawMessageStreamEvent | ErrorResponse): string => sse(data, data.type);

function errorBody(status: keyof typeof errorTypes, message: string): ErrorResponse {
  return { type: "error", error: { type: errorTypes[status], message }, request_id: "req_1" };
}

/** The whole message. A stream must add up to it. */
export function toMessage({ text, reasoning, signature = "signed", toolCalls = [], usage, end }: Answer): Message {
  const content: ContentBlock[] = [];
  if (reasoning !== undefined) content.push({ type: "thinking", thinking: reasoning, signature });
  if (text.length > 0) content.push({ type: "text", text: text.join(""), citations: null });
  for (const { id, name, arguments: args } of toolCalls)
    content.push({ type: "tool_use", id, name, input: JSON.parse(args), caller: { type: "direct" } });
  const normalEnd = toolCalls.length > 0 ? "tool_use" : "end_turn";
  return {
    id: "msg_1",
    type: "message",
    role: "assistant",
    model,
    content,
    container: null,
    diagnostics: null,
    stop_reason: end === "cutOff" ? "max_tokens" : end === "refusal" ? "refusal" : normalEnd,
    stop_details: end === "refusal" ? { type: "refusal", category: null, explanation: null } : null,
    stop_sequence: null,
    usage: {
      // Anthropic counts the cache apart from the input.
      input_tokens: usage.inputTokens - usage.cachedInputTokens - usage.cacheWriteTokens,
      cache_read_input_tokens: usage.cachedInputTokens,
      cache_creation_input_tokens: usage.cacheWriteTokens,
      cache_creation: { ephemeral_5m_input_tokens: usage.cacheWriteTokens, ephemeral_1h_input_tokens: 0 },
      output_tokens: usage.outputTokens,
      output_tokens_details: { thinking_tokens: usage.reasoningTokens },
      inference_geo: null,
      server_tool_use: null,
      service_tier: "standard",
      speed: null,
    },
  };
}

/** The empty block that starts it, and the deltas that fill it. */
function inPieces(
  block: ContentBlock,
  { text }: Answer,
): [RawContentBlockStartEvent["content_block"], ...RawContentBlockDelta[]] {
  if (block.type === "text")
    return [{ ...block, text: "" }, ...text.map((piece) => ({ type: "text_delta", text: piece }) as const)];
  if (block.type === "thinking") {
    return [
      { ...block, thinking: "", signature: "" },
      { type: "thinking_delta", thinking: block.thinking },
      { type: "signature_delta", signature: block.signature },
    ];
  }
  if (block.type !== "tool_use") throw new Error(`The stand-in has no ${block.type} block.`);
  const json = JSON.stringify(block.input);
  return [
    { ...block, input: {} },
    { type: "input_json_delta", partial_json: json.slice(0, 5) },
    { type: "input_json_delta", partial_json: json.slice(5) },
  ];
}

/** Anthropic's Messages API. */
export const startAnthropic = standInFor<MessageCreateParams>({
  llm: (url) => ({ base_url: `${url}/v1`, model }),
  path: /^\/v1\/messages(\?|$)/,
  streamType: "text/event-stream",
  isStreamed: ({ stream }) => stream === true,
  stream(answer) {
    const message = toMessage(answer);
    const { usage, stop_reason, stop_details, stop_sequence, container } = message;
    const { input_tokens, cache_read_input_tokens, cache_creation_input_tokens, output_tokens, output_tokens_details } =
      usage;
    const start = {
      content: [],
      stop_reason: null,
      stop_details: null,
      usage: { ...usage, output_tokens: 1, output_tokens_details: null },
    };
    return {
      content: [
        event({ type: "message_start", message: { ...message, ...start } }),
        sse({ type: "ping" }, "ping"),
        ...message.content.flatMap((block, index) => {
          const [content_block, ...deltas] = inPieces(block, answer);
          return [
            event({ type: "content_block_start", index, content_block }),
            ...deltas.map((delta) => event({ type: "content_block_delta", index, delta })),
            event({ type: "content_block_stop", index }),
          ];
        }),
      ],
      finish: [
        event({
          type: "message_delta",
          delta: { stop_reason, stop_details, stop_sequence, container },
          usage: {
            input_tokens,
            cache_read_input_tokens,
            cache_creation_input_tokens,
            output_tokens,
            output_tokens_details,
            server_tool_use: null,
          },
        }),
        event({ type: "message_stop" }),
      ],
      error: event(errorBody(503, "Overloaded")),
    };
  },
  whole(answer) {
    const message = toMessage(answer);
    // The type allows `citations: null`, but @ai-sdk/anthropic 3 refuses it in a reply that is not streamed.
    return { ...message, content: message.content.map((block) => ({ ...block, citations: undefined })) };
  },
  error: ({ status, message }) => errorBody(status, message),
});
