import type { Context } from "hono";
import { z } from "zod";
import { Conversation, defaultHistory } from "../core/conversation.js";
import { badRequest } from "../core/errors.js";
import { verdictSchema } from "../core/questions.js";
import type { ReplyView } from "../core/reply.js";
import type { Service } from "../core/service.js";
import { clientIdSchema } from "../core/thread-ids.js";
import { type Content, toUserMessage } from "../core/user-message.js";
import { type App, eventStream, parse, readJson } from "../http.js";
import { toUiChunks, toUiMessages } from "./ui-chunks.js";

const requestSchema = z.object({
  id: clientIdSchema,
  messages: z.array(z.unknown()).min(1),
  trigger: z.enum(["submit-message", "regenerate-message"]).optional(),
});
/** Only the last message is read. The server's own record is the history. */
const messageSchema = z.object({
  id: z.string().optional(),
  role: z.string(),
  parts: z.array(z.looseObject({ type: z.string() })),
});
type UiMessage = z.infer<typeof messageSchema>;

const textSchema = z.object({ text: z.string() });
const fileSchema = z.object({ url: z.string(), filename: z.string().optional() });
const approvalSchema = z.object({ approval: verdictSchema.extend({ id: z.string() }) });
const answerSchema = z.object({ toolCallId: z.string(), output: z.unknown() });
const exchangesSchema = z.coerce.number().int().min(1).max(1000).default(defaultHistory);

/** The AI SDK's UI message stream, as `useChat` speaks it. */
export function addUiRoutes(app: App, service: Service): void {
  const conversationOf = (c: Context, id = c.req.param("id")): Conversation =>
    new Conversation(service, c.get("identity"), parse(clientIdSchema, id));

  app.post("/api/chat", async (c) => {
    const { id, messages, trigger } = parse(requestSchema, await readJson(c.req.raw, service.settings.maxBodyBytes));
    const conversation = conversationOf(c, id);
    const last = parse(messageSchema, messages.at(-1));
    if (last.role !== "user") return respond(await conversation.answer(answersIn(last)));
    const message = toUserMessage(contentsOf(last));
    return respond(
      await (trigger === "regenerate-message" ? conversation.regenerate(message) : conversation.send(message, last.id)),
    );
  });

  app.get("/api/chat/:id", async (c) => {
    const history = await conversationOf(c).history(parse(exchangesSchema, c.req.query("exchanges")));
    return c.json({ messages: toUiMessages(history), status: history.status }, 200, { "cache-control": "no-store" });
  });

  app.get("/api/chat/:id/stream", async (c) => {
    const conversation = conversationOf(c);
    const view = await (c.req.query("replay") === undefined ? conversation.follow() : conversation.replay());
    return view ? respond(view) : c.body(null, 204, { "cache-control": "no-store" });
  });

  app.post("/api/chat/:id/cancel", async (c) => {
    await conversationOf(c).cancel();
    return c.body(null, 204);
  });

  app.delete("/api/chat/:id", async (c) => {
    await conversationOf(c).delete();
    return c.body(null, 204);
  });
}

function respond(view: ReplyView): Response {
  return eventStream(toUiChunks(view), { headers: { "x-vercel-ai-ui-message-stream": "v1" } });
}

function contentsOf({ parts }: UiMessage): Content[] {
  return parts.flatMap((part): Content[] => {
    if (part.type === "text") return [parse(textSchema, part).text];
    if (part.type !== "file") return [];
    const { url, filename } = parse(fileSchema, part);
    return [{ url, name: filename }];
  });
}

/** Of a tool's part, only the id and the verdict or the answer are taken. */
function answersIn({ parts }: UiMessage): Map<string, unknown> {
  const answers = new Map<string, unknown>();
  for (const part of parts) {
    if (part.state === "approval-responded") {
      const { id, ...verdict } = parse(approvalSchema, part).approval;
      answers.set(id, verdict);
    } else if (part.type === "tool-question" && part.state === "output-available") {
      const { toolCallId, output } = parse(answerSchema, part);
      answers.set(toolCallId, output);
    }
  }
  if (answers.size === 0) throw badRequest("The last message must be the user's, or hold the answer to a question.");
  return answers;
}
