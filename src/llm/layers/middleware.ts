import { isDeepStrictEqual } from "node:util";
import type { Charge } from "../../run/budget/ledger.js";
import type { Answer } from "../answer.js";
import { asMessage, toChat } from "../chat.js";
import { estimateTokens, estimateTools } from "../context-window.js";
import type { ChatReply, ChatRequest, Layer } from "../layer.js";
import { recordCharge } from "../meter.js";
import { callHook, type HookRequest, noCharge } from "../middleware/call-hook.js";
import { runChain } from "../middleware/chain.js";
import { ReplyStream } from "../middleware/reply-stream.js";
import type { BoundMiddleware, CallReply, CallRequest } from "../middleware/types.js";
import type { ChatMessage } from "../provider.js";
import { inNativeForm, modelId, withIds } from "../tool-form.js";
import { replyEmitter } from "./provider.js";

type ChatLayer = Layer<ChatRequest, ChatReply>;

/** The `call` hooks of the user's `use`. */
export const userMiddleware: ChatLayer = (request, next, step) =>
  request.middleware ? runHooks(request.middleware, request, next, step) : next(request);

async function runHooks(
  { use, ctx }: BoundMiddleware,
  ...[request, next, step]: Parameters<ChatLayer>
): Promise<ChatReply> {
  const { run } = step;
  const { llm } = request.model;
  const parts = inNativeForm(request.parts, llm);
  const messages = request.asGiven ? parts.map(asMessage) : toChat(parts);
  const stream = new ReplyStream(replyEmitter(request, step));
  /** By the `usage` that the hooks were given. */
  const replies = new Map<Charge, ChatReply>();
  /** The newest charge waits to be recorded with the answer. Every other gets an entry of its own. */
  let pending: Charge | undefined;
  let hasEnded = false;

  function flushCharge(): void {
    if (pending) recordCharge(step, llm.model, pending);
    pending = undefined;
  }

  async function send({ request: changed, isWithheld }: HookRequest): Promise<CallReply> {
    flushCharge();
    const reply = await stream.open(isWithheld, (emit) =>
      next({ ...withChanges(request, messages, changed), emit, isWithheld, isAbandoned: () => hasEnded }),
    );
    flushCharge();
    pending = reply.charge;
    if (hasEnded) flushCharge();
    const { text, toolCalls = [], cutOff, refusal, extra } = reply.answer;
    const usage = { ...(reply.charge ?? noCharge) };
    replies.set(usage, reply);
    return { text, toolCalls, usage, ...(cutOff && { cutOff }), ...(refusal && { refusal }), ...(extra && { extra }) };
  }

  const hooks = use.flatMap((each, index) => (each.call ? [callHook(each, each.name ?? `#${index + 1}`, ctx)] : []));
  // A copy, so that a hook that changes it in place does not change the role's history or a tool.
  const first = structuredClone({ model: llm.model, messages, schema: request.schema, tools: request.tools });
  try {
    const result = await run.cancellation.unlessAborted(
      runChain(run, hooks, { request: first, isWithheld: false }, send),
    );
    const source = replies.get(result.usage);
    stream.close(result.text);
    return {
      answer: toAnswer(result, request, step.path, source?.answer.reasoned),
      prompt: source?.prompt,
      charge: pending,
      totalCharge: [...replies.values()].reduce((sum, { charge = noCharge }) => addCharges(sum, charge), noCharge),
    };
  } catch (error) {
    flushCharge();
    stream.close();
    throw error;
  } finally {
    [hasEnded, pending] = [true, undefined];
  }
}

/** Unchanged messages keep their parts, which the journal can store by reference. */
function withChanges(request: ChatRequest, original: readonly ChatMessage[], changed: CallRequest): ChatRequest {
  const { messages, schema } = changed;
  const tools = changed.tools?.length ? changed.tools : undefined;
  const estimate = request.estimate + estimateTools(tools) - estimateTools(request.tools);
  if (isDeepStrictEqual(messages, original))
    return { ...request, schema, tools, estimate, isRewritten: !isDeepStrictEqual(tools, request.tools) };
  const by = modelId(request.model.llm);
  const parts = messages.map((message) => (message.toolCalls ? { ...message, by } : message));
  const growth = estimateTokens(parts) - estimateTokens(original);
  return { ...request, schema, tools, parts, estimate: Math.max(estimate + growth, 0), isRewritten: true };
}

function toAnswer(reply: CallReply, { model: { llm } }: ChatRequest, path: string, reasoned: true | undefined): Answer {
  const { text, toolCalls, cutOff, refusal, extra } = reply;
  return {
    text,
    model: llm.model,
    ...(cutOff && { cutOff }),
    ...(refusal && { refusal }),
    ...(reasoned && { reasoned }),
    ...(toolCalls.length > 0 && { toolCalls: withIds(toolCalls, path) }),
    ...((extra || toolCalls.some((call) => call.extra)) && { extra, by: modelId(llm) }),
  };
}

function addCharges(a: Charge, b: Charge): Charge {
  const cachedInputTokens = (a.cachedInputTokens ?? 0) + (b.cachedInputTokens ?? 0);
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    cost: a.cost === null || b.cost === null ? null : a.cost + b.cost,
    ...(cachedInputTokens > 0 && { cachedInputTokens }),
    ...((a.estimated || b.estimated) && { estimated: true }),
  };
}
