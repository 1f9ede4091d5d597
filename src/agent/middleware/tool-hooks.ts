import { markHandled, runChain, type UserLayer } from "../../llm/middleware/chain.js";
import type { BoundMiddleware, ToolRequest } from "../../llm/middleware/types.js";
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
  const notAnObject = (): TroupeError =>
    new TroupeError("MIDDLEWARE_FAILED", `Middleware must give next() the arguments of ${name} as an object.`);
  const hooks = use
    .filter((middleware) => middleware.tool)
    .map(
      (middleware): UserLayer<Arguments, unknown> =>
        async (args, inner) =>
          middleware.tool?.(
            { name, arguments: args },
            (changed = args) => (isRecord(changed) ? inner(changed) : markHandled(Promise.reject(notAnObject()))),
            ctx,
          ),
    );
  return within(step, () => runChain(step.run, hooks, first, runTool));
}
