import type {
  ChatCompletion,
  ChatCompletionChunk,
  ChatCompletionCreateParams,
} from "openai/resources/chat/completions";
import type { CompletionUsage } from "openai/resources/completions";
import type { ErrorObject } from "openai/resources/shared";
import { type Answer, sse, standInFor } from "./http.js";

/** What compatible servers add to OpenAI's message: DeepSeek's reasoning, and Gemini's signature. */
interface Additions {
  reasoning_content?: string;
  extra_content?: { google: { thought_signature: string } };
}
type Delta = ChatCompletionChunk.Choice.Delta & Additions;
type FinishReason = ChatCompletion.Choice["finish_reason"];

const head = { id: "chatcmpl-1", created: 1, model: "stand-in" };
const errorCodes = {
  400: "context_length_exceeded",
  401: "invalid_api_key",
  429: "rate_limit_exceeded",
  500: null,
  503: null,
};

function finishReason({ end, toolCalls }: Answer): FinishReason {
  return end === "cutOff" ? "length" : end === "refusal" ? "content_filter" : toolCalls ? "tool_calls" : "stop";
}

function additions({ reasoning, signature }: Answer): Additions {
  return {
    reasoning_content: reasoning,
    ...(signature && { extra_content: { google: { thought_signature: signature } } }),
  };
}

function usageOf({ usage }: Answer): CompletionUsage {
  return {
    prompt_tokens: usage.inputTokens,
    completion_tokens: usage.outputTokens,
    total_tokens: usage.inputTokens + usage.outputTokens,
    prompt_tokens_details: { cached_tokens: usage.cachedInputTokens },
    completion_tokens_details: { reasoning_tokens: usage.reasoningTokens },
  };
}

function chunk(fields: Pick<ChatCompletionChunk, "choices" | "usage">): string {
  return sse({ ...head, object: "chat.completion.chunk", ...fields } satisfies ChatCompletionChunk);
}

function delta(fields: Delta, finish_reason: FinishReason | null = null): string {
  return chunk({ choices: [{ index: 0, delta: fields, finish_reason }] });
}

function errorBody(message: string, status: keyof typeof errorCodes): { error: ErrorObject } {
  const type = status >= 500 ? "server_error" : status === 429 ? "requests" : "invalid_request_error";
  return { error: { message, type, param: null, code: errorCodes[status] } };
}

/** OpenAI's Chat Completions API. */
export const startChat = standInFor<ChatCompletionCreateParams>({
  llm: (url) => ({ api_type: "openai", base_url: `${url}/v1`, model: head.model }),
  path: /^\/v1\/chat\/completions$/,
  streamType: "text/event-stream",
  isStreamed: ({ stream }) => stream === true,
  stream: (answer) => ({
    content: [
      delta({ role: "assistant", ...additions(answer) }),
      ...answer.text.map((content) => delta({ content })),
      ...(answer.toolCalls ?? []).flatMap(({ id, name, arguments: args }, index) => [
        delta({ tool_calls: [{ index, id, type: "function", function: { name, arguments: args.slice(0, 5) } }] }),
        delta({ tool_calls: [{ index, function: { arguments: args.slice(5) } }] }),
      ]),
    ],
    finish: [delta({}, finishReason(answer)), chunk({ choices: [], usage: usageOf(answer) }), "data: [DONE]\n\n"],
    error: sse(errorBody("The server had an error.", 500)),
  }),
  whole: (answer): ChatCompletion => ({
    ...head,
    object: "chat.completion",
    choices: [
      {
        index: 0,
        logprobs: null,
        finish_reason: finishReason(answer),
        message: {
          role: "assistant",
          content: answer.text.join(""),
          refusal: null,
          tool_calls: answer.toolCalls?.map(({ id, name, arguments: args }) => ({
            id,
            type: "function",
            function: { name, arguments: args },
          })),
          ...additions(answer),
        },
      },
    ],
    usage: usageOf(answer),
  }),
  error: ({ message, status }) => errorBody(message, status),
});
