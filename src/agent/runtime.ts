import { mkdirSync } from "node:fs";
import { relative, resolve } from "node:path";
import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import { Desk } from "../human/desk.js";
import type { Human, HumanAnswer } from "../human/question.js";
import type { PromptPart } from "../llm/chat.js";
import { Models } from "../llm/models.js";
import type { ToolSpec } from "../llm/provider.js";
import { functionOf } from "../run/check.js";
import type { RunEvent } from "../run/events.js";
import { type Budget, budgetSchema } from "../run/ledger.js";
import type { EventLogger } from "../run/reporter.js";
import { Run } from "../run/run.js";
import type { Recording, Scope } from "../run/scope.js";
import type { Store } from "../run/store.js";
import { builtInTools, runsCode } from "../tools/built-in.js";
import type { ToolRegistry } from "../tools/registry.js";
import type { Sandbox } from "../tools/sandbox/sandbox.js";
import type { Tool } from "../tools/tool.js";
import { type Selection, Toolbox, type ToolChoice } from "../tools/toolbox.js";
import { isWithin } from "../tools/workspace.js";
import type { Actor } from "./context.js";
import { PromptLog } from "./prompt-log.js";
import { stateJsonOf } from "./role-state.js";

/** The run options that can be set ahead of a run: on a team, an environment or a worker. */
export interface RunSetup {
  /** Goes over the config files, and under the config of a role or action. */
  readonly config?: ConfigInput;
  readonly budget?: Budget;
  /** Answers for roles with `is_human`. By default, the console. */
  readonly human?: Human;
  /** The folder for the run's files. By default `workspace.path` of the config, or else `workspace`. */
  readonly workspace?: string;
  /** The tools that names and tags stand for. By default, those given to `registerTool`. */
  readonly registry?: ToolRegistry;
  /** A pino logger, to be given every event. */
  readonly logger?: EventLogger;
}

/** What the `run` of a team, role, graph, workflow or pattern takes. */
export interface RunOptions extends RunSetup {
  /**
   * The folder in which the run is saved, or false for memory only. By default `storage/team` for a team, `storage/`
   * and its name for a graph, and false for a role.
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
  hashOf(scope: Scope, request: readonly unknown[], parts: readonly PromptPart[], tools?: readonly ToolSpec[]): string;
  selectTools(choices: readonly ToolChoice[]): Promise<Selection>;
  /** Stand-ins for the tools that were on offer in a step. */
  toolsAt(path: string): Tool[];
  workspaceFor(folder: string): string;
}

/** A run, with the ports that its actions use. */
export class Runtime extends Run {
  declare recording: RecordedPorts | undefined;
  readonly desk = new Desk(this);
  readonly prompts = new PromptLog((text) => this.secrets.scrub(text));
  readonly toolbox = new Toolbox(this, () => this.models.precedence.global.mcpServers);
  #sandbox: Promise<Sandbox> | undefined;
  #configs: ConfigInput[] = [];
  #models: Models | undefined;
  #workspace: string | undefined;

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
    if (workspace) this.#workspace = resolve(workspace);
    if (registry) this.toolbox.registry = registry;
    if (logger) this.reporter.logger = logger;
  }

  /** Saves the run in another place from now on, or nowhere. */
  moveTo(store: Store | undefined): void {
    if (store?.location === this.store?.location) return;
    this.store = store;
    // It was a path from the old folder.
    this.savedWorkspace = undefined;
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
    this.#models ??= new Models(this, this.#configs);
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
    this.keep(this.#sandbox);
    this.atStop(() => {
      this.#sandbox = undefined;
    });
    return this.#sandbox;
  }

  /** With servers started and the sandbox open, so that what they lack is known before a model is paid. */
  async selectTools(choices: readonly ToolChoice[]): Promise<Selection> {
    if (this.recording) return this.recording.selectTools(choices);
    if (!this.isDriving) {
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
    this.#workspace ??= resolve(this.models.precedence.global.workspace ?? "workspace");
    return this.#workspace;
  }

  get workspace(): string {
    const path = this.workspacePath;
    if (this.recording) return this.recording.workspaceFor(path);
    const isNew = mkdirSync(path, { recursive: true }) !== undefined;
    if (this.store && this.isDriving) this.#noteWorkspace(this.store.folder ?? ".", path, isNew);
    return path;
  }

  /** A saved file does not get to choose the folder that is written to, so a change is only pointed out. */
  #noteWorkspace(storage: string, workspace: string, isNew: boolean): void {
    const value = relative(storage, workspace);
    if (this.savedWorkspace === value && isNew) {
      const what = `The workspace of this run, ${workspace}, was not there any more, so the files that it had made are missing.`;
      this.reporter.warn({}, "RECOVERY", `${what} Put them back; on workers, give all of them one shared workspace.`);
    }
    if (this.savedWorkspace === value) return;
    if (this.savedWorkspace !== undefined) {
      const what = `This run has so far kept its files in ${resolve(storage, this.savedWorkspace)}, and its workspace is now ${workspace}.`;
      this.reporter.warn({}, "RECOVERY", `${what} Unless you moved them, resume it with the workspace that it had.`);
    }
    void this.journal.append({ kind: "workspace", value });
  }

  #warnIfExposed(): void {
    if (![process.cwd(), this.store?.folder].some((path) => path && isWithin(this.workspace, path))) return;
    const what =
      "The workspace holds the working folder or the saved run, so a model can read and change your config, keys and code.";
    this.reporter.warn({}, "CONFIG", `${what} Unless you mean that, give it a folder of its own.`);
  }
}
