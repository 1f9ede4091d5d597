import { z } from "zod";
import type { Finding } from "../util/finding.js";
import { type Action, type ActionRef, actionClass } from "./action.js";
import type { Caller } from "./caller.js";

/** Registered, so that a team from another copy of this package is recognised too. No user's member can collide with it. */
export const protocol = Symbol.for("troupe.runnable");

/** What a role, a team or a graph has under `protocol`. `Execution` is its `RunExecution`. */
export interface RunnableProtocol<Input = unknown, Output = unknown, Execution = unknown> {
  /** Workflows and patterns are graphs too. */
  readonly kind: "role" | "team" | "graph";
  /** Its own run, for `launch`. A team has just one, and the others a new one each time. */
  execution(): Execution;
  /** Raises what can be found before a model is paid, for a run inside the caller's. */
  check(caller: Caller): Promise<void>;
  /** Runs as one step of the caller's run. */
  runInside(caller: Caller, input: Input): Promise<Output>;
}

export function protocolOf(value: unknown): RunnableProtocol | undefined {
  return (value as { [protocol]?: RunnableProtocol } | null | undefined)?.[protocol];
}

/** On an action that runs a graph. */
export const graphChecks = Symbol.for("troupe.graphChecks");

export interface GraphChecks extends Pick<RunnableProtocol, "check"> {
  validate(): Finding[];
}

export function graphChecksOf(action: Action): GraphChecks | undefined {
  return (action as { [graphChecks]?: GraphChecks })[graphChecks];
}

export const actionRefSchema = z.custom<ActionRef>((given) => {
  const instance = typeof given === "function" ? given.prototype : given;
  return actionClass in Object(instance?.constructor) || protocolOf(instance)?.kind === "graph";
}, "expected an Action, a subclass of Action or a graph");

export function toAction<A extends Action>(action: ActionRef<A>): A {
  const instance = typeof action === "function" ? new action() : action;
  return protocolOf(instance) ? (instance as { asAction(): A }).asAction() : (instance as A);
}
