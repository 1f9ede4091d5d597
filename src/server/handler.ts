import { Hono } from "hono";
import { identify, refuseForgedPost } from "./access.js";
import { Conversation } from "./core/conversation.js";
import { ClientError } from "./core/errors.js";
import { Service } from "./core/service.js";
import { type ServedSource, toThreads } from "./core/source.js";
import { type App, errorResponse } from "./http.js";
import { type HandlerOptions, toSettings } from "./options.js";
import { addAgUiRoute } from "./protocols/ag-ui.js";
import { addMcpRoute } from "./protocols/mcp-http.js";
import { addOpenAiRoutes } from "./protocols/openai.js";
import { addUiRoutes } from "./protocols/ui.js";

/** Answers web requests. It never rejects. */
export interface Handler {
  /** `bindings` are what @hono/node-server passes beside the request. They are needed only without `authenticate`. */
  (request: Request, bindings?: unknown): Promise<Response>;
  /**
   * Resumes the exchanges whose process has died, without waiting for their clients to come back. It reads every
   * thread, and resolves to how many it has started.
   */
  recover(): Promise<number>;
  /** Rejects new exchanges, and resolves once the running ones have stopped. */
  close(): Promise<void>;
}

/** What comes before a route is the prefix under which the handler is mounted. */
const route = /\/(api\/chat(\/[^/]+(\/stream|\/cancel)?)?|agui|v1\/(chat\/completions|models)|mcp)$/;

/**
 * Creates a web handler, from `Request` to `Response`, that serves a team, role or graph as conversations. It speaks
 * the AI SDK's UI stream, AG-UI, OpenAI's chat API and MCP. Without `authenticate`, it answers only requests from
 * loopback. It starts nothing until it is called.
 */
export function createHandler(source: ServedSource, options: HandlerOptions = {}): Handler {
  return handlerOf(new Service(toThreads(source), toSettings(options, "createHandler()")));
}

/** For the command, which also uses the service by itself. */
export function handlerOf(service: Service): Handler {
  const app: App = new Hono({ getPath: ({ url }) => route.exec(new URL(url).pathname)?.[0] ?? "/" });
  app.use(async (c, next) => {
    refuseForgedPost(c.req.raw);
    c.set("identity", await identify(c.req.raw, c.env, service.settings));
    await next();
  });
  for (const addRoutes of [addUiRoutes, addAgUiRoute, addOpenAiRoutes, addMcpRoute]) addRoutes(app, service);
  app.notFound(() => {
    const routes = "POST /api/chat, /agui, /v1/chat/completions and /mcp";
    return errorResponse(new ClientError(404, "NOT_FOUND", `There is no such route. The main ones are ${routes}.`));
  });
  app.onError((error, c) => errorResponse(service.report(error, { user: c.get("identity")?.user })));

  async function handle(request: Request, bindings?: unknown): Promise<Response> {
    try {
      return await app.fetch(request, bindings);
    } catch (error) {
      // Hono passes on what is thrown and is not an Error.
      return errorResponse(service.report(error));
    }
  }
  return Object.assign(handle, { recover: () => recover(service), close: () => service.close() });
}

/** See `Handler.recover`. */
export async function recover(service: Service): Promise<number> {
  await service.sweep();
  let count = 0;
  for await (const address of service.storedThreads()) {
    const conversation = new Conversation(service, { user: address.user }, address.id);
    try {
      if (!address.isTemporary && (await conversation.isInterrupted()) && (await conversation.follow())) count++;
    } catch (error) {
      service.report(error, address);
    }
  }
  return count;
}
