import type { Action, ActionContext, ActionRef, ActionResult, Actor, Runnable } from "../agent/action.js";
import type { StepContext } from "../agent/action-context.js";
import { Memory } from "../agent/memory.js";
import {
  actionName,
  addressesOf,
  type Message,
  type MessageInput,
  type Named,
  toMessage,
  userRequirement,
} from "../agent/message.js";
import { notInTroupe } from "../agent/metagpt/first-guesses.js";
import { setMiddleware } from "../agent/middleware/use.js";
import { type RunOptions, runOptionsSchema } from "../agent/run-options.js";
import { protocol, type RunnableProtocol, toAction } from "../agent/runnable.js";
import type { Plan } from "../agent/state/task.js";
import type { ConfigInput } from "../config/config.js";
import { settingsKey } from "../config/role-settings.js";
import { LongTermMemory } from "../memory/long-term-memory.js";
import { checkOptions } from "../util/validate.js";
import { runAlone, teamOfOne } from "./alone.js";
import type { TeamExecution } from "./execution.js";
import { type Mode, rolePrototype, watchGiven } from "./member.js";
import { checkNested, runNested } from "./nested/nested-team.js";
import { chooseAction } from "./planning/choose-action.js";
import { concludePlan } from "./planning/planner.js";
import { type RoleOptions, roleOptionsSchema } from "./validation/role-options.js";

export type { RoleOptions };

/**
 * An agent: a system prompt, a memory and a list of actions. A message from an action that it watches triggers a turn,
 * in which it runs its actions and publishes their results. Hire it into a `Team`, or call `run` to use it alone.
 */
export class Role implements Actor, Runnable<MessageInput, Message | undefined> {
  declare readonly "~runs": { readonly input: MessageInput; readonly output: Message | undefined };
  readonly name: string;
  /** Its job title in the system prompt, such as "Editor". */
  readonly profile: string;
  /** What it tries to achieve, for the system prompt. */
  readonly goal: string;
  /** The rules that it must follow, for the system prompt. */
  readonly constraints: string;
  /** Opens the system prompt, in place of the sentence made from name and profile. */
  readonly desc: string;
  /** What it can do in a turn. */
  readonly actions: readonly Action[];
  /** The actions whose messages trigger it. Once the role is hired, these are names. */
  readonly watch: readonly Named[];
  /** Further names by which `send_to` can reach it. */
  readonly addresses: readonly string[];
  /** Whether a person answers in place of a model. */
  readonly is_human: boolean;
  /** Model settings for this role. They override those of the run. */
  readonly config?: ConfigInput;
  /** Whether the run uses the larger embedded model if no provider is configured. */
  readonly needsCapableModel: boolean;
  /** How it picks its actions. By default "react". */
  readonly mode: Mode;
  /** The maximum number of actions in one "react" turn. By default 1. */
  readonly maxSteps: number;
  /** The maximum number of tasks in a plan. By default 8. */
  readonly maxTasks: number;
  /** How often a plan may be revised after a task has failed. By default 2. */
  readonly maxReplans: number;
  /** Whether a person must accept the plan, and the result of each task. */
  readonly review: boolean;
  /** The messages that it remembers in this run. */
  readonly memory = new Memory();
  /** What it remembers from run to run, if that is enabled. */
  readonly longTermMemory?: LongTermMemory;
  /** The plan of its latest "plan_and_act" turn, with the results so far. */
  readonly plan?: Plan;
  /** The subclass's own JSON state. It is saved with the team, and rolled back if an action fails. */
  state: Record<string, unknown> = {};

  constructor(options: RoleOptions = {}) {
    const [what, extensible] = [`The role ${options?.name ?? new.target.name}`, new.target !== Role];
    setMiddleware(this, checkOptions(roleOptionsSchema, options, what, { extensible }).use, what, extensible);
    this.name = options.name ?? (options.profile || new.target.name);
    this.profile = options.profile ?? "";
    this.goal = options.goal ?? "";
    this.constraints = options.constraints ?? "";
    this.desc = options.desc ?? "";
    this.actions = (options.actions ?? []).map(toAction);
    this.watch = (options.watch ?? [userRequirement]).map(actionName);
    if (options.watch) Reflect.set(this, watchGiven, true);
    this.addresses = addressesOf(options.addresses);
    Reflect.set(this, settingsKey, { handoffs: addressesOf(options.handoffs), compact: options.compact ?? true });
    this.is_human = options.is_human ?? false;
    this.config = options.config;
    this.needsCapableModel = options.needsCapableModel ?? false;
    this.mode = options.mode ?? "react";
    this.maxSteps = options.maxSteps ?? 1;
    this.maxTasks = options.maxTasks ?? 8;
    this.maxReplans = options.maxReplans ?? 2;
    this.review = options.review ?? false;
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

  /**
   * Runs the role with no team, whatever it watches, and returns its reply. It keeps its memory between calls. A resume
   * needs no input.
   */
  async run(input: MessageInput | undefined, options: RunOptions = {}): Promise<Message | undefined> {
    return runAlone(this, input, checkOptions(runOptionsSchema, options, "role.run()"));
  }

  /** @deprecated A MetaGPT method. Use `super({ actions })`. */
  set_actions(..._: never[]): unknown {
    return notInTroupe("set_actions");
  }

  /** @deprecated A MetaGPT method. Use `super({ watch })`. */
  _watch(..._: never[]): unknown {
    return notInTroupe("_watch");
  }

  /** @deprecated A MetaGPT method. Use `super({ mode })`. */
  _set_react_mode(..._: never[]): unknown {
    return notInTroupe("_set_react_mode");
  }

  /** @deprecated A MetaGPT method. Use `ctx.history`. */
  get_memories(..._: never[]): unknown {
    return notInTroupe("get_memories");
  }

  /** @internal */
  get [protocol](): RunnableProtocol<MessageInput, Message | undefined, TeamExecution> {
    const nested = { name: this.name, roles: [this], isAlone: true };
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
