import type {
  Response,
  ResponseCreateParams,
  ResponseOutputItem,
  ResponseStreamEvent,
} from "openai/resources/responses/responses";
import { type Answer, sse, standInFor } from "./http.js";

type Event = ResponseStreamEvent extends infer Each ? (Each extends unknown ? Omit<Each, "sequence_number"> : never) : never;

const model = "gpt-5.4-mini";
const errorTypes = { 400: "invalid_request_error", 401: "invalid_request_error", 429: "tokens", 500: "server_error", 503: "server_error" };

function outputOf({ text, reasoning, signature = "signed", toolCalls = [], end }: Answer): ResponseOutputItem[] {
  const items: ResponseOutputItem[] = [];
  if (reasoning !== undefined)
    items.push({ type: "reasoning", id: "rs_1", summary: [{ type: "summary_text", text: reasoning }], encrypted_content: signature });
  const phase = toolCalls.length > 0 ? "commentary" : "final_answer";
  const message = { type: "message", id: "msg_1", role: "assistant", status: "completed", phase } as const;
  if (end === "refusal") items.push({ ...message, content: [{ type: "refusal", refusal: "I cannot help with that." }] });
  else if (text.length > 0) items.push({ ...message, content: [{ type: "output_text", text: text.join(""), annotations: [] }] });
  for (const { id, name, arguments: args } of toolCalls)
    items.push({ type: "function_call", id: `fc_${id}`, call_id: id, name, arguments: args, status: "completed" });
  return items;
}

/** The whole response. A stream must add up to it. */
export function toResponse(answer: Answer): Omit<Response, "output_text"> {
  const { usage, end } = answer;
  return {
    ...{ id: "resp_1", object: "response", created_at: 1, model, error: null, instructions: null, metadata: null },
    ...{ parallel_tool_calls: true, temperature: null, top_p: null, tool_choice: "auto", tools: [] },
    status: end === "cutOff" ? "incomplete" : "completed",
    incomplete_details: end === "cutOff" ? { reason: "max_output_tokens" } : null,
    output: outputOf(answer),
    usage: {
      input_tokens: usage.inputTokens,
      input_tokens_details: { cached_tokens: usage.cachedInputTokens, cache_write_tokens: usage.cacheWriteTokens },
      output_tokens: usage.outputTokens,
      output_tokens_details: { reasoning_tokens: usage.reasoningTokens },
      total_tokens: usage.inputTokens + usage.outputTokens,
    },
  };
}

/** The empty item that starts it, and the events that fill it. */
function inPieces(item: ResponseOutputItem, output_index: number, { text }: Answer): [ResponseOutputItem, ...Event[]] {
  const place = { item_id: item.id as string, output_index };
  if (item.type === "function_call") {
    const pieces = [item.arguments.slice(0, 5), item.arguments.slice(5)];
    const type = "response.function_call_arguments.delta";
    return [{ ...item, arguments: "" }, ...pieces.map((delta): Event => ({ type, ...place, delta }))];
  }
  if (item.type === "reasoning") {
    const part = { type: "summary_text", text: "" } as const;
    return [
      { ...item, summary: [], encrypted_content: null },
      { type: "response.reasoning_summary_part.added", ...place, summary_index: 0, part },
      { type: "response.reasoning_summary_text.delta", ...place, summary_index: 0, delta: item.summary[0]?.text ?? "" },
    ];
  }
  if (item.type !== "message") throw new Error(`The stand-in has no ${item.type} item.`);
  const [part] = item.content;
  const inPart = { ...place, content_index: 0 };
  const added = { type: "response.content_part.added", ...inPart } as const;
  if (part?.type === "refusal")
    return [
      { ...item, content: [] },
      { ...added, part: { ...part, refusal: "" } },
      { type: "response.refusal.delta", ...inPart, delta: part.refusal },
    ];
  return [
    { ...item, content: [] },
    { ...added, part: { type: "output_text", text: "", annotations: [] } },
    ...text.map((delta): Event => ({ type: "response.output_text.delta", ...inPart, delta, logprobs: [] })),
  ];
}

/** OpenAI's Responses API. */
export const startResponses = standInFor<ResponseCreateParams>({
  llm: (url) => ({ base_url: `${url}/v1`, api: "responses", model }),
  path: /\/responses(\?|$)/,
  streamType: "text/event-stream",
  isStreamed: ({ stream }) => stream === true,
  stream(answer) {
    const response = toResponse(answer) as Response;
    let count = 0;
    const event = (data: Event): string => sse({ ...data, sequence_number: count++ }, data.type);
    const started: Response = { ...response, status: "in_progress", output: [], usage: undefined };
    const error = { code: "server_error", message: "The model failed to answer." } as const;
    return {
      content: [
        event({ type: "response.created", response: started }),
        ...response.output.flatMap((whole, output_index) => {
          const [item, ...pieces] = inPieces(whole, output_index, answer);
          return [
            event({ type: "response.output_item.added", output_index, item }),
            ...pieces.map(event),
            event({ type: "response.output_item.done", output_index, item: whole }),
          ];
        }),
      ],
      finish: [event({ type: answer.end === "cutOff" ? "response.incomplete" : "response.completed", response })],
      error: event({ type: "response.failed", response: { ...started, status: "failed", error } }),
    };
  },
  whole: toResponse,
  error: ({ status, message }) => ({ error: { message, type: errorTypes[status], param: null, code: null } }),
});
