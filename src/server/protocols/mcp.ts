import type * as Sdk from "@modelcontextprotocol/server";
import { z } from "zod";
import { newId } from "../../util/ids.js";
import { loadOptional } from "../../util/optional.js";
import { Conversation } from "../core/conversation.js";
import { cancelled } from "../core/errors.js";
import { inWords, verdictSchema, waitingForOthers } from "../core/questions.js";
import { type Outcome, outcomeOf, type ReplyView, type Update, type UserQuestion } from "../core/reply.js";
import type { Service } from "../core/service.js";
import { clientIdSchema } from "../core/thread-ids.js";
import { toUserMessage } from "../core/user-message.js";
import type { Identity } from "../options.js";

export type McpSdk = typeof Sdk;
type Result = Sdk.CallToolResult | Sdk.InputRequiredResult;

/** Has `cancel` called if the client cancels this call. It gives the function that stops that. */
export type OnCancel = (ctx: Sdk.ServerContext, cancel: () => void) => () => void;

const threadSchema = clientIdSchema.describe("the thread of an earlier result");
const askSchema = z.object({
  message: z.string().describe("what to ask or tell it, with all the facts that are needed"),
  thread: threadSchema.optional().describe("the thread of an earlier result, to continue that conversation"),
});
const answerSchema = z.object({
  thread: threadSchema,
  question: z.string().describe("the id of the question"),
  answer: z.string().describe('what the user has answered; "yes" approves'),
});
const outputSchema = z.object({
  thread: z.string(),
  status: z.enum(["done", "waiting"]),
  reply: z.string(),
  questions: z.array(z.object({ id: z.string(), prompt: z.string() })),
});
const textAnswerSchema = z.object({ answer: z.string() });

export function loadMcpSdk(): McpSdk {
  return loadOptional("@modelcontextprotocol/server", "Serving MCP");
}

const onAbort: OnCancel = ({ mcpReq: { signal } }, cancel) => {
  if (signal.aborted) cancel();
  signal.addEventListener("abort", cancel);
  return () => signal.removeEventListener("abort", cancel);
};

/** An MCP server for one user, with the team as a tool. A second tool answers questions, for clients that cannot show a form. */
export function createMcpServer(sdk: McpSdk, service: Service, identity: Identity, onCancel = onAbort): Sdk.McpServer {
  const { name, description = "Sends a message to a team of agents, and gives its reply." } = service.settings;
  const answerTool = `${name}_answer`;
  const server = new sdk.McpServer({ name, version: "1" });

  async function call(
    ctx: Sdk.ServerContext,
    given: string | undefined,
    begin: (conversation: Conversation) => Promise<ReplyView>,
  ): Promise<Result> {
    // It comes back from the client after a form. It needs no signature, since it can only name a thread of this user.
    const state = ctx.mcpReq.requestState();
    const thread = clientIdSchema.safeParse(state).data ?? given ?? newId();
    const conversation = new Conversation(service, identity, thread);
    let stopListening: (() => void) | undefined;
    try {
      const view = await (state === undefined ? begin(conversation) : answerForms(sdk, ctx, conversation));
      stopListening = onCancel(ctx, () => conversation.cancelInBackground());
      const outcome = await outcomeOf(view, progressReporter(ctx));
      if (outcome.status === "cancelled" || outcome.error) throw outcome.error ?? cancelled();
      if (outcome.questions.length === 0 || !showsForms(sdk, server, ctx)) return toResult(outcome, thread, answerTool);
      const forms = outcome.questions.map((question) => [question.id, toForm(sdk, question)]);
      return sdk.inputRequired({ inputRequests: Object.fromEntries(forms), requestState: thread });
    } catch (error) {
      const { message } = service.report(error, { user: identity.user, id: thread });
      return { isError: true, content: [{ type: "text", text: message }] };
    } finally {
      stopListening?.();
    }
  }

  server.registerTool(name, { description, inputSchema: askSchema, outputSchema }, ({ message, thread }, ctx) =>
    call(ctx, thread, (conversation) => conversation.send(toUserMessage([message]))),
  );
  const about = `Passes on the user's answer to a question or an approval of ${name}. Ask the user first. Never answer for them.`;
  server.registerTool(
    answerTool,
    { description: about, inputSchema: answerSchema, outputSchema, annotations: { destructiveHint: true } },
    ({ thread, question, answer }, ctx) =>
      call(ctx, thread, (conversation) => conversation.answer(new Map([[question, answer]]))),
  );
  return server;
}

function showsForms(sdk: McpSdk, { server }: Sdk.McpServer, { mcpReq }: Sdk.ServerContext): boolean {
  const capabilities = Object(mcpReq.envelope)[sdk.CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities();
  const { elicitation }: Sdk.ClientCapabilities = capabilities ?? {};
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

function toForm(sdk: McpSdk, question: UserQuestion): Sdk.InputRequest {
  const requestedSchema = question.isApproval ? verdictSchema : textAnswerSchema;
  return sdk.inputRequired.elicit({ message: inWords(question), requestedSchema });
}

/** A form that is declined refuses an approval. It ends the exchange if that cannot go on without the answer. */
async function answerForms(sdk: McpSdk, { mcpReq }: Sdk.ServerContext, conversation: Conversation): Promise<ReplyView> {
  const answers = new Map<string, unknown>();
  for (const { id, isApproval } of (await conversation.history(1)).questions) {
    const response = sdk.inputResponse(mcpReq.inputResponses, id);
    if (response.kind !== "elicit") continue;
    const content = response.action === "accept" ? response.content : undefined;
    if (!content && !isApproval) {
      await conversation.cancel();
      throw cancelled();
    }
    answers.set(id, isApproval ? (content ?? false) : content?.answer);
  }
  return conversation.answer(answers);
}

/** Progress is not the answer, so it has only what cannot be taken back. */
function progressReporter({ mcpReq }: Sdk.ServerContext): ((update: Update) => Promise<void>) | undefined {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let [progress, lastTime] = [0, 0];
  return async (update) => {
    if (update.type !== "toolStart" && (update.type !== "textDelta" || Date.now() - lastTime < 1000)) return;
    lastTime = Date.now();
    const message = update.type === "toolStart" ? `Calling ${update.part.name}` : `${update.part.role} is writing`;
    const params = { progressToken, progress: ++progress, message };
    // The client may have left, and the exchange goes on.
    await mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
  };
}

function toResult({ status, text: reply, questions }: Outcome, thread: string, answerTool: string): Sdk.CallToolResult {
  const asked = questions.map((question) => ({ id: question.id, prompt: inWords(question) }));
  const notes = asked.map(
    ({ id, prompt }) => `Ask the user this, and call ${answerTool} with the question ${id}:\n${prompt}`,
  );
  if (status === "waiting" && notes.length === 0) notes.push(waitingForOthers);
  const texts = [reply, ...notes, `(The thread is ${thread}.)`].filter(Boolean);
  return {
    content: texts.map((text) => ({ type: "text", text })),
    structuredContent: { thread, status, reply, questions: asked },
  };
}
