import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import type { ModelInfo } from "../llm/describe.js";
import type { ChatMessage, ToolSpec } from "../llm/provider.js";
import type { LongTermMemory } from "../memory/long-term-memory.js";
import type { Usage } from "../run/budget/ledger.js";
import type { RunValues } from "../run/context/run-context.js";
import { zodTypeSchema } from "../structured/json-schema.js";
import type { Execution, Program } from "../tools/sandbox/program.js";
import type { Cell } from "../tools/sandbox/python-session.js";
import { type ToolChoice, toolChoicesSchema } from "../tools/toolbox.js";
import type { Files } from "../tools/workspace.js";
import { TroupeError } from "../util/errors.js";
import { checkOptions, functionOf } from "../util/validate.js";
import type { OwnOutput } from "./answers/own-output.js";
import type { AttachmentInputs, Attachments } from "./attachments/attachments.js";
import type { AskOptions, CellOptions } from "./effects/call-options.js";
import type { Memory } from "./memory.js";
import {
  addressesOf,
  addressesSchema,
  type Message,
  type MessageInput,
  type Named,
  userRequirement,
} from "./message.js";
import { notInTroupe, refuseHistoryInRun } from "./metagpt/first-guesses.js";
import { setMiddleware } from "./middleware/use.js";
import type { UserOptions } from "./middleware/user-values.js";
import type { CurrentTask, Plan } from "./task.js";

export type { AskOptions, CellOptions };

export interface ActionOptions<Data = unknown> extends Pick<UserOptions, "use"> {
  /** Its identity, which roles watch. By default the name of the class. */
  readonly name?: string;
  /** What to ask of the model, after the role's history. With this, no subclass is needed. */
  readonly instruction?: string;
  /** The shape of its messages' `data`. */
  readonly output?: z.ZodType<Data>;
  /** Its code, in place of a subclass. */
  run?(ctx: ActionContext): CheckedResult<Data> | Promise<CheckedResult<Data>>;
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
export type ActionResult<Data = unknown> = MessageInput<Data> | Message | null | undefined | void;

/** An `ActionResult`. No value has the second type: it only keeps the compiler from widening `"pass"` to `string`. */
export type CheckedResult<Data> = ActionResult<NoInfer<Data>> | { readonly data: Literals; readonly id: never };
export type Literals = "" | 0 | true | { readonly [key: string]: Literals } | readonly Literals[];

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
  use: z.unknown().optional(),
});
const optionsWithRun = optionsSchema.extend({ run: functionOf().optional() });

export const actionClass = Symbol.for("troupe.action");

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

  /** @internal Marks the class, also in another copy of this package. */
  static readonly [actionClass] = true;

  /** With this, the class has the type of an action, so a role's field `actions` can list classes. */
  static run(_ctx: ActionContext): never {
    throw new TroupeError("INVALID_ARGUMENT", "An action's class cannot be run. Write await ctx.run(SomeAction).");
  }

  constructor(options: ActionOptions<Data> = {}) {
    const [what, extensible] = [`The action ${options?.name ?? new.target.name}`, new.target !== Action];
    // A subclass with a run method may have an option of that name for its own use.
    const takesRun = new.target.prototype.run === Action.prototype.run;
    const { use } = checkOptions(takesRun ? optionsWithRun : optionsSchema, options, what, { extensible });
    setMiddleware(this, use, what, extensible);
    if (takesRun && options.run) this.run = options.run as this["run"];
    refuseHistoryInRun(this);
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

  /** Only for its type: the `data` that a subclass returns must fit its field `output`. */
  run(ctx: never): OwnOutput<this>["result"];
  /** Returns text or a message to publish, or nothing. By default, follows `instruction`. */
  run(ctx: ActionContext): ActionResult<Data> | { data: Data } | Promise<ActionResult<Data> | { data: Data }>;
  run(ctx: ActionContext): unknown {
    assertHasWork(this, true);
    const wayOut = !this.output && 'Only if it cannot be done, answer "FAILED:" and the reason.';
    const asked = ctx.task
      ? [ctx.task.prompt, this.instruction, wayOut].filter(Boolean).join("\n\n")
      : this.instruction;
    const prompt = asked ? [...ctx.history, asked] : ctx.history;
    return this.output ? ctx.ask(prompt, { schema: this.output }).then((data) => ({ data })) : ctx.ask(prompt);
  }

  /** @deprecated MetaGPT's. Write `ctx.ask(prompt)`. */
  _aask?(..._: never[]): unknown {
    return notInTroupe("_aask");
  }
}

/** The cause of a message from outside the team, such as the idea. It is watched, never run. */
export class UserRequirement extends Action {
  constructor() {
    super({ name: userRequirement });
  }
}

