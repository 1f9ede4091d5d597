import type { Usage } from "../../run/budget/ledger.js";
import { newId } from "../../util/ids.js";
import { Conversation, keyOf } from "../core/conversation.js";
import { type ClientError, cancelled, textRetracted } from "../core/errors.js";
import { inWords, waitingForOthers } from "../core/questions.js";
import { type Outcome, outcomeOf, type ReplyView } from "../core/reply.js";
import type { Service } from "../core/service.js";
import { clientIdSchema } from "../core/thread-ids.js";
import { toUserMessage } from "../core/user-message.js";
import { type App, eventStream, parse, readJson } from "../http.js";
import {
  answerIn,
  asOneMessage,
  type ChatMessage,
  referenceIn,
  referenceLine,
  requestSchema,
} from "./openai-request.js";

interface Head {
  id: string;
  created: number;
  model: string;
}

interface TokenCounts {
  prompt_tokens: number;
  completion_tokens: number;
  total_tokens: number;
}

export interface Completion extends Head {
  object: "chat.completion";
  choices: {
    index: 0;
    message: { role: "assistant"; content: string; refusal: null };
    finish_reason: "stop";
    logprobs: null;
  }[];
  usage?: TokenCounts;
}

/** `reasoning_content` is not OpenAI's own. It is what compatible servers send, and chat clients show. */
type Delta = { role?: "assistant"; content?: string; reasoning_content?: string };

export interface CompletionChunk extends Head {
  object: "chat.completion.chunk";
  choices: { index: 0; delta: Delta; finish_reason: "stop" | null }[];
  usage?: TokenCounts;
}

/** OpenAI's chat API, with the team as the one model. */
export function addOpenAiRoutes(app: App, service: Service): void {
  const { name: model, maxBodyBytes } = service.settings;

  app.get("/v1/models", (c) =>
    c.json({ object: "list", data: [{ id: model, object: "model", created: 0, owned_by: "troupe" }] }),
  );

  app.post("/v1/chat/completions", async (c) => {
    const { messages, stream, stream_options } = parse(requestSchema, await readJson(c.req.raw, maxBodyBytes));
    const named = parse(clientIdSchema.optional(), c.req.header("x-thread-id"));
    const temporary = named === undefined ? (referenceIn(messages)?.thread ?? newId()) : undefined;
    const conversation = new Conversation(service, c.get("identity"), named ?? (temporary as string), !named);
    const view = await (named
      ? startInThread(conversation, messages, c.req.raw.headers)
      : start(conversation, messages));
    const head = { id: `chatcmpl-${newId()}`, created: Math.floor(Date.now() / 1000), model };
    // Nobody can come back for the reply of a temporary thread, so its work ends when the client leaves.
    const leave = (): void => void (temporary && view.isOpen() && conversation.cancelInBackground());
    if (temporary) void service.sweep();
    if (c.req.raw.signal.aborted) leave();
    if (stream) {
      const chunks = toChunks(view, head, temporary, Boolean(stream_options?.include_usage));
      return eventStream(chunks, { onClose: leave });
    }
    c.req.raw.signal.addEventListener("abort", leave);
    return c.json(toCompletion(await outcomeOf(view), head, temporary));
  });
}

/** In a temporary thread. */
function start(conversation: Conversation, messages: readonly ChatMessage[]): Promise<ReplyView> {
  const question = referenceIn(messages)?.question;
  if (question) return conversation.answer(new Map([[question, answerIn(messages.at(-1) as ChatMessage)]]));
  return conversation.send(toUserMessage(asOneMessage(messages)));
}

/** A request may arrive twice. It must then not be paid for again, and a "yes" must not approve the next call too. */
async function startInThread(
  conversation: Conversation,
  messages: readonly ChatMessage[],
  headers: Headers,
): Promise<ReplyView> {
  const last = messages.at(-1) as ChatMessage;
  const message = toUserMessage(last.content);
  const clientKey = headers.get("idempotency-key") || undefined;
  const key = clientKey && keyOf(clientKey, message);
  const earlier = key && (await conversation.answeredBefore(key));
  if (earlier) return earlier;

  // OpenAI's clients send a request again after a timeout or a lost connection, with no key.
  const mayBeRepeat = !key && Number(headers.get("x-stainless-retry-count")) > 0;
  // A client that names its thread may send no history, and so no reference.
  const mayAnswer = !messages.some(({ role }) => role === "assistant");
  let question = referenceIn(messages)?.question;
  if (!question && (mayAnswer || mayBeRepeat)) {
    const { exchanges, questions, status } = await conversation.history(1);
    const isSame = exchanges[0]?.message.content === message.content;
    if (mayAnswer && !isSame) question = questions[0]?.id;
    const replayed = mayBeRepeat && (question || (isSame && status === "running")) && (await conversation.replay());
    if (replayed) return replayed;
  }
  return question
    ? conversation.answer(new Map([[question, answerIn(last)]]), key)
    : conversation.send(message, clientKey);
}

function toCompletion(outcome: Outcome, head: Head, temporary: string | undefined): Completion {
  const error = errorIn(outcome);
  if (error) throw error;
  const content = [outcome.text, lastText(outcome, temporary)].filter(Boolean).join("\n\n");
  const message = { role: "assistant", content, refusal: null } as const;
  const choice = { index: 0, message, finish_reason: "stop", logprobs: null } as const;
  return { ...head, object: "chat.completion", choices: [choice], usage: toCounts(outcome.usage) };
}

async function* toChunks(
  { updates }: ReplyView,
  head: Head,
  temporary: string | undefined,
  includesUsage: boolean,
): AsyncGenerator<CompletionChunk | { error: { code: string; message: string } } | "[DONE]"> {
  const empty: CompletionChunk = { ...head, object: "chat.completion.chunk", choices: [] };
  const chunk = (delta: Delta, finish_reason: "stop" | null = null): CompletionChunk => ({
    ...empty,
    choices: [{ index: 0, delta, finish_reason }],
  });
  let separator = "";
  yield chunk({ role: "assistant", content: "" });
  for await (const update of updates) {
    const error =
      update.type === "retract" ? (update.error ?? textRetracted()) : update.type === "end" && errorIn(update.outcome);
    if (error) return yield { error: { code: error.code, message: error.message } };
    if (update.type === "textEnd" && update.part.kind === "text") separator = "\n\n";
    if (update.type === "textDelta" && update.part.kind === "reasoning")
      yield chunk({ reasoning_content: update.text });
    if (update.type === "textDelta" && update.part.kind === "text") {
      yield chunk({ content: separator + update.text });
      separator = "";
    }
    if (update.type !== "end") continue;
    const last = lastText(update.outcome, temporary);
    if (last) yield chunk({ content: separator + last });
    yield chunk({}, "stop");
    if (includesUsage) yield { ...empty, usage: toCounts(update.outcome.usage) };
  }
  yield "[DONE]";
}

function errorIn({ status, error }: Outcome): ClientError | undefined {
  return status === "cancelled" ? cancelled() : error;
}

/** A chat client can only answer in words, so it is asked one question at a time. */
function lastText({ status, questions: [question] }: Outcome, thread: string | undefined): string | undefined {
  if (!question) return status === "waiting" ? waitingForOthers : undefined;
  return `${inWords(question)}\n\n${referenceLine({ question: question.id, thread })}`;
}

function toCounts(usage: Usage | undefined): TokenCounts | undefined {
  if (!usage) return undefined;
  const { inputTokens, outputTokens } = usage;
  return { prompt_tokens: inputTokens, completion_tokens: outputTokens, total_tokens: inputTokens + outputTokens };
}
