import { TroupeError } from "../run/errors.js";
import { apiTypes, isLocal, normalUrl, vendorAt } from "./api-types.js";
import type { Block, Layer, Setting } from "./layer.js";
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
    // A key beside an unfilled address was not meant for the address below.
    const blocks = key === "base_url" && textOf(upper, "api_key") !== undefined;
    if (blocks || setting.placeholder === undefined || !below || below.placeholder !== undefined)
      merged.set(key, setting);
  }
  return merged;
}

// In MetaGPT a block with a key and no address means OpenAI. Merged key by key, it would send that key elsewhere.
function refuseStrayKey(lower: Block, upper: Block, typeBelow: string): void {
  const key = upper.get("api_key");
  if (key?.value === undefined || key.value === textOf(lower, "api_key") || upper.has("base_url")) return;
  const url = URL.parse(urlOf(lower, typeBelow) ?? "");
  const vendor = vendorAt(url?.href)?.[0];
  const isForOpenAi = !upper.has("api_type") && /^(gpt-\d|o\d|chatgpt)/i.test(textOf(upper, "model") ?? "");
  const isOtherVendor = typeBelow === "ollama" || (vendor !== undefined && vendor !== "openai");
  const isThirdParty =
    url && !isLocal(url) && vendor !== typeBelow && apiTypes.get(typeBelow)?.keyVariable && typeBelow !== "azure";
  if (!(isForOpenAi && isOtherVendor) && !(upper.has("api_type") && lower.has("api_key") && isThirdParty)) return;
  const below = (lower.get("base_url") ?? lower.get("api_type"))?.origin;
  throw new TroupeError(
    "INVALID_CONFIG",
    `${key.origin} gives a key but no base_url, and ${below} would send it to ${url?.host}. ` +
      "Say where it belongs: add api_type and base_url beside the key.",
  );
}

/** An entry, tied to the endpoint of the `llm` block that it was written for, unless it names one itself. */
export function pinned(entry: Block, llm: Block): Block {
  if (!namesProvider(llm) && !entry.has("api_key")) return entry;
  const origin = [...llm.values(), ...entry.values()][0]?.origin as string;
  const resolved = overlay(llm, entry);
  const type = textOf(resolved, "api_type") ?? "openai";
  const url = urlOf(resolved, type);
  const place = new Map<LlmKey, Setting>([["api_type", { value: type, origin }]]);
  if (url !== undefined && type !== "ollama") place.set("base_url", { value: url, origin });
  return new Map([
    ...place,
    ...[...resolved].filter(([key]) => key === "api_type" || ofTheEndpoint.includes(key)),
    ...entry,
  ]);
}

export function namesProvider(block: Block): boolean {
  return block.has("api_type") || block.has("base_url") || block.has("api_key");
}

export function stack(lower: Layer, upper: Layer): Layer {
  const llm = overlay(lower.llm, upper.llm);
  const moved = ["api_type", "base_url"].some((key) => textOf(llm, key as LlmKey) !== textOf(lower.llm, key as LlmKey));
  // An entry with a key of its own stays with the host that it was written for.
  const kept = (entry: Block): Block => (moved && entry.has("api_key") ? pinned(entry, lower.llm) : entry);
  const models = new Map([...lower.models].map(([name, entry]) => [name, kept(withModel(name, entry))]));
  for (const [name, entry] of upper.models) models.set(name, overlay(models.get(name) ?? new Map(), entry));
  const roles = lower.roles.filter((entry) => !upper.roles.includes(entry));
  return {
    llm,
    models,
    roles: [
      ...roles.map(({ role, llm: own }) => ({ role, llm: typeof own === "string" ? own : kept(own) })),
      ...upper.roles,
    ],
    workspace: upper.workspace ?? lower.workspace,
    warnings: [...new Set([...lower.warnings, ...upper.warnings])],
  };
}

/** The model of an entry under `models:` defaults to its name. */
export function withModel(name: string, entry: Block): Block {
  return new Map([
    ["model", { value: name, origin: entry.values().next().value?.origin ?? `models.${name}` }],
    ...entry,
  ]);
}
