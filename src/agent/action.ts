import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import { zodTypeSchema } from "../structured/json-schema.js";
import { type ToolChoice, toolChoicesSchema } from "../tools/toolbox.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { checkOptions } from "../util/validate.js";
import type { ActionContext, ActionRef, Actor } from "./context.js";
import type { Caller } from "./loop.js";
import {
  addressesOf,
  addressesSchema,
  type Message,
  type MessageInput,
  type Named,
  userRequirement,
} from "./message.js";

export interface ActionOptions<Data = unknown> {
  /** Its identity, which roles watch. By default the name of the class. */
  readonly name?: string;
  /** What to ask of the model, after the role's history. With this, no subclass is needed. */
  readonly instruction?: string;
  /** The shape of its messages' `data`. */
  readonly output?: z.ZodType<Data>;
  /** Where its messages go, unless they say otherwise. By default to everyone. */
  readonly send_to?: Named | readonly Named[];
  /** What the model may call in each `ctx.ask` of this action that names no tools of its own. */
  readonly tools?: readonly ToolChoice[];
  /** The most rounds of tool calls in one `ctx.ask`. By default 25. */
  readonly maxToolRounds?: number;
  /** Set to accept text that was cut off at the output limit, in each `ctx.ask` that has no schema. */
  readonly partial?: boolean;
  readonly config?: ConfigInput;
  /** With no provider configured, has the run take the capable embedded model, as tools and plans do. */
  readonly needsCapableModel?: boolean;
}

// biome-ignore lint/suspicious/noConfusingVoidType: an action may simply end without returning
export type ActionResult = MessageInput | null | undefined | void;

const optionsSchema = z.object({
  name: z.string().min(1).optional(),
  instruction: z.string().optional(),
  output: zodTypeSchema.optional(),
  send_to: addressesSchema.optional(),
  tools: toolChoicesSchema.optional(),
  maxToolRounds: z.int().positive().optional(),
  partial: z.boolean().optional(),
  config: configInputSchema.optional(),
  needsCapableModel: z.boolean().optional(),
});

/** One thing that a role can do. It holds no run state, so roles can share it. */
export class Action<Data = unknown> {
  readonly name: string;
  readonly instruction?: string;
  readonly output?: z.ZodType<Data>;
  readonly send_to?: Named | readonly Named[];
  readonly tools?: readonly ToolChoice[];
  readonly maxToolRounds?: number;
  readonly partial?: boolean;
  readonly config?: ConfigInput;
  readonly needsCapableModel?: boolean;

  /** @internal Set on an action that runs a graph: its mistakes, and the checks that take time. */
  declare findings?: () => Finding[];
  /** @internal */
  declare checkWithin?: (asker: Caller) => Promise<void>;

  constructor(options: ActionOptions<Data> = {}) {
    checkOptions(optionsSchema, options, `The action ${options?.name ?? new.target.name}`, {
      extensible: new.target !== Action,
    });
    this.name = options.name ?? new.target.name;
    this.instruction = options.instruction;
    this.output = options.output;
    this.send_to = options.send_to && addressesOf(options.send_to);
    this.tools = options.tools;
    this.maxToolRounds = options.maxToolRounds;
    this.partial = options.partial;
    this.config = options.config;
    this.needsCapableModel = options.needsCapableModel;
  }

  /** Why a message of this action says that the work has failed, if it does. That of its last one is the result's `failure`. */
  failureOf?(message: Message, role: Actor): string | undefined;

  /** Returns text or a message to publish, or nothing. By default, follows `instruction`. */
  run(ctx: ActionContext): ActionResult | Promise<ActionResult> {
    assertRunnable(this, true);
    const wayOut = !this.output && 'Only if it cannot be done, answer "FAILED:" and the reason.';
    const asked = ctx.task
      ? [ctx.task.prompt, this.instruction, wayOut].filter(Boolean).join("\n\n")
      : this.instruction;
    const prompt = asked ? [...ctx.history, asked] : ctx.history;
    return this.output ? ctx.ask(prompt, { schema: this.output }).then((data) => ({ data })) : ctx.ask(prompt);
  }
}

/** The cause of a message from outside the team, such as the idea. It is watched, never run. */
export class UserRequirement extends Action {
  constructor() {
    super({ name: userRequirement });
  }
}

export function assertRunnable(action: Action, usesDefault = action.run === Action.prototype.run): void {
  if (!usesDefault || action.instruction || action.output) return;
  throw new TroupeError(
    "INVALID_ARGUMENT",
    `The action ${action.name} has nothing to do. Give it an instruction or a run() method.`,
  );
}

// By shape, so that an action from another copy of this package passes too.
export const actionRefSchema = z.custom<ActionRef>((given) => {
  const instance = typeof given === "function" ? given.prototype : given;
  // A role and a team have a run() too.
  return typeof instance?.run === "function" && (!("runWithin" in instance) || "asAction" in instance);
}, "expected an Action, a subclass of Action or a graph");

export function instantiate<A extends Action>(action: ActionRef<A>): A {
  const instance = typeof action === "function" ? new action() : action;
  return "asAction" in instance ? instance.asAction() : instance;
}
