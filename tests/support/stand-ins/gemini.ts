import type { GoogleErrorData } from "ai-sdk-google-v4";
import type { responseSchema } from "ai-sdk-google-v4/internal";
import { type Answer, type Failure, sse, standInFor } from "./http.js";

/** The type of the schema by which the AI SDK's package reads Gemini's replies. */
type Response = ReturnType<typeof responseSchema>["_type"];
type Candidate = NonNullable<Response["candidates"]>[number];
type Part = NonNullable<Extract<Candidate["content"], { parts?: unknown }>["parts"]>[number];

const model = "gemini-3-flash-preview";
const statuses = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  429: "RESOURCE_EXHAUSTED",
  500: "INTERNAL",
  503: "UNAVAILABLE",
};

/** A call comes whole and without an id. Of parallel calls, only the first has the signature. */
function partsOf({ text, reasoning, signature, toolCalls }: Answer): Part[] {
  return [
    ...(reasoning === undefined ? [] : [{ text: reasoning, thought: true }]),
    ...text.map((piece) => ({ text: piece })),
    ...(toolCalls?.map((call, index) => ({
      functionCall: { name: call.name, args: JSON.parse(call.arguments) },
      thoughtSignature: index === 0 ? signature : undefined,
    })) ?? (signature ? [{ text: "", thoughtSignature: signature }] : [])),
  ];
}

function response(parts: Part[], finished?: Answer): Response {
  const content = { role: "model", parts };
  if (!finished) return { responseId: "response-1", candidates: [{ content }] };
  const { end, usage } = finished;
  return {
    responseId: "response-1",
    candidates: [{ content, finishReason: end === "cutOff" ? "MAX_TOKENS" : end === "refusal" ? "SAFETY" : "STOP" }],
    usageMetadata: {
      promptTokenCount: usage.inputTokens,
      cachedContentTokenCount: usage.cachedInputTokens,
      // Gemini counts the reasoning apart from the output.
      candidatesTokenCount: usage.outputTokens - usage.reasoningTokens,
      thoughtsTokenCount: usage.reasoningTokens,
      totalTokenCount: usage.inputTokens + usage.outputTokens,
    },
  };
}

/** Gemini names a wait in the body. The shared server also sends it as Retry-After. */
function errorBody({ status, message, retryAfter }: Omit<Failure, "type">): GoogleErrorData {
  const details = retryAfter
    ? [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: `${retryAfter}s` }]
    : undefined;
  return { error: { code: status, message, status: statuses[status], details } };
}

/** Gemini's generateContent API. */
export const startGemini = standInFor<Record<string, unknown>>({
  llm: (url) => ({ base_url: `${url}/v1beta`, model }),
  path: /^\/v1beta\/models\/[^/]+:(generateContent|streamGenerateContent\?alt=sse)$/,
  streamType: "text/event-stream",
  isStreamed: (_, path) => path.includes(":stream"),
  stream: (answer) => ({
    content: partsOf(answer).map((part) => sse(response([part]))),
    finish: [sse(response([{ text: "" }], answer))],
    error: sse(errorBody({ status: 503, message: "The model is overloaded." })),
  }),
  whole: (answer) => response(partsOf(answer), answer),
  error: errorBody,
});
