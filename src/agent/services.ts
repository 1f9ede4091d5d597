import type { ConfigInput } from "../config/config.js";
import { canAskOnTerminal, confirmOnTerminal } from "../human/consent.js";
import { PendingQuestions } from "../human/pending-questions.js";
import { createModels } from "../llm/configured-models.js";
import type { Models } from "../llm/models.js";
import { Run } from "../run/run.js";
import type { Step } from "../run/step.js";
import { RunSandbox, type SandboxService } from "../tools/run-sandbox.js";
import { RunTools, type ToolService } from "../tools/run-tools.js";
import { RunWorkspace, type WorkspaceService } from "../tools/run-workspace.js";
import { PromptLog } from "./answers/prompt-log.js";
import { UserValues } from "./middleware/user-values.js";
import { createRenderCache } from "./prompt/render.js";
import { RequestHasher } from "./prompt/request-hasher.js";
import { type AgentRequest, requestKey } from "./request-key.js";

export type AgentRun = Run<Services>;
export type AgentStep = Step<Services>;

export function createRun(name = "team"): AgentRun {
  return new Run(name, (run) => new Services(run));
}

/** All that a run's steps use to reach the world. Those that are not read-only may be replaced before it starts. */
export class Services {
  readonly questions: PendingQuestions;
  readonly prompts: PromptLog;
  readonly user: UserValues;
  readonly renderCache = createRenderCache();
  readonly hasher: RequestHasher;
  workspace: WorkspaceService;
  sandbox: SandboxService;
  tools: ToolService;
  requestKey = (parent: Step, request: AgentRequest): string => requestKey(parent, request, this.hasher);
  createModels: (configs: readonly ConfigInput[]) => Models;
  readonly #state = new Map<() => unknown, unknown>();
  #configs: ConfigInput[] = [];
  #models: Models | undefined;

  constructor(run: Run) {
    const config = (): Models["precedence"]["global"] => this.models.precedence.global;
    this.questions = new PendingQuestions(run);
    this.prompts = new PromptLog(run.secrets.scrub);
    this.user = new UserValues(run, () => this.loadConfig());
    this.hasher = new RequestHasher(run.secrets);
    this.workspace = new RunWorkspace(run, () => config().workspace);
    this.sandbox = new RunSandbox(run, this, () => config().sandbox);
    this.tools = new RunTools(run, this, () => config().mcpServers);
    const saysYes = (question: string): Promise<boolean> => confirmOnTerminal(run, "Model", question);
    const terminal = { canAsk: () => canAskOnTerminal(run), saysYes };
    // Not assigned straight to the property, for the reason given in the constructor of `Run`.
    const create = (configs: readonly ConfigInput[]): Models => createModels(run, configs, terminal);
    this.createModels = create;
  }

  get models(): Models {
    return this.#models ?? this.loadConfig();
  }

  /** A module's own state for this run. `create` is its key, and is called on first use. */
  state<T>(create: () => T): T {
    if (!this.#state.has(create)) this.#state.set(create, create());
    return this.#state.get(create) as T;
  }

  /** The first config given stays at the bottom, and each later one replaces the last on top. */
  addConfig(config: ConfigInput): void {
    this.#configs = [...this.#configs.slice(0, 1), config];
    this.forgetConfig();
  }

  /** Reads the config files, unless it has. The run then knows their keys, and keeps them out of what it saves. */
  loadConfig(): Models {
    this.#models ??= this.createModels(this.#configs);
    return this.#models;
  }

  /** Has the config read again, as the user may have fixed it since the run stopped. */
  forgetConfig(): void {
    this.#models = undefined;
  }
}
