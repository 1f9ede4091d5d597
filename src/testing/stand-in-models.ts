import { type ConfigInput, toLayer } from "../config/config.js";
import type { Block } from "../config/layer.js";
import type { ConfigOwner, ConfigScope, Precedence } from "../config/precedence.js";
import type { LlmSettings } from "../config/schema.js";
import { resolveSettings } from "../config/settings.js";
import { ModelCache } from "../llm/model-cache.js";
import { loadConfigs, type Model, type Models, modelsFactoryOf } from "../llm/models.js";
import type { Provider } from "../llm/provider.js";
import type { Run } from "../run/run.js";

/** Gives every call to one provider, whatever the configs say. It has no embeddings, so memory uses keywords. */
export class StandInModels implements Models {
  readonly precedence: Precedence;
  readonly #cache: ModelCache;

  constructor(run: Run, configs: readonly ConfigInput[], provider: Provider) {
    // A test with a scripted model must not depend on the config files of its machine.
    this.precedence = loadConfigs(run, configs, configs.some(modelsFactoryOf) ? {} : undefined);
    this.#cache = new ModelCache(run.secrets, { settings: standInSettings, provider: async () => provider });
  }

  check(scope: ConfigScope): void {
    this.#cache.build(this.#resolve(scope));
  }

  of(scope: ConfigScope): Promise<Model> {
    return this.#cache.ofOwner(scope, () => this.from(this.#resolve(scope)));
  }

  ofCall(scope: ConfigScope, config: ConfigInput): Promise<Model> {
    return this.from(this.precedence.forCall(this.#resolve(scope), nameAsModel(config)));
  }

  async from(block: Block): Promise<Model> {
    return this.#cache.build(block);
  }

  expectTools(): void {}

  embeddingModel(): undefined {}

  #resolve(scope: ConfigScope): Block {
    return this.precedence.forRole(withNamesAsModels(scope));
  }
}

/** A test has no `models:` to look a name up in, so the name is the model. */
function nameAsModel(config: ConfigInput): ConfigInput {
  return typeof config === "string" ? { llm: { model: config } } : config;
}

function withNamesAsModels({ role, action, outer, defaultTemperature }: ConfigScope): ConfigScope {
  const inline = ({ name, config }: ConfigOwner): ConfigOwner => ({
    name,
    config: config === undefined ? undefined : nameAsModel(config),
  });
  return {
    role: { ...inline(role), profile: role.profile },
    action: action && inline(action),
    outer: outer && withNamesAsModels(outer),
    defaultTemperature,
  };
}

function standInSettings(block: Block): LlmSettings {
  const usable = [...block].filter(
    ([key, setting]) =>
      ![setting, ...(setting.parts?.values() ?? [])].some(({ missing }) => missing) &&
      !["api_key", "base_url", "headers", "fallback"].includes(key),
  );
  const scripted = toLayer({ llm: { api_type: "scripted" } }, "the scripted model").llm;
  return {
    input_price: 0,
    output_price: 0,
    ...resolveSettings(new Map([...usable, ...scripted]), () => undefined, ["scripted"]),
  };
}
