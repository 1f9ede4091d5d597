import type { BoundMiddleware } from "../../llm/middleware/types.js";
import type { Caller } from "../caller.js";
import { middlewareIn } from "./use.js";

/** The middleware of a caller, from the run's inwards. Undefined if none of it has this hook. */
export function bindMiddleware(caller: Caller, hook: "call" | "tool"): BoundMiddleware | undefined {
  const { run, place } = caller.step;
  const { user } = run.services;
  const use = [...user.middleware, ...middlewareIn(caller)];
  if (!use.some((middleware) => middleware[hook])) return undefined;
  const { role, action, node } = place;
  const { context, services } = user;
  return {
    use,
    ctx: { context, services, signal: run.signal, role, action, node, label: caller.label ?? place.label },
  };
}
