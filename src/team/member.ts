import { z } from "zod";
import type { Action, ActionContext, ActionRef, ActionResult, Actor } from "../agent/action.js";
import type { Named } from "../agent/message.js";
import type { Plan } from "../agent/state/task.js";

export const modeSchema = z.enum(["react", "by_order", "plan_and_act"]);
/** How a role picks actions: the model chooses ("react"), each runs once ("by_order"), or it follows a plan. */
export type Mode = z.infer<typeof modeSchema>;

/** Marks a role. Its value is `Role.prototype`, of the copy of this package that the role was made with. */
export const rolePrototype = Symbol.for("troupe.role");

/** Marks a role that was given the option `watch`. */
export const watchGiven = Symbol.for("troupe.watchGiven");

/** What a team needs of a role. `Role` has it all, and can also run alone, which takes a team. */
export interface Member extends Actor {
  readonly watch: readonly Named[];
  readonly addresses: readonly string[];
  readonly needsCapableModel: boolean;
  readonly mode: Mode;
  readonly maxSteps: number;
  readonly maxTasks: number;
  readonly maxReplans: number;
  readonly review: boolean;
  think(ctx: ActionContext, taken: number): ActionRef | undefined | Promise<ActionRef | undefined>;
  act(ctx: ActionContext, action: Action): ActionResult | Promise<ActionResult>;
  briefing(ctx: ActionContext): string | Promise<string>;
  firstTasks?(ctx: ActionContext): Promise<readonly string[] | undefined>;
  conclude(ctx: ActionContext, plan: Plan): ActionResult | Promise<ActionResult>;
}

const methods = ["think", "act", "briefing", "firstTasks", "conclude"] as const;

export function isRole(value: unknown): value is Member {
  return typeof value === "object" && value !== null && rolePrototype in value;
}

export function overrides(role: Member, method: (typeof methods)[number]): boolean {
  return role[method] !== Reflect.get(role, rolePrototype)[method];
}

/** Whether it has no code of its own. */
export function isPlainRole(role: Member): boolean {
  return (
    Object.getPrototypeOf(role) === Reflect.get(role, rolePrototype) && !methods.some((name) => overrides(role, name))
  );
}
