import { relative, resolve } from "node:path";
import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import { canAskOnTerminal, saysYes } from "../human/consent.js";
import { PendingQuestions } from "../human/pending-questions.js";
import type { Human, HumanAnswer } from "../human/question.js";
import type { PromptPart } from "../llm/chat.js";
import { Models } from "../llm/models.js";
import type { ToolSpec } from "../llm/provider.js";
import { type Budget, budgetSchema } from "../run/budget/ledger.js";
import { enclosingPositions, withPosition } from "../run/current-run.js";
import type { RunEvent } from "../run/events.js";
import type { EventLogger } from "../run/reporting/reporter.js";
import { Run, type RunResult, type Schedule } from "../run/run.js";
import type { Recording, Step } from "../run/step.js";
import type { RunStore } from "../store/store.js";
import { stateJsonOf } from "../team/fields/tracked-fields.js";
import { builtInTools, runsCode } from "../tools/built-in.js";
import type { ToolRegistry } from "../tools/registry.js";
import { RunWorkspace } from "../tools/run-workspace.js";
import type { Sandbox } from "../tools/sandbox/sandbox.js";
import type { Tool } from "../tools/tool.js";
import { type Selection, Toolbox, type ToolChoice } from "../tools/toolbox.js";
import { isWithin } from "../tools/workspace.js";
import { functionOf } from "../util/validate.js";
import { PromptLog } from "./answers/prompt-log.js";
import type { Actor } from "./context.js";

/** The run options that can be set ahead of a run: on a team, an environment or a worker. */
export interface RunSetup {
  /** Goes over the config files, and under the config of a role or action. */
  readonly config?: ConfigInput;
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
  /** A saved run to carry on. */
  readonly recoverPath?: string;
  /** Answers to the open questions of a stopped run, by their ids. */
  readonly answers?: Readonly<Record<string, HumanAnswer>>;
  readonly signal?: AbortSignal;
  /** Given every event, until this call of `run` ends. */
  readonly onEvent?: (event: RunEvent) => void;
}

export const runSetupSchema = z.object({
  config: configInputSchema.optional(),
  budget: budgetSchema.optional(),
  human: functionOf<Human>().optional(),
  workspace: z.string().min(1).optional(),
  registry: z
    .custom<ToolRegistry>((given) => typeof (given as ToolRegistry)?.register === "function", "expected a ToolRegistry")
    .optional(),
  logger: z
    .custom<EventLogger>((given) => typeof (given as EventLogger)?.info === "function", "expected a pino logger")
    .optional(),
});

export const storageSchema = z.union([z.string().min(1), z.literal(false)], "expected a folder, or false").optional();
export const signalSchema = z.instanceof(AbortSignal).optional();

export const runOptionsSchema = runSetupSchema.extend({
  storage: storageSchema,
  recoverPath: z.string().min(1).optional(),
  answers: z.record(z.string(), z.custom<HumanAnswer>()).optional(),
  signal: signalSchema,
  onEvent: functionOf<(event: RunEvent) => void>().optional(),
});

/** What a replay has in place of a run's ports. */
export interface RecordedPorts extends Recording {
  readonly sandbox: Sandbox;
  /** The hash by which the saved run knows a request, whose first item is the name of today's model. */
  hashOf(scope: Step, request: readonly unknown[], parts: readonly PromptPart[], tools?: readonly ToolSpec[]): string;
  selectTools(choices: readonly ToolChoice[]): Promise<Selection>;
  /** Stand-ins for the tools that were on offer in a step. */
  toolsAt(path: string): Tool[];
  workspaceFor(folder: string): string;
}

/** A run, with the ports that its actions use. */
export class Runtime extends Run {
  declare recording: RecordedPorts | undefined;
  readonly desk = new PendingQuestions(this);
  readonly prompts = new PromptLog((text) => this.secrets.scrub(text));
  readonly toolbox = new Toolbox(this, () => this.models.precedence.global.mcpServers);
  #sandbox: Promise<Sandbox> | undefined;
  #configs: ConfigInput[] = [];
  #models: Models | undefined;
  readonly #workspace: RunWorkspace = new RunWorkspace(this, () => this.models.precedence.global.workspace);
  #isPlaying = false;

  /** Applies what a team or an environment is made with. Unlike a run option, its budget yields to a saved run's. */
  setUp({ budget, ...rest }: z.output<typeof runSetupSchema>): void {
    if (budget) this.ledger.invest(budget);
    this.configure(rest);
  }

