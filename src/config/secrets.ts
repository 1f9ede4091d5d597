import { isRecord } from "../util/json.js";
import { publicUrl, redacted, type Secrets } from "../util/secrets.js";
import { headerSecrets, mayBeCredential } from "./headers.js";
import type { Layer } from "./layer.js";
import { addMcpSecrets, holdsSecret } from "./mcp-secrets.js";
import type { LlmBlock, LlmKey } from "./schema.js";
import { blockValues } from "./setting.js";

/** Registers the keys of a config's models and MCP servers. */
export function addConfigSecrets({ llm, models, roles, embedding = llm, mcpServers }: Layer, secrets: Secrets): void {
  const ofRoles = roles.flatMap((entry) => (typeof entry.llm === "string" ? [] : [entry.llm]));
  for (const block of [llm, embedding, ...models.values(), ...ofRoles]) addModelSecrets(blockValues(block), secrets);
  for (const { settings } of mcpServers.values()) addMcpSecrets(settings, secrets);
}

/** Registers the credentials in one model's settings. */
export function addModelSecrets({ api_key, headers, params }: Readonly<LlmBlock>, secrets: Secrets): void {
  for (const secret of [api_key, ...headerSecrets(headers)]) secrets.add(secret);
  redactParams(params, "", (secret) => secrets.add(secret));
}

/** A value with its secrets removed, for printing. With `part`, it is one entry of `headers` or `params`. */
export function redactSetting(key: LlmKey, value: unknown, part?: string): unknown {
  if (key === "api_key") return redacted;
  if (key === "params") return redactParams(value, part ?? "");
  if (key !== "headers") return key === "base_url" || key === "proxy" ? publicUrl(String(value)) : value;
  if (part !== undefined) return mayBeCredential(part) ? redacted : value;
  return Object.fromEntries(
    Object.entries(value as object).map(([name, text]) => [name, redactSetting(key, text, name)]),
  );
}

/** Some gateways take a key in the request's body. */
function redactParams(value: unknown, name: string, onSecret?: (secret: string) => void): unknown {
  if (Array.isArray(value)) return value.map((item) => redactParams(item, name, onSecret));
  if (isRecord(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, redactParams(item, key, onSecret)]));
  // A cache key is a label, and often a word of the prompts.
  if (/cache_?key$/i.test(name) || !holdsSecret(name, value)) return value;
  onSecret?.(value);
  return redacted;
}
