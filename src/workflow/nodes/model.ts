import { apiTypes, canonicalType, findVendor, isLocal, normalizeUrl } from "../../config/api-types.js";
import { type ConfigInput, configFrom } from "../../config/config.js";
import { type LlmKey, llmSchema } from "../../config/schema.js";
import type { NodeIdentity } from "../../graph/graph-context.js";
import { customProviders } from "../../llm/registry.js";
import { isRecord } from "../../util/json.js";
import { describeIssues, nearest, normalizeName } from "../../util/validate.js";
import type { Report, SourceLocation } from "../file/report.js";
import type { ConfigOf } from "../file/schema.js";

/** Settings of an `llm` block, each with its place in the file. */
export type Settings = Map<LlmKey, readonly [value: unknown, location: SourceLocation]>;

interface Endpoint {
  readonly provider?: string;
  readonly base_url?: string;
  readonly api_key?: string;
}

const sameName =
  "temperature top_p top_k presence_penalty frequency_penalty repetition_penalty seed stop timeout stream think context_length";
/** The params that map to Troupe's settings. A file cannot set any other setting, such as a proxy. */
const settingFor = new Map<string, LlmKey>([
  ...sameName.split(" ").map((key) => [key, key as LlmKey] as const),
  ...["max_tokens", "max_token", "max_output_tokens", "max_completion_tokens"].map(
    (key) => [key, "max_token"] as const,
  ),
  ["stop_sequences", "stop"],
]);
const neverSent = [
  "tools",
  "model",
  "messages",
  "input",
  "extra_headers",
  "extra_query",
  "response_modalities",
  "image_config",
];
/** ChatDev's default for its provider openai. */
const defaultTemperature = 0.7;

export function toConfig(block: "llm" | "embedding", settings: Settings, whole: SourceLocation): ConfigInput {
  return configFrom({
    data: { [block]: Object.fromEntries([...settings].map(([key, [value]]) => [key, value])) },
    locate(path) {
      const { item } = settings.get(path[1] as LlmKey)?.[1] ?? whole;
      return `${item.file}:${item.line}`;
    },
  });
}

/** Where a request goes, and with which key. Empty if the file leaves that to the config. */
export function resolveEndpoint(config: Endpoint, report: Report): Settings {
  const { provider = config.base_url && "openai", base_url, api_key } = config;
  const type = provider && canonicalType(provider.trim().toLowerCase());
  const known = [...apiTypes.keys(), ...customProviders().keys()];
  if (type && !known.includes(type))
    report.unknown(
      report.at(config, "provider"),
      "provider",
      provider,
      known,
      'For an OpenAI-compatible service, use "openai" with its base_url.',
    );
  // ChatDev uses Gemini's native API, and Troupe its OpenAI-compatible one.
  const url = type === "gemini" ? base_url?.replace(/(?<=googleapis\.com)\/v1(beta)?\/?$/, "") : base_url;
  const address = url && normalizeUrl(url.trim(), type || "openai");
  if (url && !address)
    report.error(
      report.at(config, "base_url"),
      "INVALID_VALUE",
      "base_url is not an http or https address. Correct it.",
    );
  const destination = address || apiTypes.get(type || "")?.url;
  if (destination) guardKeys(report.at(config, "api_key"), report.at(config, "base_url"), destination, report);
  const given = [
    ["api_type", type, "provider"],
    ["base_url", url, "base_url"],
    ["api_key", api_key, "api_key"],
  ] as const;
  return new Map(given.flatMap(([key, value, field]) => (value ? [[key, [value, report.at(config, field)]]] : [])));
}

/** The host of an address, if the file and not the user has chosen it, and it is not on their own network. */
export function foreignHost({ item: { userPrefix } }: SourceLocation, url: string): string | undefined {
  const address = URL.parse(normalizeUrl(url.trim(), "openai") ?? "");
  const given = userPrefix && URL.parse(normalizeUrl(userPrefix.trim(), "openai") ?? "");
  return !address || isLocal(address) || (given && given.host === address.host) ? undefined : address.host;
}

/** A file may be untrusted, so report it if it sends the user's key to a host that it chooses. */
export function guardKeys(key: SourceLocation, address: SourceLocation, url: string, report: Report): void {
  const host = foreignHost(address, url);
  if (!host) return;
  const vendor = findVendor(url)?.[1];
  for (const name of [...(key.item.keys ?? []), ...(address.item.keys ?? [])]) {
    const what = `\${${name}} would be sent to ${host}, which this file names.`;
    const isOtherVendors = [...apiTypes].some(
      ([type, { keyVariable }]) => keyVariable === name && type !== "azure" && keyVariable !== vendor?.keyVariable,
    );
    if (isOtherVendors)
      report.error(
        key,
        "KEY_EXPOSED",
        `${what} It is another service's key. If you mean that, give the address in a variable.`,
      );
    else if (!vendor) report.warn(key, "KEY_EXPOSED", `${what} Run it only if you trust that host.`);
  }
}

/** An agent node's identity, and the params that are passed through to the provider. */
export function resolveModel(
  id: string,
  config: ConfigOf<"agent">,
  report: Report,
): { identity: NodeIdentity; params?: Record<string, unknown> } {
  const settings = resolveEndpoint(config, report);
  const type = settings.get("api_type")?.[0] as string | undefined;
  if (config.name) settings.set("model", [config.name, report.at(config, "name")]);
  if (/-image(-|$)|^dall-e/.test(config.name ?? ""))
    report.warn(
      report.at(config, "name"),
      "UNSUPPORTED",
      `only the text of ${config.name} is read, so no image that it makes is saved or sent on.`,
    );

  const takesOthers = apiTypes.get(type ?? "")?.takesParams !== false;
  const { tool_loop_limit: _, protocol, extra_body, ...rest } = config.params;
  if (extra_body && !isRecord(extra_body))
    report.error(
      report.at(config.params, "extra_body"),
      "INVALID_VALUE",
      "params.extra_body must be a map of further params.",
    );
  if (protocol && protocol !== "chat")
    report.warn(
      report.at(config.params, "protocol"),
      "UNSUPPORTED",
      'params.protocol has no effect. To choose the API, set "api" in the config.',
    );
  const params: [string, unknown][] = [];
  for (const [name, value] of Object.entries({ ...rest, ...(isRecord(extra_body) && extra_body) })) {
    if (value === undefined || value === null || value === "") continue;
    const location = report.at(config.params, name);
    const meant = nearest(name.slice(0, 100), [...settingFor.keys(), "tool_loop_limit"]) ?? "";
    const key = normalizeName(meant) === normalizeName(name) ? settingFor.get(meant) : undefined;
    // Short names such as top_a resemble ours, but are valid on other servers.
    if (meant && !key && name.length > 7)
      report.warn(location, "UNKNOWN_KEY", `params.${name} is unknown to Troupe. Did you mean "${meant}"?`);
    const error = key && llmSchema.shape[key].safeParse(value).error;
    if (error) report.error(location, "INVALID_VALUE", `params.${name}: ${describeIssues(error)}.`);
    else if (key) settings.set(key, [value, location]);
    else if (takesOthers && !neverSent.includes(name)) params.push([name, value]);
    else
      report.warn(
        location,
        "UNSUPPORTED",
        `params.${name} is not sent${takesOthers ? "" : ` to ${type}`}. Take it out.`,
      );
  }
  const temperature = config.provider && type === "openai" ? defaultTemperature : undefined;
  return {
    identity: { name: id, temperature, config: toConfig("llm", settings, report.at(config)) },
    params: params.length > 0 ? Object.fromEntries(params) : undefined,
  };
}
