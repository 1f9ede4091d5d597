import { resolve } from "node:path";
import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import type { Human, HumanAnswer } from "../human/question.js";
import { type Budget, budgetSchema } from "../run/budget/ledger.js";
import type { RunEvent } from "../run/reporting/events.js";
import type { EventLogger } from "../run/reporting/reporter.js";
import { type Store, storeSchema } from "../store/store.js";
import { registrySchema, type ToolRegistry } from "../tools/registry.js";
import { functionOf } from "../util/validate.js";
import { type UserOptions, userOptionsSchema } from "./middleware/user-values.js";
import type { AgentRun } from "./services.js";

/** The run options that can be set ahead of a run: on a team, an environment or a worker. */
export interface RunSetup extends UserOptions {
  /** Model settings. They override the config files, and the config of a role or action overrides them. */
  readonly config?: ConfigInput;
  /** The spending limit of the whole run: US dollars, or caps on dollars, tokens and calls. */
  readonly budget?: Budget;
  /** Answers for roles with `is_human`. By default, the console. */
  readonly human?: Human;
  /**
   * The folder for the run's files. By default `workspace.path` of the config, or else `workspace`; if another run is
   * using that, a new folder beside it.
   */
  readonly workspace?: string;
  /** The tools that names and tags stand for. By default, those given to `registerTool`. */
  readonly registry?: ToolRegistry;
  /** A pino logger, to be given every event. */
  readonly logger?: EventLogger;
}

/** What the `run` of a team, role, graph, workflow or pattern takes. */
export interface RunOptions extends RunSetup {
  /**
   * The folder in which the run is saved, or false for memory only. By default false for a role, and else a new folder,
   * to which `storage/team`, or `storage/` and the graph's name, leads until the next run starts.
   */
  readonly storage?: string | false;
  /** A database to save the run in. `storage` and `recoverPath` are then a name in it, by default the run's id. */
  readonly store?: Store;
  /** The folder of a saved run to resume, or its name in `store`. */
  readonly recoverPath?: string;
  /** Answers to the open questions of a stopped run, by their ids. */
  readonly answers?: Readonly<Record<string, HumanAnswer>>;
  /** Cancels the run, which then stops as "aborted". */
  readonly signal?: AbortSignal;
  /** Called with every event, until this call of `run` ends. */
  readonly onEvent?: (event: RunEvent) => void;
}

export const runSetupSchema = userOptionsSchema.extend({
  config: configInputSchema.optional(),
  budget: budgetSchema.optional(),
  human: functionOf<Human>().optional(),
  workspace: z.string().min(1).optional(),
  registry: registrySchema.optional(),
  logger: z
    .custom<EventLogger>((given) => typeof (given as EventLogger)?.info === "function", "expected a pino logger")
    .optional(),
});

const storageSchema = z.union([z.string().min(1), z.literal(false)], "expected a folder, or false");
export const storageShape = { storage: storageSchema.optional(), store: storeSchema.optional() };
export const signalSchema = z.instanceof(AbortSignal).optional();

export const runOptionsSchema = runSetupSchema.extend({
  ...storageShape,
  recoverPath: z.string().min(1).optional(),
  answers: z.record(z.string(), z.custom<HumanAnswer>()).optional(),
  signal: signalSchema,
  onEvent: functionOf<(event: RunEvent) => void>().optional(),
});

export type CheckedSetup = z.output<typeof runSetupSchema>;
export type CheckedRunOptions = z.output<typeof runOptionsSchema>;

/** Applies run options. */
export function configure({ services, ledger, reporter }: AgentRun, options: CheckedSetup): void {
  const { config, budget, human, workspace, registry, logger } = options;
  services.user.configure(options);
  if (config !== undefined) services.addConfig(config);
  if (budget) ledger.override(budget);
  if (human) services.questions.human = human;
  if (workspace) services.workspace.given = resolve(workspace);
  if (registry) services.tools.registry = registry;
  if (logger) reporter.logger = logger;
}

/** Applies what a team or an environment is made with. Unlike a run option, its budget and context yield to saved ones. */
export function setUp(run: AgentRun, { budget, use, ...rest }: CheckedSetup, owner: object): void {
  run.services.user.setTeam(owner, { use, context: rest.context });
  if (budget) run.ledger.invest(budget);
  configure(run, rest);
}
