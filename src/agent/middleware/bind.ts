import { type BoundMiddleware, type CallOrigin, type NamedText, originKey } from "../../llm/middleware/types.js";
import { hasAttachments } from "../attachments/attachments.js";
import { messagePart } from "../attachments/render.js";
import type { Caller } from "../caller.js";
import type { Message } from "../message.js";
import { toolRoundOf } from "../prompt/own-notes.js";
import { middlewareIn } from "./use.js";

/** The middleware of a caller, from the run's inwards. Undefined if none of it has this hook. */
export function bindMiddleware(caller: Caller, hook: "call" | "tool"): BoundMiddleware | undefined {
  const { run, place, cancellation } = caller.step;
  const { user } = run.services;
  const use = [...user.middleware, ...middlewareIn(caller)];
  if (!use.some((middleware) => middleware[hook])) return undefined;
  const { role, action, node } = place;
  const { context, services } = user;
  const { signal } = cancellation;
  const ctx = { context, services, signal, role, action, node, label: caller.label ?? place.label };
  return { use, ctx: Object.defineProperty(ctx, originKey, { value: originOf(caller) }) };
}

function originOf({ step, role, news }: Caller): CallOrigin {
  const named = (message: Message): NamedText => ({
    ...(hasAttachments(message) ? messagePart(message, "user") : { content: message.content }),
    name: `the message ${message.id} from ${message.sent_from || "the user"}`,
  });
  return {
    run: step.run,
    hasTurn: news !== undefined,
    messages() {
      const ids = new Set(news?.map(({ id }) => id));
      const earlier = news
        ? role.memory.get().filter(({ id, sent_from }) => !ids.has(id) && sent_from !== role.name)
        : [];
      return { news: news?.map(named) ?? [], earlier: earlier.map(named) };
    },
    isEarlierCall: (id) => role.memory.get().some((each) => toolRoundOf(each)?.calls.some((call) => call.id === id)),
    warn: (message) => step.warn("BLOCKED", message),
  };
}
