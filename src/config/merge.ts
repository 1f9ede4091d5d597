import { TroupeError } from "../run/errors.js";
import { apiTypes, normalUrl, vendorAt } from "./api-types.js";
import type { Block, Layer } from "./layer.js";
import type { LlmKey } from "./schema.js";

const ofTheModel: LlmKey[] = ["pricing_plan", "input_price", "output_price", "cached_input_price", "context_length"];
const ofTheEndpoint: LlmKey[] = [
  "api_key",
  "base_url",
  "api_version",
  "model",
  "max_concurrency",
  "requests_per_minute",
  ...ofTheModel,
];

export function textOf(block: Block, key: LlmKey): string | undefined {
  return block.get(key)?.value as string | undefined;
}

function urlOf(block: Block, type: string): string | undefined {
  const given = textOf(block, "base_url");
  return given === undefined ? apiTypes.get(type)?.url : (normalUrl(given, type) ?? given);
}

/** `upper` over `lower`, key by key. A layer that points somewhere else inherits nothing that belongs to the old place. */
export function overlay(lower: Block, upper: Block): Block {
  if (lower.size === 0 || upper.size === 0) return upper.size === 0 ? lower : upper;
  const merged = new Map(lower);
  const drop = (keys: LlmKey[]): void => {
    for (const key of keys) merged.delete(key);
  };
  const typeBelow = textOf(lower, "api_type") ?? "openai";
  const type = textOf(upper, "api_type") ?? typeBelow;
  const changesUrl = textOf(upper, "base_url") !== undefined && urlOf(upper, type) !== urlOf(lower, typeBelow);

  if (type !== typeBelow || changesUrl) drop(ofTheEndpoint);
  else refuseStrayKey(lower, upper, typeBelow);
  // The embedded model has no address, so a layer that gives one means a server.
  if (changesUrl && typeBelow === "embedded") drop(["api_type"]);
  if ((textOf(upper, "model") ?? textOf(lower, "model")) !== textOf(lower, "model") && lower.has("model"))
    drop(ofTheModel);

  for (const [key, setting] of upper) {
    const below = merged.get(key);
    if (setting.placeholder === undefined || !below || below.placeholder !== undefined) merged.set(key, setting);
  }
  return merged;
}

// In MetaGPT a block with only a key and a model means OpenAI. Merged key by key, it would send that key elsewhere.
function refuseStrayKey(lower: Block, upper: Block, typeBelow: string): void {
  const key = upper.get("api_key");
  if (key?.value === undefined || upper.has("api_type") || upper.has("base_url")) return;
  const vendor = vendorAt(urlOf(lower, typeBelow))?.[0] ?? (typeBelow === "ollama" ? typeBelow : "openai");
  if (vendor === "openai" || !/^(gpt-\d|o\d|chatgpt)/i.test(textOf(upper, "model") ?? "")) return;
  const below = (lower.get("base_url") ?? lower.get("api_type"))?.origin;
  throw new TroupeError(
    "INVALID_CONFIG",
    `${key.origin} gives a key for an OpenAI model but no api_type, and ${below} would send it to ${vendor}. ` +
      `Add "api_type: openai" beside the key, or "api_type: ${typeBelow}" if that is meant.`,
  );
}

export function stack(lower: Layer, upper: Layer): Layer {
  const models = new Map(lower.models);
  for (const [name, block] of upper.models) models.set(name, overlay(models.get(name) ?? new Map(), block));
  return {
    llm: overlay(lower.llm, upper.llm),
    models,
    roles: [...lower.roles.filter((entry) => !upper.roles.includes(entry)), ...upper.roles],
    workspace: upper.workspace ?? lower.workspace,
    warnings: [...new Set([...lower.warnings, ...upper.warnings])],
  };
}
