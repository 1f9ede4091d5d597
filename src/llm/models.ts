import type { ConfigInput } from "../config/config.js";
import type { Block } from "../config/layer.js";
import { type ConfigScope, Precedence } from "../config/precedence.js";
import type { LlmSettings } from "../config/schema.js";
import { addConfigSecrets } from "../config/secrets.js";
import type { Run } from "../run/run.js";
import type { ContextWindow } from "./context-window.js";
import type { Endpoint } from "./endpoint.js";
import type { Provider } from "./provider.js";

/** A model, ready to be called. */
export interface Model {
  readonly llm: LlmSettings;
  readonly endpoint: Endpoint;
  readonly window: ContextWindow;
  readonly fallback?: Model;
  /** Set on an embedded model that was taken by default: the other default, whose saved answers are used too. */
  readonly otherDefault?: string;
  /** Set once its server has refused native tools. */
  refusesTools?: boolean;
  provider(): Promise<Provider>;
}

/** The service that finds the model for each role and action of a run. */
export interface Models {
  readonly precedence: Precedence;
  /** Raises any mistake in the config, without touching the network. */
  check(scope: ConfigScope): void;
  of(scope: ConfigScope): Promise<Model>;
  /** The model for one call that has a config of its own. */
  ofCall(scope: ConfigScope, config: ConfigInput): Promise<Model>;
  from(block: Block): Promise<Model>;
  /** Says that this role's model will be given tools, which affects the choice of a default model. */
  expectTools(scope: ConfigScope, config?: ConfigInput): void;
  /** The embedding model, if there is one. `own` replaces the global `embedding:`. */
  embeddingModel(own?: Block): Model | undefined;
}

/** A key by which a config brings its own `Models`. A copy such as `{ ...config, sandbox }` has it too. */
export const modelsKey = Symbol.for("troupe.models");

export type ModelsFactory = (run: Run, configs: readonly ConfigInput[]) => Models;

export function modelsFactoryOf(config: unknown): ModelsFactory | undefined {
  return (config as { [modelsKey]?: ModelsFactory } | undefined)?.[modelsKey];
}

/** Merges a run's configs over `base`, by default the config files, and tells the run of the keys in them. */
export function loadConfigs(run: Run, configs: readonly ConfigInput[], base?: ConfigInput): Precedence {
  const precedence = new Precedence(configs, (message) => run.reporter.warn({}, "CONFIG", message), base);
  addConfigSecrets(precedence.global, run.secrets);
  return precedence;
}
