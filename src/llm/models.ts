import { type ConfigInput, layerOf } from "../config/config.js";
import type { Block } from "../config/layer.js";
import { addSecretsOf } from "../config/mcp-secrets.js";
import { namesProvider, textOf } from "../config/merge.js";
import { type ConfigOwner, type ConfigScope, Precedence } from "../config/precedence.js";
import type { LlmSettings } from "../config/schema.js";
import { settingsOf } from "../config/settings.js";
import { variables } from "../config/variables.js";
import type { Run } from "../run/run.js";
import { TroupeError } from "../util/errors.js";
import { ContextWindow } from "./context-window.js";
import { DefaultModel, needOf, type Terminal, usesTools } from "./default-model.js";
import { type Discovery, discover } from "./discover.js";
import { Endpoint } from "./endpoint.js";
import type { Provider } from "./provider.js";
import { publishedModel } from "./providers/embedded/catalog.js";
import { customTypes, providerFor, standInOf } from "./registry.js";

/** A model, ready to be called. */
export interface Model {
  readonly llm: LlmSettings;
  readonly endpoint: Endpoint;
  readonly window: ContextWindow;
  readonly fallback?: Model;
  /** The most tokens that it writes, where that is known without `max_token`. */
  readonly maxOutput?: number;
  /** Set on an embedded model that was taken by default: the other default, whose saved answers stand too. */
  readonly otherDefault?: string;
  /** Set once its server has refused native tools. */
  refusesTools?: boolean;
  provider(): Promise<Provider>;
}

export interface ModelsOptions {
  /** Without one, no download is asked about. */
  readonly terminal?: Terminal;
  /** Takes every call, whatever the configs say. */
  readonly standIn?: Provider;
}

/** Finds the model for each role and action of a run. */
export class Models {
  readonly precedence: Precedence;
  readonly #run: Run;
  readonly #standIn: Provider | undefined;
  readonly #lookUp = variables();
  readonly #default: DefaultModel;
  #byOwner = new WeakMap<object, WeakMap<object, Promise<Model>>>();
  readonly #settings = new WeakMap<Block, LlmSettings>();
  readonly #bySettings = new Map<string, Model>();
  #discovery: Promise<Discovery> | undefined;

  constructor(run: Run, configs: readonly ConfigInput[], { terminal, standIn }: ModelsOptions) {
    this.#run = run;
    this.#default = new DefaultModel(terminal);
    const scripted = configs.map((config) => standInOf(config)).findLast(Boolean);
    this.#standIn = standIn ?? scripted;
    const warn = (message: string): void => run.reporter.warn({}, "CONFIG", message);
    this.precedence = new Precedence(configs, warn, scripted && {});
    const { llm, models, embedding = llm } = this.precedence.global;
    for (const block of [llm, embedding, ...models.values()]) run.secrets.add(textOf(block, "api_key"));
    for (const { settings } of this.precedence.global.mcpServers.values()) addSecretsOf(settings, run.secrets);
  }

