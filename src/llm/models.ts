import { type ConfigInput, layerOf } from "../config/config.js";
import type { Block } from "../config/layer.js";
import { addSecretsOf } from "../config/mcp-secrets.js";
import { namesProvider, textOf } from "../config/merge.js";
import { type ConfigOwner, type ConfiguredRole, Precedence } from "../config/precedence.js";
import type { LlmSettings } from "../config/schema.js";
import { settingsOf } from "../config/settings.js";
import { variables } from "../config/variables.js";
import { TroupeError } from "../run/errors.js";
import type { Run } from "../run/run.js";
import { type Discovery, discover } from "./discover.js";
import { Endpoint } from "./endpoint.js";
import type { Provider } from "./provider.js";
import { customTypes, providerFor, standIns } from "./registry.js";
import { ContextWindow } from "./window.js";

/** A model, ready to be called. */
export interface Model {
  readonly llm: LlmSettings;
  readonly endpoint: Endpoint;
  readonly window: ContextWindow;
  readonly fallback?: Model;
  /** The most tokens that it writes, where that is known without `max_token`. */
  readonly maxOutput?: number;
  /** Set once its server has refused native tools. */
  refusesTools?: boolean;
  provider(): Promise<Provider>;
}

const neverCalled: Provider = {
  complete: () => Promise.reject(new TroupeError("UNEXPECTED_CALL", "A replay calls no model.")),
};

/** Finds the model for each role and action of a run. */
export class Models {
  readonly precedence: Precedence;
  readonly #run: Run;
  readonly #standIn: Provider | undefined;
  readonly #lookUp = variables();
  readonly #byOwner = new WeakMap<object, WeakMap<object, Promise<Model>>>();
  readonly #settings = new WeakMap<Block, LlmSettings>();
  readonly #bySettings = new Map<string, Model>();
  #discovery: Promise<Discovery> | undefined;

  constructor(run: Run, configs: readonly ConfigInput[]) {
    this.#run = run;
    const scripted = configs.map((config) => standIns.get(config as object)).findLast(Boolean);
    this.#standIn = run.recording ? neverCalled : scripted;
    const warn = (message: string): void => run.reporter.warn({}, "CONFIG", message);
    // A replay may have no `models:` to look a name up in.
    const usable = run.recording ? configs.filter((config) => typeof config !== "string") : configs;
    this.precedence = new Precedence(usable, warn, scripted && {});
    const { llm, models, embedding = llm } = this.precedence.global;
    for (const block of [llm, embedding, ...models.values()]) run.secrets.add(textOf(block, "api_key"));
    for (const { settings } of this.precedence.global.mcpServers.values()) addSecretsOf(settings, run.secrets);
  }

  /** Raises any mistake in the config, without touching the network. */
  check(role: ConfiguredRole, action?: ConfigOwner): void {
    const block = this.#blockOf(role, action);
    if (this.#standIn || namesProvider(block)) this.#build(block);
    // The model is chosen at the first call, and the idea is saved before that.
    else this.#run.secrets.add(this.#lookUp("OPENAI_API_KEY"));
  }

  of(role: ConfiguredRole, action?: ConfigOwner): Promise<Model> {
    const ofRole = this.#byOwner.get(role) ?? new WeakMap<object, Promise<Model>>();
    const model = ofRole.get(action ?? role) ?? this.from(this.#blockOf(role, action));
    this.#byOwner.set(role, ofRole.set(action ?? role, model));
    return model;
  }

  /** The model for one call that has a config of its own. */
  ofCall(role: ConfiguredRole, action: ConfigOwner | undefined, config: ConfigInput): Promise<Model> {
    if (!this.#standIn && standIns.has(config as object)) throw scriptedPart();
    const usable = this.#standIn && typeof config === "string" ? { llm: { model: config } } : config;
    return this.from(this.precedence.ofCall(this.#blockOf(role, action), usable));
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
    if (named && llm.api_type === "embedded" && !/smol|\.gguf|^hf:|^[\d.]+[mb]$/i.test(String(named.value))) {
      const remedy = "Add api_type and api_key beside it.";
      throw new TroupeError(
        "INVALID_CONFIG",
        `${named.origin}: no provider is configured for ${named.value}, and ${because}. ${remedy}`,
      );
    }
    const model = this.#build(new Map([...layerOf({ llm }, "the default").llm, ...block]));
    const taken = `${model.llm.model} (${model.llm.api_type})`;
    this.#run.reporter.notice({}, `No provider is configured and ${because}, so this run uses ${taken}.`);
    return model;
  }

  #blockOf(role: ConfiguredRole, action?: ConfigOwner): Block {
    for (let host: ConfiguredRole["host"] = [role, action]; host && !this.#standIn; host = host[0].host) {
      if (host.some((owner) => standIns.has(owner?.config as object))) throw scriptedPart();
    }
    if (!this.#standIn) return this.precedence.of(role, action);
    // A test has no `models:` to look a name up in, so the name is the model.
    const inline = ({ name, config }: ConfigOwner): ConfigOwner => ({
      name,
      config: typeof config === "string" ? { llm: { model: config } } : config,
    });
    const inlined = (...[actor, doing]: NonNullable<ConfiguredRole["host"]>): [ConfiguredRole, ConfigOwner?] => [
      {
        ...inline(actor),
        profile: actor.profile,
        temperature: actor.temperature,
        host: actor.host && inlined(...actor.host),
      },
      doing && inline(doing),
    ];
    return this.precedence.of(...inlined(role, action));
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
      window: new ContextWindow(llm),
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
