import type { ChatRequest, ChatResponse, ErrorResponse, Message } from "ollama";
import { type Answer, standInFor } from "./http.js";

/** The library's type has the fields of the last chunk as required. */
type Chunk = Pick<ChatResponse, "model" | "message" | "done"> & Partial<ChatResponse>;

const model = "stand-in";
const line = (data: Chunk | ErrorResponse): string => `${JSON.stringify(data)}\n`;
const piece = (fields: Partial<Message>): string =>
  line({ model, message: { role: "assistant", content: "", ...fields }, done: false });

/** Ollama has no signatures. What it wants back with the results of tool calls is the thinking. */
function thinkingOf({ reasoning, signature, toolCalls }: Answer): string | undefined {
  return toolCalls && signature ? `${reasoning} ${signature}` : reasoning;
}

function callsOf({ toolCalls }: Answer): Message["tool_calls"] {
  return toolCalls?.map((call) => ({ function: { name: call.name, arguments: JSON.parse(call.arguments) } }));
}

function lastChunk({ end, usage }: Answer, fields: Partial<Message> = {}): Chunk {
  return {
    model,
    message: { role: "assistant", content: "", ...fields },
    done: true,
    done_reason: end === "cutOff" ? "length" : "stop",
    prompt_eval_count: usage.inputTokens,
    eval_count: usage.outputTokens,
  };
}

/** Ollama's own chat API. */
export const startOllamaChat = standInFor<ChatRequest>({
  llm: (url) => ({ api_type: "ollama", base_url: url, model }),
  path: /^\/api\/chat$/,
  streamType: "application/x-ndjson",
  isStreamed: ({ stream }) => stream !== false,
  stream: (answer) => ({
    content: [
      piece({ thinking: thinkingOf(answer) }),
      ...answer.text.map((content) => piece({ content })),
      piece({ tool_calls: callsOf(answer) }),
    ],
    finish: [line(lastChunk(answer))],
    error: line({ error: "an error was encountered while running the model" }),
  }),
  whole: (answer) =>
    lastChunk(answer, { content: answer.text.join(""), thinking: thinkingOf(answer), tool_calls: callsOf(answer) }),
  error: ({ message }): ErrorResponse => ({ error: message }),
});
