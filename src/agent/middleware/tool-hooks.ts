import { markHandled, runChain, type UserLayer } from "../../llm/middleware/chain.js";
import type { BoundMiddleware, Middleware, MiddlewareContext, ToolRequest } from "../../llm/middleware/types.js";
import { TroupeError } from "../../util/errors.js";
import { isRecord } from "../../util/json.js";
import { within } from "../effects/effect.js";
import type { AgentStep } from "../services.js";

type Arguments = ToolRequest["arguments"];

/** Runs the `tool` hooks of the user's `use` around `runTool`. */
export function runToolHooks(
  step: AgentStep,
  { use, ctx }: BoundMiddleware,
  { name, arguments: first }: ToolRequest,
  runTool: (args: Arguments) => Promise<unknown>,
): Promise<unknown> {
  const hooks = use.flatMap((each, index) =>
    each.tool ? [toolHook(each, each.name ?? `#${index + 1}`, name, ctx)] : [],
  );
  return within(step, () => runChain(step.run, hooks, first, runTool));
}

/** One middleware's `tool` as a layer. Its author's mistakes fail the run, since the model cannot correct them. */
function toolHook(
  middleware: Middleware,
  label: string,
  name: string,
  ctx: MiddlewareContext,
): UserLayer<Arguments, unknown> {
  const mistake = (what: string): TroupeError =>
    new TroupeError("MIDDLEWARE_FAILED", `The middleware ${label} failed on the tool ${name}: ${what}`);
  const isRequest = (given: Arguments): boolean => given.name === name && isRecord(given.arguments);
  return async (args, inner) => {
    const request = { name, arguments: args };
    let hasRun = false;
    async function next(changed: Arguments = args): Promise<unknown> {
      if (!isRecord(changed) || changed === request || (isRequest(changed) && !isRequest(args)))
        throw mistake("next() takes the arguments, as an object. Call next(request.arguments), or next().");
      const result = await inner(changed);
      hasRun = true;
      return result;
    }
    const result = await middleware.tool?.(request, (changed) => markHandled(next(changed)), ctx);
    if (result !== undefined || hasRun) return result;
    throw mistake("It returned nothing, and next() had given no result. Return next(), or a text for the model.");
  };
}
