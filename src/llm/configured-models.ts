import { capabilitiesOf } from "../config/api-types.js";
import { type ConfigInput, toLayer } from "../config/config.js";
import type { Block } from "../config/layer.js";
import { getText, hasProviderSettings } from "../config/merge.js";
import type { ConfigScope, Precedence } from "../config/precedence.js";
import { addModelSecrets } from "../config/secrets.js";
import { blockValues } from "../config/setting.js";
import { resolveSettings } from "../config/settings.js";
import { variables } from "../config/variables.js";
import type { Run } from "../run/run.js";
import { TroupeError } from "../util/errors.js";
import { DefaultModel, type Terminal, usesTools, whyCapableModel } from "./default-model.js";
import { atAnyOf, defaultUrls } from "./default-port.js";
import { type Discovery, discover } from "./discover.js";
import { ModelCache } from "./model-cache.js";
import { loadConfigs, type Model, type Models, modelsFactoryOf } from "./models.js";
import type { Provider } from "./provider.js";
import { publishedModel } from "./providers/embedded/catalog.js";
import { customTypes, providerFor } from "./registry.js";

/** The models of a run: those that one of its configs brings, or else those that they name. */
export function createModels(run: Run, configs: readonly ConfigInput[], terminal: Terminal): Models {
  return configs.map(modelsFactoryOf).findLast(Boolean)?.(run, configs) ?? new ConfiguredModels(run, configs, terminal);
}

/** The models that the configs name, or a default where they name none. */
class ConfiguredModels implements Models {
  readonly precedence: Precedence;
  readonly #run: Run;
  readonly #lookUp = variables();
  readonly #default: DefaultModel;
  readonly #cache: ModelCache;
  #discovery: Promise<Discovery> | undefined;

  constructor(run: Run, configs: readonly ConfigInput[], terminal: Terminal) {
    this.#run = run;
    this.#default = new DefaultModel(terminal);
    this.precedence = loadConfigs(run, configs);
    this.#cache = new ModelCache(run.secrets, {
      settings: (block) => resolveSettings(block, this.#lookUp, customTypes()),
      urls: defaultUrls,
      provider: (llm, urls) => providerFor(llm.api_type).then((own) => (urls ? atAnyOf(urls, own) : own)),
    });
  }

  check(scope: ConfigScope): void {
    const block = this.#resolve(scope, whyCapableModel(scope.role, scope.action));
    // First, so that the key is known even if the rest has a mistake.
    addModelSecrets(blockValues(block), this.#run.secrets);
    if (hasProviderSettings(block)) this.#build(block);
    // The model is chosen at the first call, and the idea is saved before that.
    else this.#run.secrets.add(this.#lookUp("OPENAI_API_KEY"));
  }

  of(scope: ConfigScope): Promise<Model> {
    return this.#cache.ofOwner(scope, () => this.from(this.#resolve(scope, whyCapableModel(scope.role, scope.action))));
  }

  ofCall(scope: ConfigScope, config: ConfigInput): Promise<Model> {
    assertNotScripted(config);
    return this.from(this.#resolve(scope, whyCapableModel(scope.role, scope.action), config));
  }

  expectTools(scope: ConfigScope, config?: ConfigInput): void {
    this.#resolve(scope, usesTools(scope.role), config);
  }

  embeddingModel(own = this.precedence.global.embedding): Model | undefined {
    if (!own) return undefined;
    const block = this.precedence.embedding(own);
    const refuse = (remedy: string): TroupeError =>
      new TroupeError("INVALID_CONFIG", `${own.values().next().value?.origin}: ${remedy}`);
    if (!block.has("model"))
      throw refuse('embedding names no model. Add one, such as "model: text-embedding-3-small".');
    const type = getText(block, "api_type") ?? "";
    if (capabilitiesOf(type).embeds === false)
      throw refuse(`the ${type} model gives no embeddings. Add the api_type of a server, such as ollama.`);
    return this.#cache.build(block);
  }

  async from(block: Block): Promise<Model> {
    if (hasProviderSettings(block)) return this.#build(block);
    this.#discovery ??= discover(this.#lookUp);
    const { llm, because, isLastResort } = await this.#discovery;
    const named = block.get("model");
    if (named && isLastResort && !isForEmbedded(String(named.value))) {
      const remedy = "Add api_type and api_key beside it.";
      throw new TroupeError(
        "INVALID_CONFIG",
        `${named.origin}: no provider is configured for ${named.value}, and ${because}. ${remedy}`,
      );
    }
    const choice = isLastResort && !named ? this.#default.choice : undefined;
    const defaults = toLayer({ llm: choice ? { ...llm, model: choice.name } : llm }, "the default").llm;
    const model = this.#build(new Map([...defaults, ...block]));
    const notice = `No provider is configured and ${because}, so this run uses ${model.llm.model} (${model.llm.api_type}).`;
    this.#run.reporter.notice({}, choice?.explanation ? `${notice} ${choice.explanation}` : notice);
    if (!choice) return model;
    // The first call that is really sent asks, so a resume that needs no model downloads none.
    const confirmed = (): Promise<Provider> => this.#default.confirmDownload().then(model.provider);
    return { ...model, otherDefault: choice.other, ...(choice.explanation && { provider: confirmed }) };
  }

  /** The merged config of a call. `need` says why the small default model would not do for it. */
  #resolve(scope: ConfigScope, need: string | undefined, config?: ConfigInput): Block {
    for (let at: ConfigScope | undefined = scope; at; at = at.outer)
      for (const owner of [at.role, at.action]) assertNotScripted(owner?.config);
    const own = this.precedence.forRole(scope);
    const block = config === undefined ? own : this.precedence.forCall(own, config);
    if (need && !this.#default.need && !hasProviderSettings(block) && !block.has("model")) {
      this.#default.need = need;
      this.#cache.forgetOwners();
    }
    return block;
  }

  #build(block: Block): Model {
    return this.#cache.build(block, (name) =>
      this.precedence.forNamedModel(name, undefined, block.get("fallback")?.origin),
    );
  }
}

function isForEmbedded(model: string): boolean {
  return publishedModel(model) !== undefined || /smol|\.gguf|^hf:|^[\d.]+[mb]$/i.test(model);
}

function assertNotScripted(config: ConfigInput | undefined): void {
  if (!modelsFactoryOf(config)) return;
  throw new TroupeError(
    "INVALID_CONFIG",
    "A scripted model takes a whole run, so a real one would be called here. Give its config to the outermost team or run().",
  );
}