export function assertHasWork(action: Action, usesDefault = action.run === Action.prototype.run): void {
  if (!usesDefault || action.instruction || action.output) return;
  throw new TroupeError(
    "INVALID_ARGUMENT",
    `The action ${action.name} has nothing to do. Give it an instruction or a run() method.`,
  );
}

/** What an action can see of the role that runs it. */
export interface Actor {
  readonly name: string;
  readonly profile: string;
  readonly goal: string;
  readonly constraints: string;
  readonly desc: string;
  readonly is_human: boolean;
  readonly config?: ConfigInput;
  readonly actions: readonly Action[];
  readonly memory: Memory;
  readonly longTermMemory?: LongTermMemory;
  readonly plan?: Plan;
  state: Record<string, unknown>;
}

/** Text, or a list in which the role's own messages are its turns and all others name their sender. */
export type Prompt = string | readonly (Message | Pick<ChatMessage, "role" | "content"> | string)[];

export type ActionRef<A extends Action = Action> = A | (new () => A) | { asAction(): A };

/** A role, a team, a graph or a pattern: what `ctx.run` can run as a part of its own run. */
export interface Runnable<Input, Output> {
  /** Only for its types. */
  readonly "~runs": { readonly input: Input; readonly output: Output };
}

/** An action's message. If the action has an `output` schema, `data` has its type. */
export type MessageOf<A extends Action> = Message & { readonly data: z.output<NonNullable<A["output"]>> };

/** An action's whole access to its run. What goes through it is recorded, and is never paid for twice. */
export interface ActionContext extends RunValues {
  /** The messages that woke the role. */
  readonly news: readonly Message[];
  /** All that the role remembers, oldest first. */
  readonly history: readonly Message[];
  readonly role: Actor;
  /** The other roles of its team, in hiring order. `run` takes them. */
  readonly teammates: readonly (Actor & Runnable<MessageInput, Message | undefined>)[];
  /** Counts from 1. */
  readonly round: number;
  readonly signal: AbortSignal;
  /** The absolute path of the folder for the run's files. It is created on first use. */
  readonly workspace: string;
  /** The workspace's files, by paths that cannot lead out of it. Each use is recorded. */
  readonly files: Files;
  /** What the run has used so far. Each reading is recorded, and is the same on a resume. */
  readonly usage: Usage;
  /** In a "plan_and_act" role, the task to do. */
  readonly task?: CurrentTask;

  /** The newest remembered message with this cause. */
  latest<A extends Action>(action: A | (abstract new (...args: never[]) => A) | string): MessageOf<A> | undefined;
  /** Asks the role's model, or its person. */
  ask<Schema extends z.ZodType>(
    prompt: Prompt,
    options: AskOptions & { readonly schema: Schema },
  ): Promise<z.output<Schema>>;
  /** For an answer that is not JSON. If `parse` throws, whoever answered is told the message and asked again. */
  ask<T>(prompt: Prompt, options: AskOptions & { readonly parse: (text: string) => T | Promise<T> }): Promise<T>;
  ask(prompt: Prompt, options?: AskOptions): Promise<string>;
  /** What is known of the model that `ask` uses, without calling it. Undefined for a person. The same on a resume. */
  model(): Promise<ModelInfo | undefined>;
  /** Reads images and files to spread into a message. They are recorded, and are the same on a resume. */
  attach(inputs: AttachmentInputs): Promise<Attachments>;
  /** Sends an extra message, once this action has finished. */
  publish(message: MessageInput): void;
  /** Runs a graph, a pattern, or a fresh copy of a role or a team, under this run's budget and in its journal. */
  run<R extends Runnable<unknown, unknown>>(
    runnable: R,
    input: R["~runs"]["input"] | string,
  ): Promise<R["~runs"]["output"]>;
  /**
   * Runs another action inside this one. Its message is returned, and is neither remembered nor published.
   * With `input`, that is all its news and history.
   */
  run<A extends Action>(action: ActionRef<A>, input?: MessageInput): Promise<MessageOf<A> | undefined>;
  /** Runs an effect of your own once, and returns its recorded result on a resume. The result must be JSON. */
  step<T>(
    name: string,
    effect: (step: { readonly key: string; readonly signal: AbortSignal }) => T | Promise<T>,
  ): Promise<T>;
  /** Runs code or a command in the sandbox, once. One that fails does not throw: see its `exitCode`. */
  exec(program: Program): Promise<Execution>;
  /** Runs Python in the sandbox, once, with the variables that earlier cells have left. */
  runCell(code: string, options?: CellOptions): Promise<Cell>;
  /** The tools that these choices stand for, as a model is told of them. Of many, those that suit the query. */
  findTools(tools: readonly ToolChoice[], query: string): Promise<ToolSpec[]>;
  /** A text with the run's keys redacted. Use it before you cut a text, or write one that should hold no key. */
  redact(text: string): string;
  /** `Date.now()`, the same on a resume. */
  now(): number;
  /** `Math.random()`, the same on a resume. */
  random(): number;
}
