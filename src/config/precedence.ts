import { TroupeError } from "../util/errors.js";
import { didYouMean, listOf } from "../util/validate.js";
import { Config, type ConfigInput, emptyLayer, toLayer } from "./config.js";
import type { Block, Layer, Setting } from "./layer.js";
import { mergeBlocks, mergeEntry, mergeLayers } from "./merge.js";
import { RoleEntries } from "./role-entries.js";
import { withSampleSeed } from "./sampling.js";

export interface ConfigOwner {
  readonly name: string;
  readonly config?: ConfigInput;
}

export interface ConfiguredRole extends ConfigOwner {
  readonly profile: string;
}

/** Whose config a call has. */
export interface ConfigScope {
  readonly role: ConfiguredRole;
  readonly action?: ConfigOwner;
  /** For a role or node that works inside an action: the scope of that action, whose config it starts from. */
  readonly outer?: ConfigScope;
  /** Used only if no config sets one. */
  readonly defaultTemperature?: number;
}

/** A run's global config, and the rules for merging a role's and an action's config over it. */
export class Precedence {
  readonly global: Layer;
  readonly roleEntries: RoleEntries;
  readonly #warn: (message: string) => void;

  /**
   * `configs` are the team's and the run's, lowest precedence first. They override `base`, by default the config files.
   */
  constructor(configs: readonly ConfigInput[], warn: (message: string) => void, base: ConfigInput = Config.default()) {
    this.#warn = warn;
    this.global = emptyLayer;
    for (const config of [base, ...configs]) {
      this.global =
        typeof config === "string"
          ? mergeLayers(this.global, { ...emptyLayer, llm: this.forNamedModel(config) })
          : mergeLayers(this.global, toLayer(config, "the config in code"));
    }
    for (const warning of this.global.warnings) warn(warning);
    this.roleEntries = new RoleEntries(this.global.roles, warn);
  }

  /** Action over role over global. A role's config in code goes over its entry under `roles:`. */
  forRole({ role, action, outer, defaultTemperature }: ConfigScope): Block {
    let block = outer ? this.forRole(outer) : this.global.llm;
    for (const { llm } of this.roleEntries.matching(role))
      block = typeof llm === "string" ? this.forNamedModel(llm, block) : mergeEntry(block, llm);
    for (const owner of [role, action]) if (owner) block = this.#applyConfig(block, owner);
    if (defaultTemperature === undefined || block.has("temperature")) return block;
    return new Map(block).set("temperature", { value: defaultTemperature, origin: `the default of ${role.name}` });
  }

  /** The config of one call, over the block of its action. */
  forCall(block: Block, config: ConfigInput): Block {
    return withSampleSeed(this.#applyConfig(block, { name: "ctx.ask()", config }), config);
  }

  #applyConfig(block: Block, { name, config }: ConfigOwner): Block {
    if (config === undefined) return block;
    if (typeof config === "string") return this.forNamedModel(config, block);
    const layer = toLayer(config, `the config of ${name}`);
    for (const warning of layer.warnings) this.#warn(warning);
    return mergeBlocks(block, layer.llm);
  }

  /** An `embedding` block with no key or URL of its own uses the global model's server. */
  embedding(embedding: Block): Block {
    const { llm } = this.global;
    if (embedding.has("api_key") || embedding.has("base_url")) return embedding;
    const server = [...llm].filter(([key]) =>
      ["api_type", "base_url", "api_key", "api_version", "headers", "proxy"].includes(key),
    );
    return mergeBlocks(new Map(server), embedding);
  }

  /** An entry under `models:`. Its model defaults to its name, and its endpoint to the global one. */
  forNamedModel(name: string, below: Block = this.global.llm, origin?: string): Block {
    const { models } = this.global;
    const key = models.has(name)
      ? name
      : [...models.keys()].find((other) => other.toLowerCase() === name.toLowerCase());
    const entry = key === undefined ? undefined : models.get(key);
    if (!entry) {
      const hint = didYouMean(name, models.keys()) || ` To name a model directly, write { llm: { model: "${name}" } }.`;
      throw new TroupeError(
        "INVALID_CONFIG",
        `${origin ? `${origin}: ` : ""}There is no entry "${name}" under models: (it has ${listOf(models.keys())}).${hint}`,
      );
    }
    const model: Setting = { value: key, origin: entry.values().next().value?.origin ?? `models.${key}` };
    return mergeEntry(below, new Map([["model", model], ...entry]), this.global.llm);
  }
}
