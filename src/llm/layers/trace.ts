import { capabilitiesOf } from "../../config/api-types.js";
import type { LlmSettings } from "../../config/schema.js";
import type { Charge } from "../../run/budget/ledger.js";
import type { Span, SpanSpec } from "../../run/reporting/tracing.js";
import type { Step } from "../../run/step.js";
import { tryJson } from "../../util/json.js";
import type { ChatReply, ChatRequest, Layer } from "../layer.js";
import type { ToolCall } from "../provider.js";

/** Puts the whole call into one OpenTelemetry span, if the run is traced. */
export const trace: Layer<ChatRequest, ChatReply> = (request, next, step) => {
  const { tracer } = step.run;
  if (!tracer) return next(request);
  return tracer.span(modelSpan("chat", step, request.model.llm), async (span) => {
    const reply = await next(request);
    describeUsage(span, reply.response?.model || reply.answer.model, reply.totalCharge ?? reply.charge);
    describeChat(span, reply);
    return reply;
  });
};

export function modelSpan(operation: "chat" | "embeddings", { place, path }: Step, llm: LlmSettings): SpanSpec {
  const url = URL.parse(llm.base_url ?? "");
  const attributes = {
    "gen_ai.provider.name": capabilitiesOf(llm.api_type).telemetryName ?? llm.api_type,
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

export function describeUsage(span: Span, model: string | undefined, charge: Charge | undefined): void {
  span.set({
    "gen_ai.response.model": model,
    "gen_ai.usage.input_tokens": charge?.inputTokens,
    "gen_ai.usage.output_tokens": charge?.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": charge?.cachedInputTokens,
    "gen_ai.usage.cache_creation.input_tokens": charge?.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": charge?.reasoningTokens,
    "troupe.cost": charge?.cost ?? undefined,
  });
}

function describeChat(span: Span, { answer, prompt, response }: ChatReply): void {
  const { text, toolCalls, cutOff, refusal } = answer;
  const finish_reason = refusal ? "content_filter" : cutOff ? "length" : toolCalls ? "tool_call" : "stop";
  span.set({ "gen_ai.response.id": response?.id || undefined, "gen_ai.response.finish_reasons": [finish_reason] });
  span.setContent(() => ({
    "gen_ai.input.messages": (prompt?.messages ?? []).flatMap(({ role, content, toolCalls = [] }) => [
      { role, parts: toSpanParts(content, toolCalls) },
      ...toolCalls.map(({ id, result }) => ({
        role: "tool",
        parts: [{ type: "tool_call_response", id, response: result }],
      })),
    ]),
    "gen_ai.output.messages": [{ role: "assistant", parts: toSpanParts(text, toolCalls), finish_reason }],
  }));
}

function toSpanParts(content: string, calls: readonly ToolCall[] = []): object[] {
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
