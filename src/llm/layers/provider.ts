import { z } from "zod";
import type { LlmSettings } from "../../config/schema.js";
import type { EventBody } from "../../run/reporting/events.js";
import { outsideRuns } from "../../run/run.js";
import type { Step } from "../../run/step.js";
import { check } from "../../util/validate.js";
import { toolCallSchema } from "../answer.js";
import type { BaseRequest, ChatReply, ChatRequest } from "../layer.js";
import type { ModelCall } from "../provider.js";
import { ReplyText } from "../thinking.js";
import { modelId } from "../tool-form.js";

const toolCallsSchema = z.array(toolCallSchema);

export function settingsFor({ model, maxTokens }: BaseRequest): LlmSettings {
  return { ...model.llm, max_token: maxTokens };
}

export function replyEmitter({ emit }: ChatRequest, step: Step): (event: EventBody) => void {
  const { secrets } = step.run;
  return emit ?? ((event) => step.emit("text" in event ? { ...event, text: secrets.scrub(event.text) } : event));
}

function ignore(): void {}

/** What a provider is given. Without `receiver`, it takes no reply. */
export function createModelCall(
  step: Step,
  signal: AbortSignal,
  receiver?: Pick<ModelCall, "text" | "reasoning" | "alive" | "usage">,
): ModelCall {
  const { text = ignore, reasoning = ignore, alive = ignore, usage = ignore } = receiver ?? {};
  return {
    role: step.place.role,
    action: step.place.action,
    signal,
    text,
    reasoning,
    alive,
    usage,
    warn: (message) => step.warn("PROVIDER", message),
    notice: (message, progress) => step.run.reporter.notice(step.place, message, progress),
  };
}

/** Runs one method of a provider. It rejects as soon as the attempt is aborted, even if the provider goes on. */
export function callProvider<T>(
  request: BaseRequest,
  step: Step,
  send: (call: ModelCall) => Promise<T>,
  text?: ReplyText,
): Promise<T> {
  const { signal } = request.controller ?? step.run;
  let isOpen = true;
  /** A piece that comes after the attempt has ended does not count. */
  function accept(piece?: string): boolean {
    if (!isOpen || signal.aborted || piece === "") return false;
    request.onProgress?.(piece);
    return true;
  }
  const call = createModelCall(step, signal, {
    text: (piece) => accept(piece) && text?.add(piece),
    reasoning: (piece) => accept(piece) && text?.addReasoning(piece),
    alive: (piece) => void accept(piece || undefined),
    usage: (usage) => request.onUsage?.(usage),
  });
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
    const end =
      <Value>(settle: (value: Value) => void) =>
      (value: Value): void => {
        isOpen = false;
        settle(value);
      };
    // A run that the provider starts would otherwise wait for the budget that this request holds.
    Promise.resolve(outsideRuns(() => send(call))).then(end(resolve), end(reject));
  });
}

/** The end of the chain: sends `parts` as they are, and streams the reply with its reasoning kept apart. */
export async function sendChat(request: ChatRequest, step: Step): Promise<ChatReply> {
  const { model, parts: messages, schema, tools, params } = request;
  const llm = settingsFor(request);
  const emit = replyEmitter(request, step);
  const text = new ReplyText(emit);
  const provider = request.provider ?? (await model.provider());
  const sent = { llm, messages, schema, ...(tools && { tools }), ...(params && { params }) };
  try {
    const reply = await callProvider(request, step, (call) => provider.complete(sent, call), text);
    const { usage, cutOff, refusal, toolCalls: nativeToolCalls, extra } = reply ?? {};
    request.onUsage?.(usage);
    const toolCalls = nativeToolCalls?.length
      ? check(toolCallsSchema, nativeToolCalls, "Its tool calls", "MODEL_REFUSED")
      : undefined;
    const answer = {
      text: text.finish(),
      model: llm.model,
      ...(cutOff && { cutOff: true as const }),
      ...(refusal && { refusal }),
      ...(text.reasoned && { reasoned: true as const }),
      ...(toolCalls && { toolCalls }),
      ...((extra || toolCalls?.some((call) => call.extra)) && { extra, by: modelId(llm) }),
    };
    return { answer, nativeToolCalls, response: { id: reply?.id, model: reply?.model } };
  } catch (error) {
    if (text.started) emit({ type: "reset" });
    throw error;
  }
}
