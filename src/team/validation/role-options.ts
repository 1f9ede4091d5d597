import { z } from "zod";
import type { ActionRef } from "../../agent/action.js";
import { type Named, namedSchema } from "../../agent/message.js";
import type { RunOptions } from "../../agent/run-options.js";
import { actionRefSchema } from "../../agent/runnable.js";
import { type ConfigInput, configInputSchema } from "../../config/config.js";
import { type LongTermMemory, storageKey } from "../../memory/long-term-memory.js";
import { type Mode, modeSchema } from "../member.js";

/** The options of `new Role()`. */
export interface RoleOptions extends Pick<RunOptions, "use"> {
  /** Unique in a team. By default the profile, or else the name of the class. */
  readonly name?: string;
  /** Its job title in the system prompt, such as "Editor". */
  readonly profile?: string;
  /** What it tries to achieve, for the system prompt. */
  readonly goal?: string;
  /** The rules that it must follow, for the system prompt. */
  readonly constraints?: string;
  /** Opens the system prompt, in place of the sentence made from name and profile. */
  readonly desc?: string;
  /** What it can do in a turn: actions, action classes, graphs or patterns. */
  readonly actions?: readonly ActionRef[];
  /** The actions whose messages trigger it. By default `[UserRequirement]`. */
  readonly watch?: readonly Named[];
  /** Names by which `send_to` can reach it, besides its own name and that of its class. */
  readonly addresses?: readonly string[];
  /** The roles of its team to which its model may pass the conversation. `"<all>"` is all the others. */
  readonly handoffs?: readonly Named[];
  /** Sends all its questions to a person, and none to a model. */
  readonly is_human?: boolean;
  /** Model settings for this role. They override those of the run. */
  readonly config?: ConfigInput;
  /** If no provider is configured, makes the run use the larger embedded model, as tools and plans do. */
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
export const roleOptionsSchema = z.object({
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
  handoffs: z.array(namedSchema, 'expected a list, such as ["Billing"]').optional(),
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
