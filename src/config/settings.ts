import { TroupeError } from "../util/errors.js";
import { publicUrl } from "../util/secrets.js";
import { didYouMean, listOf } from "../util/validate.js";
import { type Api, type ApiType, apiInUrl, apiTypes, findVendor, isLocal, normalizeUrl } from "./api-types.js";
import { isKeyHeader } from "./headers.js";
import type { LlmBlock, LlmKey, LlmSettings } from "./schema.js";
import { type Block, blockValues, flatSettings } from "./setting.js";
import type { Variables } from "./variables.js";

/** Turns a merged block into a provider's settings. Throws an error that names the line at fault. */
export function resolveSettings(block: Block, lookUp: Variables, customTypes: readonly string[]): LlmSettings {
  const llm = blockValues(block);
  const api_type = llm.api_type ?? "openai";
  const invalid = (key: LlmKey, message: string): TroupeError => {
    const origin = (block.get(key) ?? block.get("api_type") ?? block.values().next().value)?.origin;
    return new TroupeError("INVALID_CONFIG", `${origin}: ${message}`);
  };

  for (const { part, name, setting } of flatSettings(block)) {
    const { origin, missing, placeholder } = setting;
    const problem = missing
      ? `needs the variable ${missing}, which is not set. Set it in the environment or in .env.`
      : part && placeholder && `is still the placeholder ${placeholder}. Fill it in, or delete the line.`;
    if (problem) throw new TroupeError("INVALID_CONFIG", `${origin}: ${name} ${problem}`);
  }
  if (customTypes.includes(api_type)) return { ...llm, api_type, model: llm.model ?? api_type };
  const type = apiTypes.get(api_type);
  if (!type) {
    const valid = [...apiTypes.keys(), ...customTypes];
    const remedy =
      'For an OpenAI-compatible service use "api_type: openai" with its base_url; for any other, registerProvider().';
    throw invalid(
      "api_type",
      `Troupe has no provider "${api_type}".${didYouMean(api_type, valid)} It has ${listOf(valid)}. ${remedy}`,
    );
  }
  for (const key of ["api_type", "base_url", "model", "api_version"] as const) {
    const { placeholder } = block.get(key) ?? {};
    if (placeholder)
      throw invalid(key, `${key} is still the placeholder ${placeholder}. Fill it in, or delete the line.`);
  }

  if (llm.api && type.protocol !== "openai") {
    const other = type.protocol === "ollama" ? ', or use "api_type: openai" with a base_url that ends in /v1' : "";
    throw invalid("api", `api_type ${api_type} has no choice of API. Take out api${other}.`);
  }
  if (llm.params && type.inProcess)
    throw invalid("params", "the embedded model takes no params. Take them out, or add the api_type of a server.");

  const endpoint = type.protocol === "embedded" ? {} : resolveEndpoint(block, llm, api_type, type, lookUp, invalid);
  const model =
    llm.model ??
    (llm.base_url === undefined || !type.keyVariable || endpoint.base_url === type.url ? type.model : undefined);
  if (model === undefined) {
    throw invalid(
      "base_url",
      'no model is named. Add "model: NAME". A config that changes api_type or base_url inherits none.',
    );
  }
  if ((llm.input_price === undefined) !== (llm.output_price === undefined)) {
    throw invalid(
      llm.input_price === undefined ? "output_price" : "input_price",
      "set both input_price and output_price, in dollars for a million tokens.",
    );
  }
  if (llm.cache_write_price !== undefined && llm.input_price === undefined)
    throw invalid(
      "cache_write_price",
      "cache_write_price counts only with input_price and output_price. Set them too.",
    );
  return { ...llm, ...endpoint, api_type, model };
}

/** Why a service cannot be spoken to by `api`. Only what is certain is refused, since compatible servers differ. */
function findApiProblem(api: Api, type: string, url: string): string | undefined {
  const vendor = findVendor(url)?.[0];
  if (api === "responses" && (type === "anthropic" || vendor === "anthropic"))
    return 'Anthropic has no Responses API. Use "api: messages" or "api: chat".';
  if (api === "messages" && (type === "azure" || vendor === "openai"))
    return `${type === "azure" ? "Azure OpenAI" : "OpenAI"} has no Messages API. Use "api: responses" or "api: chat", or "api_type: anthropic" for Claude.`;
  return undefined;
}

function resolveEndpoint(
  block: Block,
  llm: LlmBlock,
  name: string,
  type: ApiType,
  lookUp: Variables,
  invalid: (key: LlmKey, message: string) => TroupeError,
): Pick<LlmBlock, "base_url" | "api_key" | "api" | "proxy"> {
  const hasKeyHeader = Object.keys(llm.headers ?? {}).some(isKeyHeader);
  // OPENAI_API_KEY belongs to OPENAI_BASE_URL, so both are used or neither.
  const fromEnvironment =
    name === "ollama"
      ? lookUp("OLLAMA_HOST")
      : name === "openai" && !llm.api_key && !hasKeyHeader
        ? lookUp("OPENAI_BASE_URL")
        : undefined;
  const given = llm.base_url ?? fromEnvironment ?? type.url;
  if (given === undefined) throw invalid("base_url", `${name} needs a base_url: the address of your server.`);
  const base_url = normalizeUrl(given, name);
  if (base_url === undefined)
    throw invalid("base_url", `"${publicUrl(given)}" is not an http or https address. Correct base_url.`);
  const proxy = llm.proxy === undefined || llm.proxy.includes("://") ? llm.proxy : `http://${llm.proxy}`;
  if (proxy !== undefined && !/^(https?|socks5?):$/.test(URL.parse(proxy)?.protocol ?? "")) {
    throw invalid("proxy", `"${publicUrl(proxy)}" is not the address of a proxy. Write it as http://HOST:PORT.`);
  }

  const api = llm.api ?? (type.protocol === "openai" ? apiInUrl(given) : undefined);
  const apiProblem = api && findApiProblem(api, name, base_url);
  if (apiProblem) throw invalid(llm.api ? "api" : "base_url", apiProblem);

  const url = new URL(base_url);
  const vendor = findVendor(base_url)?.[1];
  const isAzure = name === "azure" && /\.azure\.com$/.test(url.hostname);
  const keyVariable = given === fromEnvironment || isAzure ? type.keyVariable : vendor?.keyVariable;
  const keyIsElsewhere =
    keyVariable === "OPENAI_API_KEY" && normalizeUrl(lookUp("OPENAI_BASE_URL") ?? base_url, name) !== base_url;
  const api_key =
    llm.api_key ?? (keyVariable && !keyIsElsewhere && !hasKeyHeader ? lookUp(keyVariable)?.trim() : undefined);
  const { placeholder } = block.get("api_key") ?? {};
  const remedy = `Put your key there${keyVariable && !keyIsElsewhere ? `, or set ${keyVariable}` : ""}.`;
  const isHosted = type.keyVariable !== undefined && (name !== "openai" || !isLocal(url));
  const lacksKey = api_key === undefined && !hasKeyHeader;
  if (lacksKey && placeholder && isHosted)
    throw invalid("api_key", `api_key is still the placeholder ${placeholder}. ${remedy}`);
  if (lacksKey && (vendor || isAzure))
    throw invalid("base_url", `${url.host} needs an api_key, and this config has none. ${remedy}`);
  if (api_key !== undefined && !/^[\x20-\x7e]+$/.test(api_key)) {
    throw invalid(
      "api_key",
      "api_key holds a line break or a character that no key has, such as a curly quote. Paste it again.",
    );
  }
  return { base_url, api_key, proxy, ...(api && { api }) };
}
