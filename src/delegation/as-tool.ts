import { z } from "zod";
import type { Runnable } from "../agent/action.js";
import type { Caller } from "../agent/caller.js";
import { protocolOf } from "../agent/runnable.js";
import { type ContextWithCaller, callerKey, type Delegate, delegateKey } from "../agent/tool-calls/delegate.js";
import { jsonOf } from "../agent/tool-calls/inner-runs.js";
import type { ConfigScope } from "../config/precedence.js";
import { type Tool, type ToolOptions, tool } from "../tools/tool.js";
import { TroupeError } from "../util/errors.js";
import { check, checkOptions } from "../util/validate.js";
import { adapterFor } from "./adapters.js";

/** The options of `asTool`. */
export interface AsToolOptions<Args> extends Omit<ToolOptions<Args>, "run" | "input" | "timeout"> {
  /** A zod object. By default one text, `task`. */
  readonly input?: z.ZodType<Args>;
  /** The time limit of a call, in seconds, without the time spent waiting for a person. By default there is none. */
  readonly timeout?: number;
  /** The most delegations that may be open one inside another when this tool is called, itself included. By default 4. */
  readonly maxDepth?: number;
}

/** A scope that a delegation has opened has the tool's name. */
interface DelegationScope extends ConfigScope {
  readonly delegation?: string;
}

const runnableSchema = z.custom<Runnable<unknown, unknown>>(
  protocolOf,
  "expected an instance of a role, a team or a graph",
);
// `tool()` checks the values of its own options.
const any = z.unknown().optional();
const optionsSchema = z.object({
  ...{ name: any, description: any, input: any, tags: any, approval: any },
  ...{ timeout: any, maxOutput: any, repeatable: any },
  maxDepth: z.int().positive().optional(),
});
const inputSchema = z.unknown();

/** Makes a tool of a role, a team or a graph. Each call runs a fresh copy of it, as a part of the caller's run. */
export function asTool<Args = { task: string }>(
  other: Runnable<unknown, unknown>,
  options: AsToolOptions<Args>,
): Tool<Args> {
  check(runnableSchema, other, "The first argument of asTool()");
  checkOptions(optionsSchema, options, "asTool(other, { name, description })");
  const { input, timeout = Infinity, maxDepth = 4, ...rest } = options;
  const { name } = rest;
  const adapter = adapterFor(other, name);
  const delegate: Delegate = {
    check: adapter.check,
    run(caller, given) {
      const { step } = caller;
      assertDepth(caller, name, maxDepth);
      const hash = step.run.secrets.hashOf(JSON.stringify(given));
      // For a replay: middleware or a person may have changed the arguments that the model gave.
      step.recordValue(
        { kind: "delegation", name: step.numbered(`delegation ${hash}`), schema: inputSchema },
        () => given,
      );
      const scope: Caller & DelegationScope = { ...caller, delegation: name };
      return adapter.run(scope, given);
    },
  };
  const made = tool<Args>({
    ...rest,
    timeout,
    input: input ?? (adapter.defaultInput() as z.ZodType<Args>),
    run(args, ctx: ContextWithCaller | undefined) {
      const caller = ctx?.[callerKey]?.();
      if (!caller)
        throw new TroupeError("INVALID_ARGUMENT", `${name} runs only when a model calls it. In code, use ctx.run().`);
      const { task = {} } = Object(args);
      return delegate.run(caller, input ? JSON.parse(jsonOf(args)) : task);
    },
  });
  return Object.freeze({ ...made, [delegateKey]: delegate });
}

function assertDepth(caller: Caller, name: string, maxDepth: number): void {
  const chain = [name];
  for (let scope: DelegationScope | undefined = caller; scope; scope = scope.outer)
    if (scope.delegation !== undefined) chain.unshift(scope.delegation);
  if (chain.length <= maxDepth) return;
  const what = `Delegation went more than ${maxDepth} levels deep: ${chain.join(" > ")}.`;
  const remedy = `Tell the roles when to answer by themselves, or raise maxDepth of ${name} and resume.`;
  throw new TroupeError("STEP_LIMIT", `${what} ${remedy}`);
}
