import { z } from "zod";
import { type ApiType, apiTypes, canonicalType } from "../config/api-types.js";
import type { LlmSettings } from "../config/schema.js";
import { TroupeError } from "../util/errors.js";
import { check } from "../util/validate.js";
import type { ModelFacts, Provider } from "./provider.js";

const custom = new Map<string, Provider>();

interface BuiltInProvider {
  load(): Promise<Provider>;
  /** What it knows of a model without loading it. */
  describe?(llm: LlmSettings): Promise<ModelFacts>;
}

// Each client is loaded on first use, so importing Troupe costs none of them.
const builtIn: Record<ApiType["protocol"], BuiltInProvider> = {
  openai: { load: async () => (await import("./providers/http/index.js")).http },
  ollama: { load: async () => (await import("./providers/http/ollama.js")).ollama },
  embedded: {
    load: async () => (await import("./providers/embedded/index.js")).embedded,
    describe: async (llm) => (await import("./providers/embedded/describe.js")).describeEmbedded(llm),
  },
};

const providerSchema = z.object({
  complete: z.function(),
  prepare: z.function().optional(),
  embed: z.function().optional(),
});

/** Makes `api_type: name` use a provider of your own. */
export function registerProvider(name: string, provider: Provider): void {
  const type = canonicalType(check(z.string().trim().min(1), name, "registerProvider() name").toLowerCase());
  check(providerSchema, provider, `The provider "${name}"`);
  if (apiTypes.has(type))
    throw new TroupeError("INVALID_ARGUMENT", `"${name}" is a built-in api_type. Choose another name.`);
  custom.set(type, provider);
}

export function customTypes(): string[] {
  return [...custom.keys()];
}

export async function providerFor(type: string): Promise<Provider> {
  return custom.get(type) ?? builtIn[apiTypes.get(type)?.protocol ?? "openai"].load();
}

export async function knownFacts(llm: LlmSettings): Promise<ModelFacts | undefined> {
  return builtIn[apiTypes.get(llm.api_type)?.protocol ?? "openai"].describe?.(llm);
}