  /** Raises any mistake in the config, without touching the network. */
  check(scope: ConfigScope): void {
    const block = this.#blockOf(scope);
    this.#noteNeed(block, needOf(scope.role, scope.action));
    if (this.#standIn || namesProvider(block)) this.#build(block);
    // The model is chosen at the first call, and the idea is saved before that.
    else this.#run.secrets.add(this.#lookUp("OPENAI_API_KEY"));
  }

  of(scope: ConfigScope): Promise<Model> {
    const { role, action } = scope;
    const known = this.#byOwner.get(role)?.get(action ?? role);
    if (known) return known;
    const block = this.#blockOf(scope);
    this.#noteNeed(block, needOf(scope.role, scope.action));
    const model = this.from(block);
    const ofRole = this.#byOwner.get(role) ?? new WeakMap<object, Promise<Model>>();
    this.#byOwner.set(role, ofRole.set(action ?? role, model));
    return model;
  }

  /** The model for one call that has a config of its own. */
  ofCall(scope: ConfigScope, config: ConfigInput): Promise<Model> {
    if (!this.#standIn && standInOf(config)) throw scriptedPart();
    const usable = this.#standIn && typeof config === "string" ? { llm: { model: config } } : config;
    const block = this.precedence.ofCall(this.#blockOf(scope), usable);
    this.#noteNeed(block, needOf(scope.role, scope.action));
    return this.from(block);
  }

  /** Says that this role's model will be given tools, which bears on the default model. */
  expectTools(scope: ConfigScope, config?: ConfigInput): void {
    if (this.#standIn) return;
    const block = this.#blockOf(scope);
    this.#noteNeed(config === undefined ? block : this.precedence.ofCall(block, config), usesTools(scope.role));
  }

  #noteNeed(block: Block, need: string | undefined): void {
    if (!need || this.#default.need || this.#standIn || namesProvider(block) || block.has("model")) return;
    this.#default.need = need;
    this.#byOwner = new WeakMap();
  }

  /** The model that `embedding:` names, if there is one. A scripted model leaves memory to its keywords. */
  get embedding(): Model | undefined {
    return this.embeddingOf();
  }

  /** `own` takes the place of the global `embedding:`. */
  embeddingOf(own = this.precedence.global.embedding): Model | undefined {
    if (!own || this.#standIn) return undefined;
    const block = this.precedence.embedding(own);
    const refuse = (remedy: string): TroupeError =>
      new TroupeError("INVALID_CONFIG", `${own.values().next().value?.origin}: ${remedy}`);
    if (!block.has("model"))
      throw refuse('embedding names no model. Add one, such as "model: text-embedding-3-small".');
    if (textOf(block, "api_type") === "embedded")
      throw refuse("the embedded model gives no embeddings. Add the api_type of a server, such as ollama.");
    return this.#build(block, true);
  }

  async from(block: Block): Promise<Model> {
    if (this.#standIn || namesProvider(block)) return this.#build(block);
    this.#discovery ??= discover(this.#lookUp);
    const { llm, because } = await this.#discovery;
    const named = block.get("model");
    if (named && llm.api_type === "embedded" && !isForEmbedded(String(named.value))) {
      const remedy = "Add api_type and api_key beside it.";
      throw new TroupeError(
        "INVALID_CONFIG",
        `${named.origin}: no provider is configured for ${named.value}, and ${because}. ${remedy}`,
      );
    }
    const choice = llm.api_type === "embedded" && !named ? this.#default.choice : undefined;
    const below = layerOf({ llm: choice ? { ...llm, model: choice.name } : llm }, "the default").llm;
    const model = this.#build(new Map([...below, ...block]));
    const taken = `No provider is configured and ${because}, so this run uses ${model.llm.model} (${model.llm.api_type}).`;
    this.#run.reporter.notice({}, choice?.remark ? `${taken} ${choice.remark}` : taken);
    if (!choice) return model;
    // Asked for by the first call that is really sent, so a resume that needs no model downloads none.
    const confirmed = (): Promise<Provider> => this.#default.confirmDownload().then(model.provider);
    return { ...model, otherDefault: choice.other, ...(choice.remark && { provider: confirmed }) };
  }

  #blockOf(scope: ConfigScope): Block {
    if (this.#standIn) return this.precedence.of(withNamesAsModels(scope));
    for (let at: ConfigScope | undefined = scope; at; at = at.outer)
      if (standInOf(at.role.config) || standInOf(at.action?.config)) throw scriptedPart();
    return this.precedence.of(scope);
  }

  #build(block: Block, isFallback = false): Model {
    const llm =
      this.#settings.get(block) ??
      (this.#standIn ? standInSettings(block) : settingsOf(block, this.#lookUp, customTypes()));
    this.#settings.set(block, llm);
    const key = JSON.stringify([llm, isFallback]);
    const known = this.#bySettings.get(key);
    if (known) return known;

    const { secrets } = this.#run;
    secrets.add(llm.api_key);
    for (const url of [llm.base_url, llm.proxy]) secrets.addFrom(url);
    let provider = this.#standIn && Promise.resolve(this.#standIn);
    const model: Model = {
      llm,
      endpoint: Endpoint.of(llm),
      window: new ContextWindow(llm, secrets),
      fallback:
        llm.fallback && !isFallback
          ? this.#build(this.precedence.named(llm.fallback, undefined, block.get("fallback")?.origin), true)
          : undefined,
      provider: () => (provider ??= providerFor(llm.api_type)),
    };
    this.#bySettings.set(key, model);
    return model;
  }
}

/** A test has no `models:` to look a name up in, so the name is the model. */
function withNamesAsModels({ role, action, outer, defaultTemperature }: ConfigScope): ConfigScope {
  const inline = ({ name, config }: ConfigOwner): ConfigOwner => ({
    name,
    config: typeof config === "string" ? { llm: { model: config } } : config,
  });
  return {
    role: { ...inline(role), profile: role.profile },
    action: action && inline(action),
    outer: outer && withNamesAsModels(outer),
    defaultTemperature,
  };
}

function isForEmbedded(model: string): boolean {
  return publishedModel(model) !== undefined || /smol|\.gguf|^hf:|^[\d.]+[mb]$/i.test(model);
}

function scriptedPart(): TroupeError {
  return new TroupeError(
    "INVALID_CONFIG",
    "A scripted model takes a whole run, so a real one would be called here. Give its config to the outermost team or run().",
  );
}

function standInSettings(block: Block): LlmSettings {
  const usable = [...block].filter(
    ([key, { missing }]) => !missing && !["api_key", "base_url", "fallback"].includes(key),
  );
  const scripted = layerOf({ llm: { api_type: "scripted" } }, "the scripted model").llm;
  return {
    input_price: 0,
    output_price: 0,
    ...settingsOf(new Map([...usable, ...scripted]), () => undefined, ["scripted"]),
  };
}
