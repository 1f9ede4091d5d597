import type { Block } from "../config/layer.js";
import type { ConfigScope } from "../config/precedence.js";
import type { LlmSettings } from "../config/schema.js";
import { addModelSecrets } from "../config/secrets.js";
import type { Secrets } from "../util/secrets.js";
import { ContextWindow } from "./context-window.js";
import { Endpoint } from "./endpoint.js";
import type { Model } from "./models.js";
import type { Provider } from "./provider.js";

interface ModelSource {
  settings(block: Block): LlmSettings;
  /** The addresses to try in place of `base_url`, which `provider` is then given. */
  urls?(block: Block): string[] | undefined;
  provider(llm: LlmSettings, urls?: string[]): Promise<Provider>;
}

/** Keeps one `Model` for each set of settings, so that all its callers share what is learnt about it. */
export class ModelCache {
  readonly #secrets: Secrets;
  readonly #source: ModelSource;
  readonly #settings = new WeakMap<Block, LlmSettings>();
  readonly #bySettings = new Map<string, Model>();
  #byOwner = new WeakMap<object, WeakMap<object, Promise<Model>>>();

  constructor(secrets: Secrets, source: ModelSource) {
    this.#secrets = secrets;
    this.#source = source;
  }

  /** Without `findFallback`, the model has no fallback. */
  build(block: Block, findFallback?: (name: string) => Block): Model {
    const llm = this.#settings.get(block) ?? this.#source.settings(block);
    this.#settings.set(block, llm);
    const urls = this.#source.urls?.(block);
    const key = JSON.stringify([llm, Boolean(findFallback), urls]);
    const known = this.#bySettings.get(key);
    if (known) return known;

    addModelSecrets(llm, this.#secrets);
    for (const url of [llm.base_url, llm.proxy]) this.#secrets.addFrom(url);
    let provider: Promise<Provider> | undefined;
    const model: Model = {
      llm,
      endpoint: Endpoint.of(llm),
      window: new ContextWindow(llm, this.#secrets),
      fallback: llm.fallback && findFallback ? this.build(findFallback(llm.fallback)) : undefined,
      provider: () => (provider ??= this.#source.provider(llm, urls)),
    };
    this.#bySettings.set(key, model);
    return model;
  }

  /** Calls `find` once for each role and action. */
  ofOwner({ role, action }: ConfigScope, find: () => Promise<Model>): Promise<Model> {
    const known = this.#byOwner.get(role)?.get(action ?? role);
    if (known) return known;
    const model = find();
    const ofRole = this.#byOwner.get(role) ?? new WeakMap<object, Promise<Model>>();
    this.#byOwner.set(role, ofRole.set(action ?? role, model));
    return model;
  }

  forgetOwners(): void {
    this.#byOwner = new WeakMap();
  }
}
