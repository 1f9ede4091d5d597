import type { MessageInput, Named } from "../../agent/message.js";
import {
  type RunOptions,
  type RunSetup,
  runOptionsSchema,
  runSetupSchema,
  storageShape,
} from "../../agent/run-options.js";
import { scheduleSchema } from "../entries.js";
import type { TeamResult } from "../execution.js";
import { type Migration, migrationSchema } from "../migration/migration.js";
import { teamInputSchema } from "../nested/team-inside.js";

/** The options of `new Team()`. */
export interface TeamOptions extends RunSetup, Pick<RunOptions, "store"> {
  /** The folder in which the run is saved, or false for memory only. By default a new one, to which `storage/team` leads. */
  readonly storage?: string | false;
  /**
   * With "rounds", the default, the history never depends on timing. With "eager", no role waits for an unrelated one.
   */
  readonly schedule?: "rounds" | "eager";
  /** Applied to each saved run that this team loads. */
  readonly migrate?: Migration;
}

/** The options of `team.run`. */
export interface TeamRunOptions extends RunOptions, Pick<TeamOptions, "migrate"> {
  /** The user's message that starts the work. A resume needs none. */
  readonly idea?: MessageInput;
  /** Who gets the idea. By default everyone. */
  readonly send_to?: Named | readonly Named[];
  /** The most rounds to run. By default, those that an interrupted call had left, or else 100. */
  readonly n_round?: number;
}

/** The input of a team that runs inside `ctx.run`. */
export type TeamInput = Pick<TeamRunOptions, "send_to" | "n_round"> & { readonly idea: MessageInput };
/** What `ctx.run` returns for a team. */
export type TeamOutput = Pick<TeamResult, "output" | "history">;

const migrate = migrationSchema.optional();
export const teamOptionsSchema = runSetupSchema.extend({
  ...storageShape,
  schedule: scheduleSchema.optional(),
  migrate,
});
export const teamRunSchema = runOptionsSchema.extend({ ...teamInputSchema.shape, migrate });
