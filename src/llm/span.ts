import type { LlmSettings } from "../config/schema.js";
import type { Span, SpanSpec } from "../run/reporting/tracing.js";
import type { Step } from "../run/step.js";
import { tryJson } from "../util/json.js";
import type { Reply } from "./attempt.js";
import type { ToolCall } from "./provider.js";

/** Where the conventions have another name than our `api_type`. */
const providerNames: Record<string, string> = {
  azure: "azure.ai.openai",
  gemini: "gcp.gemini",
  mistral: "mistral_ai",
  xai: "x_ai",
};

export function modelSpan(operation: "chat" | "embeddings", { place, path }: Step, llm: LlmSettings): SpanSpec {
  const url = URL.parse(llm.base_url ?? "");
  const attributes = {
    "gen_ai.provider.name": providerNames[llm.api_type] ?? llm.api_type,
    "gen_ai.request.model": llm.model,
    "gen_ai.request.max_tokens": llm.max_token,
    "gen_ai.request.temperature": llm.temperature,
    "server.address": url?.hostname,
    "server.port": url ? Number(url.port || (url.protocol === "https:" ? 443 : 80)) : undefined,
    "troupe.role": place.role,
    "troupe.action": place.action,
    "troupe.step": path,
  };
  return { operation, subject: llm.model, attributes };
}

export function describeUsage(span: Span, { answer, charge }: Reply): void {
  span.set({
    "gen_ai.response.model": answer.model,
    "gen_ai.usage.input_tokens": charge.inputTokens,
    "gen_ai.usage.output_tokens": charge.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": charge.cachedInputTokens,
    "troupe.cost": charge.cost ?? undefined,
  });
}

export function describeChat(span: Span, { answer, messages }: Reply): void {
  const { text, toolCalls, cutOff, refusal } = answer;
  const finish_reason = refusal ? "content_filter" : cutOff ? "length" : toolCalls ? "tool_call" : "stop";
  span.set({ "gen_ai.response.finish_reasons": [finish_reason] });
  span.setContent(() => ({
    "gen_ai.input.messages": messages.flatMap(({ role, content, toolCalls = [] }) => [
      { role, parts: partsOf(content, toolCalls) },
      ...toolCalls.map(({ id, result }) => ({
        role: "tool",
        parts: [{ type: "tool_call_response", id, response: result }],
      })),
    ]),
    "gen_ai.output.messages": [{ role: "assistant", parts: partsOf(text, toolCalls), finish_reason }],
  }));
}

function partsOf(content: string, calls: readonly ToolCall[] = []): object[] {
  return [
    ...(content === "" ? [] : [{ type: "text", content }]),
    ...calls.map(({ id, name, arguments: args }) => ({
      type: "tool_call",
      id,
      name,
      arguments: tryJson(args) ?? args,
    })),
  ];
}
