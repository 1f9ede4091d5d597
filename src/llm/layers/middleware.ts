import { isDeepStrictEqual } from "node:util";
import { type Charge, sumDetails } from "../../run/budget/ledger.js";
import type { Answer } from "../answer.js";
import { asMessage, toChat } from "../chat.js";
import { estimateTokens, estimateTools } from "../context-window.js";
import type { ChatReply, ChatRequest, Layer, SentPrompt } from "../layer.js";
import { recordCharge } from "../meter.js";
import { callHook, type HookRequest, noCharge } from "../middleware/call-hook.js";
import { runChain } from "../middleware/chain.js";
import { InnerAnswers } from "../middleware/inner-answers.js";
import { areSameMessages, copyMessages } from "../middleware/messages.js";
import { ReplyStream } from "../middleware/reply-stream.js";
import type { BoundMiddleware, CallReply, CallRequest } from "../middleware/types.js";
import type { ChatMessage } from "../provider.js";
import { inNativeForm, modelId, withIds } from "../tool-form.js";
import { replyEmitter } from "./provider.js";

type ChatLayer = Layer<ChatRequest, ChatReply>;

/** Stands for a prompt that may quote a withheld answer. */
const hiddenPrompt: SentPrompt = { parts: [], messages: [], form: ["asGiven", "byMiddleware"], estimate: 0 };

interface InnerReply extends ChatReply {
  /** The tools that it calls although its request did not offer them. */
  readonly notOffered: readonly string[];
}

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
  const replies = new Map<Charge, InnerReply>();
  const answers = new InnerAnswers(step, flushCharge);
  let totalCharge = noCharge;
  let hasWithheld = false;
  /** The newest charge waits to be recorded with the answer. Every other gets an entry of its own. */
  let pending: Charge | undefined;
  let hasEnded = false;

  function flushCharge(): void {
    if (pending) recordCharge(step, llm.model, pending);
    pending = undefined;
  }

  async function ask(sent: ChatRequest, isWithheld: boolean): Promise<ChatReply> {
    flushCharge();
    const onSend = hasWithheld && sent.isRewritten ? () => request.onSend?.(hiddenPrompt) : request.onSend;
    const reply = await stream.open(isWithheld, (emit) =>
      next({ ...sent, emit, onSend, isWithheld, isAbandoned: () => hasEnded }),
    );
    flushCharge();
    pending = reply.charge;
    totalCharge = addCharges(totalCharge, reply.charge ?? noCharge);
    if (hasEnded) flushCharge();
    return reply;
  }

  async function send({ request: changed, checks }: HookRequest): Promise<CallReply> {
    const sent = withChanges(request, messages, changed);
    const mayQuoteWithheld = hasWithheld && sent.isRewritten;
    const reply = await answers.get(sent, checks, () => ask(sent, checks.length > 0));
    hasWithheld ||= checks.length > 0;
    const { text, toolCalls = [], cutOff, refusal, extra } = reply.answer;
    const usage = { ...(reply.charge ?? noCharge) };
    const notOffered = toolCalls
      .map(({ name }) => name)
      .filter((name) => !sent.tools?.some((tool) => tool.name === name));
    replies.set(usage, { ...reply, notOffered, ...(mayQuoteWithheld && { prompt: hiddenPrompt }) });
    // A copy, since the answer may be saved after a hook has changed this in place.
    const parts = structuredClone({ toolCalls, ...(extra && { extra }) });
    return { text, ...parts, usage, ...(cutOff && { cutOff }), ...(refusal && { refusal }) };
  }

  const hooks = use.flatMap((each, index) =>
    each.call ? [callHook(each, each.name ?? `#${index + 1}`, ctx, messages)] : [],
  );
  // A copy, so that a hook that changes it in place does not change the role's history or a tool.
  const first = {
    model: llm.model,
    messages: copyMessages(messages),
    ...structuredClone({ schema: request.schema, tools: request.tools }),
  };
  try {
    const result = await step.cancellation.unlessAborted(runChain(run, hooks, { request: first, checks: [] }, send));
    const source = replies.get(result.usage);
    const notOffered = findNotOffered(result, source, [...replies.values()]);
    answers.succeed();
    stream.close(result.text);
    return {
      answer: {
        ...toAnswer(result, request, step.path, source?.answer.reasoned),
        ...(notOffered.length > 0 && { notOffered }),
      },
      prompt: source?.prompt,
      response: source?.response,
      charge: pending,
      totalCharge,
    };
  } catch (error) {
    flushCharge();
    answers.fail(error);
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
  if (areSameMessages(messages, original))
    return { ...request, schema, tools, estimate, isRewritten: !isDeepStrictEqual(tools, request.tools) };
  const by = modelId(request.model.llm);
  const parts = messages.map((message) => (message.toolCalls ? { ...message, by } : message));
  const growth = estimateTokens(parts) - estimateTokens(original);
  return { ...request, schema, tools, parts, estimate: Math.max(estimate + growth, 0), isRewritten: true };
}

/** The tools that must not run. A call that middleware made up is its own decision, and is not among them. */
function findNotOffered({ toolCalls }: CallReply, source: InnerReply | undefined, all: InnerReply[]): string[] {
  return [...new Set(toolCalls.map(({ name }) => name))].filter((name) => {
    const isFromSource = source?.answer.toolCalls?.some((call) => call.name === name);
    return (source && isFromSource ? [source] : all).some(({ notOffered }) => notOffered.includes(name));
  });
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
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    cost: a.cost === null || b.cost === null ? null : a.cost + b.cost,
    ...sumDetails(a, b),
    ...((a.estimated || b.estimated) && { estimated: true }),
  };
}
