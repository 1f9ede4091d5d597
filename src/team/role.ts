import { z } from "zod";
import type { Action, ActionContext, ActionRef, ActionResult, Actor, Runnable } from "../agent/action.js";
import type { StepContext } from "../agent/action-context.js";
import { Memory } from "../agent/memory.js";
import {
  actionName,
  addressesOf,
  type Message,
  type MessageInput,
  type Named,
  namedSchema,
  toMessage,
  userRequirement,
} from "../agent/message.js";
import { setMiddleware } from "../agent/middleware/use.js";
import { type RunOptions, runOptionsSchema } from "../agent/run-options.js";
import { actionRefSchema, protocol, type RunnableProtocol, toAction } from "../agent/runnable.js";
import type { Plan } from "../agent/task.js";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import { LongTermMemory, storageKey } from "../memory/long-term-memory.js";
import { checkOptions } from "../util/validate.js";
import { runAlone, teamOfOne } from "./alone.js";
import type { TeamExecution } from "./execution.js";
import { type Mode, modeSchema, rolePrototype } from "./member.js";
import { checkNested, runNested } from "./nested/nested-team.js";
import { chooseAction } from "./planning/choose-action.js";
import { concludePlan } from "./planning/planner.js";

export interface RoleOptions extends Pick<RunOptions, "use"> {
  /** Unique in a team. By default the profile, or else the name of the class. */
  readonly name?: string;
  readonly profile?: string;
  readonly goal?: string;
  readonly constraints?: string;
  /** Opens the system prompt, in place of the sentence made from name and profile. */
  readonly desc?: string;
  readonly actions?: readonly ActionRef[];
  /** The actions whose messages wake it. By default `[UserRequirement]`. */
  readonly watch?: readonly Named[];
  /** What it answers to besides its name and the name of its class. */
  readonly addresses?: readonly string[];
  /** Sends all its questions to a person, and none to a model. */
  readonly is_human?: boolean;
  readonly config?: ConfigInput;
  /** With no provider configured, has the run take the capable embedded model, as tools and plans do. */
  readonly needsCapableModel?: boolean;
  /** In "react", the default, the model chooses among several actions. "by_order" runs each once. "plan_and_act" plans tasks, and runs an action for each. */
  readonly mode?: Mode;
  /** The most actions in one "react" turn. By default 1. */
  readonly maxSteps?: number;
  /** The most tasks in a plan. By default 8. */
  readonly maxTasks?: number;
  /** How often a plan may be revised after a task has failed. By default 2. */
  readonly maxReplans?: number;
  /** Whether a person must accept the plan, and the result of each task. */
  readonly review?: boolean;
  /** Set to false to drop history that does not fit the model's window. By default a call of the model summarises it. */
  readonly compact?: boolean;
  /** Keeps what it sees from run to run. `true` is the default store, under its name. */
  readonly longTermMemory?: boolean | LongTermMemory;
}

const text = z.string().optional();
const optionsSchema = z.object({
  name: z
    .string()
    .regex(/^(?!<(all|none|self)>$)\s*\S/, "expected a name that is not empty or a reserved address")
    .optional(),
  profile: text,
  goal: text,
  constraints: text,
  desc: text,
  actions: z.array(actionRefSchema).optional(),
  watch: z.array(namedSchema).optional(),
  addresses: z.array(z.string()).optional(),
  is_human: z.boolean().optional(),
  config: configInputSchema.optional(),
  needsCapableModel: z.boolean().optional(),
  mode: modeSchema.optional(),
  maxSteps: z.int().positive().optional(),
  maxTasks: z.int().positive().max(200).optional(),
  maxReplans: z.int().nonnegative().optional(),
  review: z.boolean().optional(),
  compact: z.boolean().optional(),
  use: z.unknown().optional(),
  longTermMemory: z
    .custom((given) => typeof given === "boolean" || storageKey in Object(given), "expected true or a LongTermMemory")
    .optional(),
});

