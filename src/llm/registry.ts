import { z } from "zod";
import { apiTypes, canonicalType } from "../config/api-types.js";
import { TroupeError } from "../util/errors.js";
import { check } from "../util/validate.js";
import type { Provider } from "./provider.js";

const custom = new Map<string, Provider>();

// Each client is loaded on first use, so importing Troupe costs none of them.
const builtIn = {
  openai: async () => (await import("./providers/http/openai.js")).openai,
  ollama: async () => (await import("./providers/http/ollama.js")).ollama,
  embedded: async () => (await import("./providers/embedded/index.js")).embedded,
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
  return custom.get(type) ?? builtIn[apiTypes.get(type)?.protocol ?? "openai"]();
}

/** A key of a config, which a copy such as `{ ...config, sandbox }` has too. Without it, a test would call a real model. */
export const standInKey = Symbol.for("troupe.standIn");

/** The provider that takes every call of a run with this config, whatever any file, role or action says. */
export function standInOf(config: unknown): Provider | undefined {
  return (config as { [standInKey]?: Provider } | undefined)?.[standInKey];
}
