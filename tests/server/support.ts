import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { Action, Role, registerProvider, Team, Threads, tool } from "troupe";
import { createHandler } from "troupe/server";
import { sqliteStore } from "troupe/stores";
import { onTestFinished, vi } from "vitest";
import { z } from "zod";
import { asked } from "../support/threads.js";

export const origin = "http://shop.test";

export function gate() {
  let open: (value?: unknown) => void;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export const call = (name, args = {}) => ({ toolCalls: [{ id: "", name, arguments: JSON.stringify(args) }] });

/** It calls `order` and `refund` if the message names them, and otherwise repeats the message or the results. */
function usualAnswer(request) {
  const text = asked(request);
  if (text === undefined) return [`Result: ${request.messages.at(-1).toolCalls.map(({ result }) => result)}`];
  const calls = [...text.matchAll(/(order|refund) (\d+)/g)].flatMap(([, name, id]) => call(name, { id }).toolCalls);
  return calls.length > 0 ? [{ toolCalls: calls }] : ["Re: ", text];
}

/**
 * A model that streams. `script` gives the pieces of an answer: text, `{ reasoning }`, a `call()`, an error to throw or
 * a promise to wait for.
 */
function streamingModel(script, takesTools) {
  const requests = [];
  const api_type = `streaming-${crypto.randomUUID()}`;
  registerProvider(api_type, {
    takesTools,
    async complete(sent, { role, action, signal, text, reasoning }) {
      const request = { ...sent, role, action, signal, number: requests.length + 1 };
      requests.push(request);
      const aborted = new Promise((resolve) => signal.addEventListener("abort", resolve));
      for (const piece of script(request) ?? usualAnswer(request)) {
        if (typeof piece === "string") text(piece);
        else if (piece instanceof Error) throw piece;
        else if (piece instanceof Promise) await Promise.race([piece, aborted]);
        else if (piece.reasoning) reasoning(piece.reasoning);
        else return piece;
        signal.throwIfAborted();
      }
      return { usage: { inputTokens: 10, outputTokens: 5 } };
    },
  });
  return { requests, config: { llm: { api_type, input_price: 0, output_price: 0, max_retries: 1 } } };
}

export const role = (name, action = {}, options = {}) =>
  new Role({ name, actions: [new Action({ name: `${name}Reply`, instruction: "Reply.", ...action })], ...options });

/** A handler whose users are named by their bearer token. By default it serves one role with two tools. */
export function served({
  script = (_request) => undefined,
  roles,
  source,
  takesTools = true,
  setup = {},
  ...options
} = {}) {
  const { requests, config } = streamingModel(script, takesTools);
  const refund = vi.fn(({ id }, _ctx) => `refunded ${id}`);
  const order = vi.fn(({ id }, _ctx) => ({ parcel: `P${id}` }));
  const input = z.object({ id: z.string() });
  const tools = [
    tool({ name: "order", description: "Finds an order.", input, run: order }),
    tool({ name: "refund", description: "Refunds an order.", input, approval: true, run: refund }),
  ];
  const makeTeam = () => new Team().hire(options.team?.(tools) ?? role("Bot", { tools }));
  const threads = new Threads(makeTeam, { config, store: sqliteStore(":memory:"), ...setup });
  const logs = [];
  const { team: _, ...rest } = options;
  function another() {
    const handler = createHandler(source ?? threads, {
      authenticate: ({ headers }) => {
        const user = headers.get("authorization")?.slice("Bearer ".length);
        return user && { user, context: { userId: user } };
      },
      log: (entry) => logs.push(entry),
      roles,
      ...rest,
    });
    onTestFinished(async () => {
      for (const { id } of await threads.list()) await threads.cancel(id);
    });
    const fetch = (url, init) => handler(new Request(url, init));
    const request = (path, { user = "ann", body, method = body ? "POST" : "GET", headers } = {}) =>
      fetch(origin + path, {
        method,
        body: typeof body === "string" ? body : JSON.stringify(body),
        headers: { authorization: `Bearer ${user}`, "content-type": "application/json", ...headers },
      });
    const chat = ({ id = "c", user = "ann", ...more } = {}) =>
      new Chat({
        id,
        transport: new DefaultChatTransport({
          api: `${origin}/api/chat`,
          fetch,
          headers: { authorization: `Bearer ${user}` },
        }),
        sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
        ...more,
      });
    const history = async (user = "ann") => (await request("/api/chat/c", { user })).json();
    return { handler, fetch, request, chat, history };
  }
  return { ...another(), another, threads, requests, refund, order, logs };
}

/** The body with which useChat sends a message. */
export const says = (text, { id = "c", messageId = text, earlier = [], parts = [], ...rest } = {}) => ({
  id,
  messages: [...earlier, { id: messageId, role: "user", parts: [{ type: "text", text }, ...parts] }],
  ...rest,
});

export async function chunksOf(response) {
  return [...(await (await response).text()).matchAll(/^data: (\{.*)$/gm)].map(([, json]) => JSON.parse(json));
}

export const textIn = (chunks) => chunks.map(({ type, delta }) => (type === "text-delta" ? delta : "")).join("");

/** The parts of a chat's last message, each as a short text. */
export const shown = ({ messages }) =>
  messages.at(-1).parts.map(({ type, text, state }) => (type === "text" ? text : `${type} ${text ?? state}`));

export const eventually = (check) => vi.waitFor(check, { interval: 2, timeout: 20_000 });
