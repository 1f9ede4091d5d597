import type { Step } from "../../run/step.js";
import type { Tool, ToolContext } from "../../tools/tool.js";
import type { ToolSelection } from "../../tools/toolbox.js";
import type { Caller } from "../caller.js";
import type { AgentStep } from "../services.js";

// Registered, so that a tool from another copy of this package works too.
export const delegateKey = Symbol.for("troupe.delegate");
export const callerKey = Symbol.for("troupe.toolCaller");

/** The caller has the step that the tool runs in. A function, so that logging a `ctx` does not print the whole run. */
export type ContextWithCaller = ToolContext & { readonly [callerKey]?: () => Caller };

/** What a tool that runs a role, a team or a graph has under `delegateKey`. */
export interface Delegate {
  check(caller: Caller): Promise<void>;
  /** `input` is JSON, and is saved as a step of the kind `delegation`. Gives the text for the model. */
  run(caller: Caller, input: unknown): Promise<string>;
}

/** Gives a saved input to a delegate again, without approval, middleware or timeout. */
export type Rerun = (step: Step, input: unknown) => Promise<unknown>;

/** By the step in which the checks began. Tools may lead back to themselves. */
const checked = new WeakMap<Step, Set<Delegate>>();

function delegateOf(tool: Tool): Delegate | undefined {
  return (tool as { [delegateKey]?: Delegate })[delegateKey];
}

export function rerunOf(tool: Tool, caller: Caller): Rerun | undefined {
  const delegate = delegateOf(tool);
  return delegate && ((step, input) => delegate.run({ ...caller, step: step as AgentStep }, input));
}

/** Raises what can be found of the delegates among some tools before a model is paid. */
export async function checkDelegates({ tools }: ToolSelection, caller: Caller): Promise<void> {
  for (const tool of tools.values()) {
    const delegate = delegateOf(tool);
    if (!delegate || checked.get(caller.step)?.has(delegate)) continue;
    checked.set(caller.step, (checked.get(caller.step) ?? new Set<Delegate>()).add(delegate));
    await delegate.check(caller);
  }
}
