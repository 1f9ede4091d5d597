import { TroupeError } from "../util/errors.js";
import { apiInUrl, apiTypes, findVendor, isLocal, normalizeUrl } from "./api-types.js";
import { isKeyHeader, keyHeaderOf } from "./headers.js";
import type { Layer } from "./layer.js";
import type { LlmKey } from "./schema.js";
import { type Block, mapSetting, type Setting } from "./setting.js";

const modelKeys: LlmKey[] = [
  "pricing_plan",
  "input_price",
  "output_price",
  "cached_input_price",
  "cache_write_price",
  "context_length",
];
/** What an entry of `models:` or `roles:` keeps only on the endpoint that it was written for. */
const boundKeys: LlmKey[] = ["api_key", "api", "headers", "params"];
const endpointKeys: LlmKey[] = [
  ...boundKeys,
  "base_url",
  "api_version",
  "model",
  "max_concurrency",
  "requests_per_minute",
  ...modelKeys,
];

export function getText(block: Block, key: LlmKey): string | undefined {
  return block.get(key)?.value as string | undefined;
}

function baseUrl(block: Block, type: string): string | undefined {
  const given = getText(block, "base_url");
  return given === undefined ? apiTypes.get(type)?.url : (normalizeUrl(given, type) ?? given);
}

/**
 * Merges `upper` over `lower`, key by key. A block that changes the endpoint inherits none of the old endpoint's
 * settings.
 */
export function mergeBlocks(lower: Block, upper: Block): Block {
  if (lower.size === 0 || upper.size === 0) return upper.size === 0 ? lower : upper;
  const merged = new Map(lower);
  const drop = (keys: LlmKey[]): void => {
    for (const key of keys) merged.delete(key);
  };
  const typeBelow = getText(lower, "api_type") ?? "openai";
  const type = getText(upper, "api_type") ?? typeBelow;
  const changesUrl = getText(upper, "base_url") !== undefined && baseUrl(upper, type) !== baseUrl(lower, typeBelow);

  if (type !== typeBelow || changesUrl) drop(endpointKeys);
  else checkKeyDestination(lower, upper, typeBelow);
  // The embedded model has no address, so a layer that gives one means a server.
  if (changesUrl && typeBelow === "embedded") drop(["api_type"]);
  if ((getText(upper, "model") ?? getText(lower, "model")) !== getText(lower, "model") && lower.has("model"))
    drop(modelKeys);
  if (apiInUrl(getText(upper, "base_url"))) drop(["api"]);
  // An inherited header would be sent in place of the new key.
  const inherited = merged.get("headers");
  if (inherited && getText(upper, "api_key") !== undefined)
    merged.set(
      "headers",
      filterParts(inherited, (_, name) => name !== keyHeaderOf(type)),
    );

  for (const [key, setting] of upper) {
    const below = merged.get(key);
    // An api_key next to a placeholder base_url was not meant for the lower block's URL.
    const mustOverride = key === "base_url" && getText(upper, "api_key") !== undefined;
    merged.set(key, mustOverride ? setting : mergeSettings(below, setting));
  }
  return merged;
}

/** `headers` and `params` are merged by name. A field is replaced whole, since half of each may be no valid field. */
function mergeSettings(below: Setting | undefined, upper: Setting): Setting {
  if (!below) return upper;
  if (!below.parts || !upper.parts)
    return upper.placeholder === undefined || below.placeholder !== undefined ? upper : below;
  const parts = new Map(below.parts);
  for (const [name, part] of upper.parts) parts.set(name, mergeSettings(parts.get(name), part));
  return mapSetting(upper.origin, parts);
}

function filterParts({ origin, parts = new Map() }: Setting, keep: (part: Setting, name: string) => boolean): Setting {
  return mapSetting(origin, new Map([...parts].filter(([name, part]) => keep(part, name))));
}

/** The `api_key` of a block, or the header that takes its place. */
function credentialOf(block: Block): Setting | undefined {
  return block.get("api_key") ?? [...(block.get("headers")?.parts ?? [])].find(([name]) => isKeyHeader(name))?.[1];
}

