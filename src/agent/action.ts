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
import type { CurrentTask, Plan } from "./state/task.js";

export type { AskOptions, CellOptions };

/** The options of `new Action()`. */
export interface ActionOptions<Data = unknown> extends Pick<UserOptions, "use"> {
  /** The name that roles watch, and the `cause_by` of its messages. By default the name of the class. */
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
  /** Model settings for this action. They override those of the role and the run. */
  readonly config?: ConfigInput;
  /** If no provider is configured, makes the run use the larger embedded model, as tools and plans do. */
  readonly needsCapableModel?: boolean;
}

/** What an action returns: text or a message to publish, or nothing. */
// biome-ignore lint/suspicious/noConfusingVoidType: an action may simply end without returning
export type ActionResult<Data = unknown> = MessageInput<Data> | Message | null | undefined | void;

/** An `ActionResult`. No value has the second type: it only keeps the compiler from widening `"pass"` to `string`. */
export type CheckedResult<Data> = ActionResult<NoInfer<Data>> | { readonly data: Literals; readonly id: never };
/** A helper of `CheckedResult` that makes the compiler keep literal types. You do not need to use it. */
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

/**
 * One thing that a role can do: an `instruction` for the model, or your own code in `run`. Its result is published as a
 * message, which triggers the roles that watch this action. It holds no run state, so roles can share it.
 */
export class Action<Data = unknown> {
  /** The name that roles watch, and the `cause_by` of its messages. */
  readonly name: string;
  /** What the default `run` asks of the model, after the role's history. */
  readonly instruction?: string;
  /** The zod schema of its messages' `data`. */
  readonly output?: z.ZodType<Data>;
  /** The default recipients of its messages. If unset, they go to everyone. */
  readonly send_to?: Named | readonly Named[];
  /** The tools of each `ctx.ask` that names none of its own. */
  readonly tools?: readonly ToolChoice[];
  /** The maximum number of rounds of tool calls in one `ctx.ask`. If unset, 25. */
  readonly maxToolRounds?: number;
  /** Whether a `ctx.ask` with no schema accepts text that was cut off at the output limit. */
  readonly partial?: boolean;
  /** Model settings for this action. They override those of the role and the run. */
  readonly config?: ConfigInput;
  /** Whether the run uses the larger embedded model if no provider is configured. */
  readonly needsCapableModel?: boolean;

  /** @internal Marks the class, also in another copy of this package. */
  static readonly [actionClass] = true;

  /** Only for its type: it lets a role's `actions` field list classes. Calling it throws. */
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

  /** Returns why a message of this action means failure, if it does. For the last one, that is the run's `failure`. */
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

  /** @deprecated A MetaGPT method. Use `ctx.ask(prompt)`. */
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
  /** The role's job title, such as "Editor". */
  readonly profile: string;
  /** What the role tries to achieve. */
  readonly goal: string;
  /** The rules that the role must follow. */
  readonly constraints: string;
  /** The opening of the role's system prompt, if it has its own. */
  readonly desc: string;
  /** Whether a person answers in place of a model. */
  readonly is_human: boolean;
  /** The role's own model settings. */
  readonly config?: ConfigInput;
  /** What the role can do. */
  readonly actions: readonly Action[];
  /** The messages that the role remembers in this run. */
  readonly memory: Memory;
  /** What the role remembers from run to run, if that is enabled. */
  readonly longTermMemory?: LongTermMemory;
  /** The plan of the role's latest "plan_and_act" turn. */
  readonly plan?: Plan;
  /** The role's own JSON state. Changes are saved when the action finishes, and rolled back if it fails. */
  state: Record<string, unknown>;
}

/** A text, or a list of messages. The role's own messages are sent as assistant turns, and others name their sender. */
export type Prompt = string | readonly (Message | Pick<ChatMessage, "role" | "content"> | string)[];

/** An action, an action class that needs no arguments, or a graph or pattern to use as an action. */
export type ActionRef<A extends Action = Action> = A | (new () => A) | { asAction(): A };

/** A role, a team, a graph or a pattern: what `ctx.run` can run as a part of its own run. */
export interface Runnable<Input, Output> {
  /** Only for its types. */
  readonly "~runs": { readonly input: Input; readonly output: Output };
}

/** An action's message. If the action has an `output` schema, `data` has its type. */
export type MessageOf<A extends Action> = Message & { readonly data: z.output<NonNullable<A["output"]>> };

/** The `ctx` of an action. Work that goes through it is recorded, so a resume does not repeat it or pay again. */
export interface ActionContext extends RunValues {
  /** The messages that triggered this turn. */
  readonly news: readonly Message[];
  /** All that the role remembers, oldest first. */
  readonly history: readonly Message[];
  /** The role that runs this action. */
  readonly role: Actor;
  /** The other roles of the team, in hiring order. You can pass one to `ctx.run`. */
  readonly teammates: readonly (Actor & Runnable<MessageInput, Message | undefined>)[];
  /** The number of the current round, from 1. */
  readonly round: number;
  /** Fires when the run is cancelled. */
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
  /** Asks the role's model, or its person, for structured output. Returns a value that fits `schema`. */
  ask<Schema extends z.ZodType>(
    prompt: Prompt,
    options: AskOptions & { readonly schema: Schema },
  ): Promise<z.output<Schema>>;
  /** Asks for text, and returns what `parse` makes of it. If that throws, it asks again with the error message. */
  ask<T>(prompt: Prompt, options: AskOptions & { readonly parse: (text: string) => T | Promise<T> }): Promise<T>;
  /** Asks the role's model, or its person, and returns the answer as text. */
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
  /**
   * Returns the definitions of these tools, as a model sees them. If there are many, only those that suit the query.
   */
  findTools(tools: readonly ToolChoice[], query: string): Promise<ToolSpec[]>;
  /** Returns the text with the run's secrets redacted. Call it before you truncate a text or write it to a file. */
  redact(text: string): string;
  /** `Date.now()`, the same on a resume. */
  now(): number;
  /** `Math.random()`, the same on a resume. */
  random(): number;
}