/** An agent: it remembers what it hears, wakes on what it watches, and answers with its actions. */
export class Role implements Actor, Runnable<MessageInput, Message | undefined> {
  declare readonly "~runs": { readonly input: MessageInput; readonly output: Message | undefined };
  readonly name: string;
  readonly profile: string;
  readonly goal: string;
  readonly constraints: string;
  readonly desc: string;
  readonly actions: readonly Action[];
  readonly watch: readonly string[];
  readonly addresses: readonly string[];
  readonly is_human: boolean;
  readonly config?: ConfigInput;
  readonly needsCapableModel: boolean;
  readonly mode: Mode;
  readonly maxSteps: number;
  readonly maxTasks: number;
  readonly maxReplans: number;
  readonly review: boolean;
  readonly compact: boolean;
  readonly memory = new Memory();
  readonly longTermMemory?: LongTermMemory;
  /** The plan of its latest "plan_and_act" turn, with the results so far. */
  readonly plan?: Plan;
  /** The subclass's own JSON state. It is saved with the team, and taken back if an action fails. */
  state: Record<string, unknown> = {};

  constructor(options: RoleOptions = {}) {
    const [what, extensible] = [`The role ${options?.name ?? new.target.name}`, new.target !== Role];
    setMiddleware(this, checkOptions(optionsSchema, options, what, { extensible }).use, what, extensible);
    this.name = options.name ?? (options.profile || new.target.name);
    this.profile = options.profile ?? "";
    this.goal = options.goal ?? "";
    this.constraints = options.constraints ?? "";
    this.desc = options.desc ?? "";
    this.actions = (options.actions ?? []).map(toAction);
    this.watch = (options.watch ?? [userRequirement]).map(actionName);
    this.addresses = addressesOf(options.addresses);
    this.is_human = options.is_human ?? false;
    this.config = options.config;
    this.needsCapableModel = options.needsCapableModel ?? false;
    this.mode = options.mode ?? "react";
    this.maxSteps = options.maxSteps ?? 1;
    this.maxTasks = options.maxTasks ?? 8;
    this.maxReplans = options.maxReplans ?? 2;
    this.review = options.review ?? false;
    this.compact = options.compact ?? true;
    const { longTermMemory } = options;
    this.longTermMemory =
      longTermMemory === true ? new LongTermMemory({ namespace: this.name }) : longTermMemory || undefined;
  }

  /** Picks the next action, or nothing to end the turn. `taken` is how many this turn has had so far. */
  think(ctx: ActionContext, taken: number): ActionRef | undefined | Promise<ActionRef | undefined> {
    if (this.mode === "by_order") return this.actions[taken];
    return this.actions.length > 1 ? chooseAction(ctx as StepContext, this.actions, taken > 0) : this.actions[0];
  }

  /** Runs the action that `think` picked. What it returns is the role's message. */
  act(ctx: ActionContext, action: Action): ActionResult | Promise<ActionResult> {
    return action.run(ctx);
  }

  /** In "plan_and_act": what the model should know when it plans, besides the role's history. */
  briefing(_ctx: ActionContext): string | Promise<string> {
    return "";
  }

  /** In "plan_and_act": the instructions of a first plan that needs no model. Undefined leaves the plan to the model. */
  firstTasks?(ctx: ActionContext): Promise<readonly string[] | undefined>;

  /** In "plan_and_act": the turn's message, once every task is done. By default the model sums up their results. */
  conclude(ctx: ActionContext, plan: Plan): ActionResult | Promise<ActionResult> {
    return concludePlan(ctx, plan, this.actions.at(-1) as Action);
  }

  /** Runs the role with no team, whatever it watches, and returns its reply. Its memory carries over. A resume needs no input. */
  async run(input: MessageInput | undefined, options: RunOptions = {}): Promise<Message | undefined> {
    return runAlone(this, input, checkOptions(runOptionsSchema, options, "role.run()"));
  }

  /** @internal */
  get [protocol](): RunnableProtocol<MessageInput, Message | undefined, TeamExecution> {
    const nested = { name: this.name, roles: [this] };
    return {
      kind: "role",
      execution: () => teamOfOne(this),
      check: (caller) => checkNested(caller, nested),
      runInside: async (caller, input) =>
        (await runNested(caller, nested, toMessage({ ...toMessage(input), send_to: this.name }))).slice(1).at(-1),
    };
  }

  /** @internal */
  get [rolePrototype](): Role {
    return Role.prototype;
  }
}
