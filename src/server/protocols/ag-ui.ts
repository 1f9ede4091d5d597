import { z } from "zod";
import { Conversation, defaultHistory } from "../core/conversation.js";
import { badRequest } from "../core/errors.js";
import type { ReplyView } from "../core/reply.js";
import type { Service } from "../core/service.js";
import { clientIdSchema } from "../core/thread-ids.js";
import { type Content, toUserMessage } from "../core/user-message.js";
import { type App, eventStream, parse, readJson } from "../http.js";
import { type AgUiMessage, AgUiRun, savedPrefix, toAgUiMessages } from "./ag-ui-events.js";

const resumeSchema = z.object({
  interruptId: z.string(),
  status: z.enum(["resolved", "cancelled"]),
  payload: z.unknown().optional(),
});
/** Its `state`, `context`, `tools` and `forwardedProps` are not read. */
const requestSchema = z.object({
  threadId: clientIdSchema,
  runId: z.string(),
  messages: z.array(z.looseObject({ id: z.string(), role: z.string() })),
  resume: z.array(resumeSchema).default([]),
});
type RunInput = z.infer<typeof requestSchema>;

const sourceSchema = z.object({ type: z.string(), value: z.string(), mimeType: z.string().optional() });
const contentSchema = z.union([
  z.string(),
  z.array(z.union([z.object({ text: z.string() }), z.object({ source: sourceSchema })])),
]);

interface Answer {
  readonly view: ReplyView | "done" | "cancelled";
  /** What is to replace the client's messages. */
  readonly messages?: readonly AgUiMessage[];
}

/** AG-UI, as `HttpAgent` speaks it. */
export function addAgUiRoute(app: App, service: Service): void {
  app.post("/agui", async (c) => {
    const input = parse(requestSchema, await readJson(c.req.raw, service.settings.maxBodyBytes));
    const { threadId, runId } = input;
    const { view, messages } = await start(new Conversation(service, c.get("identity"), threadId), input);
    // The client's own messages only go back to it, in a snapshot.
    const run = new AgUiRun({ threadId, runId }, messages ?? (input.messages as AgUiMessage[]));
    return eventStream(run.events(view, messages !== undefined));
  });
}

async function start(conversation: Conversation, { messages, resume }: RunInput): Promise<Answer> {
  const at = messages.findLastIndex(({ role }) => role === "user");
  const asked = messages[at];
  const isUnsaved = asked !== undefined && !asked.id.startsWith(savedPrefix);
  const isLast = at === messages.length - 1;
  if (resume.length > 0 && !(isUnsaved && isLast && (await isNew(conversation, asked.content, resume))))
    return { view: await answer(conversation, resume) };
  if (!isUnsaved) return reconnect(conversation);
  const message = toUserMessage(contentsOf(asked.content));
  // AG-UI has no other way to try again after a failure than to run the same messages.
  const view = await conversation
    .send(message, asked.id)
    .catch(async (error) => (await conversation.retry(message)) ?? Promise.reject(error));
  // What follows the user's message is from an earlier try of this request.
  return { view, messages: isLast ? undefined : (messages.slice(0, at + 1) as AgUiMessage[]) };
}

/** A client must mention each open interrupt, also when its user has moved on to a new message. */
async function isNew(conversation: Conversation, content: unknown, resume: RunInput["resume"]): Promise<boolean> {
  const { exchanges, questions } = await conversation.history(1);
  if (exchanges[0]?.message.content === toUserMessage(contentsOf(content)).content) return false;
  if (resume.some(({ interruptId, status }) => status === "resolved" && questions.some(({ id }) => id === interruptId)))
    throw badRequest("A run takes answers or a new message, and not both. To move on, cancel the interrupts.");
  return true;
}

/** A cancelled approval is refused. A cancelled question ends the exchange, which cannot go on without it. */
async function answer(conversation: Conversation, resume: RunInput["resume"]): Promise<Answer["view"]> {
  const { questions } = await conversation.history(1);
  const cancelled = new Set(resume.flatMap(({ interruptId, status }) => (status === "cancelled" ? interruptId : [])));
  if (!questions.some(({ id, isApproval }) => !isApproval && cancelled.has(id)))
    return conversation.answer(
      new Map(resume.map(({ interruptId: id, payload }) => [id, !cancelled.has(id) && payload])),
    );
  await conversation.cancel();
  return "cancelled";
}

/** A run with no new message gets the thread from the server's record, and follows its latest exchange. */
async function reconnect(conversation: Conversation): Promise<Answer> {
  const messages = toAgUiMessages(await conversation.history(defaultHistory));
  return { messages, view: (await conversation.replay()) ?? "done" };
}

function contentsOf(content: unknown): Content[] {
  return [parse(contentSchema, content)].flat().map((part) => {
    if (typeof part === "string") return part;
    if ("text" in part) return part.text;
    const { type, value, mimeType = "" } = part.source;
    return { url: type === "data" ? `data:${mimeType};base64,${value}` : value };
  });
}