  /** Applies options. The first config given stays at the bottom, and each later one replaces the last on top. */
  configure({ config, budget, human, workspace, registry, logger }: z.output<typeof runSetupSchema>): void {
    if (config !== undefined) {
      this.#configs = [...this.#configs.slice(0, 1), config];
      this.#models = undefined;
    }
    if (budget) this.ledger.override(budget);
    if (human) this.desk.human = human;
    if (workspace) this.#workspace.given = resolve(workspace);
    if (registry) this.toolbox.registry = registry;
    if (logger) this.reporter.logger = logger;
  }

  override async drive(schedule: Schedule, signal?: AbortSignal): Promise<RunResult> {
    this.assertStopped("start again");
    [this.caller] = enclosingPositions();
    const begin: Schedule["begin"] = () => {
      const begun = schedule.begin();
      const outer = this.caller?.run;
      if (!this.recording) this.#workspace.enter(outer instanceof Runtime ? outer.#workspace : undefined);
      return begun;
    };
    const play: Schedule["play"] = async (scope) => {
      for (const warning of this.store?.warnings?.splice(0) ?? []) {
        this.reporter.warn({}, "RECOVERY", warning);
        // The result would tell of it only after the run has been paid for.
        if (!this.reporter.listening) this.reporter.notice({}, warning);
      }
      this.#isPlaying = true;
      try {
        return await schedule.play(scope);
      } finally {
        this.#isPlaying = false;
      }
    };
    try {
      return await withPosition({ run: this }, () => super.drive({ ...schedule, begin, play }, signal));
    } finally {
      this.#workspace.leave();
    }
  }

  /** Inside the run, trouble with the store counts as a pause, so that no `catch` can turn it into a saved result. */
  override isPause(error: unknown): boolean {
    return super.isPause(error) || (this.#isPlaying && error !== undefined && error === this.journal.failure);
  }

  override assertLive(): void {
    this.journal.reserve(this.requestsInFlight + 1);
    super.assertLive();
  }

  /** Saves the run in another place from now on, or nowhere. */
  moveTo(store: RunStore | undefined): void {
    this.savedWorkspace = this.savedWorkspaceFrom(store?.folder ?? ".");
    this.store = store;
  }

  /** Where the run has its files, as a path from this folder. */
  savedWorkspaceFrom(folder: string): string | undefined {
    const { saved } = this.#workspace;
    return saved && relative(folder, saved);
  }

  /** Reads the config again, as the user may have mended it since the run stopped. */
  reloadConfig(): void {
    this.#models = undefined;
  }

  /** A role's state and changed fields as they would be saved. */
  stateTextOf(role: Actor): string {
    return this.asSaved(stateJsonOf(role));
  }

  get models(): Models {
    this.#models ??= new Models(this, this.#configs, {
      canAsk: () => canAskOnTerminal(this),
      saysYes: (question) => saysYes(this, "Model", question),
    });
    return this.#models;
  }

  /** Opened on first need, and again after each stop. */
  get sandbox(): Promise<Sandbox> {
    if (this.recording) return Promise.resolve(this.recording.sandbox);
    if (this.#sandbox) return this.#sandbox;
    this.#warnIfExposed();
    this.#sandbox = import("../tools/sandbox/sandbox.js").then(({ Sandbox }) =>
      Sandbox.open(this, this.models.precedence.global.sandbox, this.workspace),
    );
    this.waitFor(this.#sandbox);
    this.onStop(() => {
      this.#sandbox = undefined;
    });
    return this.#sandbox;
  }

  /** With servers started and the sandbox open, so that what they lack is known before a model is paid. */
  async selectTools(choices: readonly ToolChoice[]): Promise<Selection> {
    if (this.recording) return this.recording.selectTools(choices);
    if (!this.isRunning) {
      // Nothing is started that no stop would end.
      this.toolbox.check(choices);
      return { tools: new Map(), named: new Set() };
    }
    const selection = await this.toolbox.select(choices);
    const tools = [...selection.tools.values()];
    if (tools.some((tool) => builtInTools().includes(tool))) this.#warnIfExposed();
    if (tools.some(runsCode)) await this.sandbox;
    return selection;
  }

  /** Where the workspace is to be. Nothing is made. */
  get workspacePath(): string {
    return this.#workspace.path;
  }

  get workspace(): string {
    return this.recording ? this.recording.workspaceFor(this.workspacePath) : this.#workspace.open();
  }

  #warnIfExposed(): void {
    if (![process.cwd(), this.store?.folder].some((path) => path && isWithin(this.workspace, path))) return;
    const what =
      "The workspace holds the working folder or the saved run, so a model can read and change your config, keys and code.";
    this.reporter.warn({}, "CONFIG", `${what} Unless you mean that, give it a folder of its own.`);
  }
}