/** The endpoint of `block`, or of `entry` over it. */
function endpointId(block: Block, entry: Block = new Map()): string {
  const typeBelow = getText(block, "api_type") ?? "openai";
  const type = getText(entry, "api_type") ?? typeBelow;
  const hasOwnUrl = type !== typeBelow || getText(entry, "base_url") !== undefined;
  return `${type} ${baseUrl(hasOwnUrl ? entry : block, type)}`;
}

// In MetaGPT a block with a key and no address means OpenAI. Merged key by key, it would send that key elsewhere.
function checkKeyDestination(lower: Block, upper: Block, typeBelow: string): void {
  const key = upper.get("api_key");
  if (key?.value === undefined || key.value === getText(lower, "api_key") || upper.has("base_url")) return;
  const url = URL.parse(baseUrl(lower, typeBelow) ?? "");
  const vendor = findVendor(url?.href)?.[0];
  const isForOpenAi = !upper.has("api_type") && /^(gpt-\d|o\d|chatgpt)/i.test(getText(upper, "model") ?? "");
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

/**
 * Merges an entry of `models:` or `roles:` over `below`. The entry keeps the endpoint that its api_key was written for,
 * or else that of `home`, even if a layer with higher precedence has changed the endpoint.
 */
export function mergeEntry(below: Block, entry: Block, home: Block = below): Block {
  const intended = credentialOf(entry)?.writtenFor ?? home;
  if (!hasProviderSettings(intended) || endpointId(intended) === endpointId(below)) return mergeBound(below, entry);
  const isEndpointKey = (key: LlmKey): boolean => key === "api_type" || endpointKeys.includes(key);
  const moved = [
    ...[...below].filter(([key]) => !isEndpointKey(key)),
    ...[...intended].filter(([key]) => isEndpointKey(key)),
  ];
  return mergeBound(new Map(moved), entry);
}

/** Merges an entry without the `api`, `headers` and `params` that were written for another endpoint than it now has. */
function mergeBound(below: Block, entry: Block): Block {
  const applies = ({ writtenFor }: Setting): boolean =>
    !writtenFor || endpointId(writtenFor, entry) === endpointId(below, entry);
  const kept = [...entry].flatMap(([key, setting]): [LlmKey, Setting][] => {
    if (setting.parts) return [[key, filterParts(setting, applies)]];
    return key !== "api" || applies(setting) ? [[key, setting]] : [];
  });
  return mergeBlocks(below, new Map(kept));
}

export function hasProviderSettings(block: Block): boolean {
  return block.has("api_type") || block.has("base_url") || credentialOf(block) !== undefined;
}

export function mergeLayers(lower: Layer, upper: Layer): Layer {
  function bind(setting: Setting): Setting {
    if (!setting.parts) return { writtenFor: lower.llm, ...setting };
    return mapSetting(setting.origin, new Map([...setting.parts].map(([name, part]) => [name, bind(part)])));
  }
  function bindKeys(entry: Block): Block {
    if (!hasProviderSettings(lower.llm)) return entry;
    return new Map([...entry].map(([key, setting]) => [key, boundKeys.includes(key) ? bind(setting) : setting]));
  }
  const models = new Map([...lower.models].map(([name, entry]) => [name, bindKeys(entry)]));
  for (const [name, entry] of upper.models) models.set(name, mergeBlocks(models.get(name) ?? new Map(), entry));
  const roles = lower.roles.map(({ llm, ...entry }) => ({
    ...entry,
    llm: typeof llm === "string" ? llm : bindKeys(llm),
  }));
  return {
    llm: mergeBlocks(lower.llm, upper.llm),
    models,
    roles: [...roles, ...upper.roles],
    // Replaced whole, so that no key or header of one file goes to the host of another.
    embedding: upper.embedding ?? lower.embedding,
    mcpServers: new Map([...lower.mcpServers, ...upper.mcpServers]),
    sandbox: { ...lower.sandbox, ...upper.sandbox },
    workspace: upper.workspace ?? lower.workspace,
    warnings: [...new Set([...lower.warnings, ...upper.warnings])],
  };
}
