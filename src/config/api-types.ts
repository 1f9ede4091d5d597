import type { LlmSettings } from "./schema.js";

/** What a type of provider can do. General code reads this, and never tests the type's name. */
export interface Capabilities {
  /** Whether it accepts messages in any order, and not only user and assistant in turn. */
  readonly takesAnyOrder?: boolean;
  /** False if it is not sent a request's further `params`. */
  readonly takesParams?: boolean;
  /** False if it has no embeddings. */
  readonly embeds?: boolean;
  /** The context window that it is asked for if the config has no `context_length`. */
  readonly window?: number;
  /** Whether the model runs in this process, slowly and one call at a time. */
  readonly inProcess?: boolean;
  /** Whether it runs on the user's own hardware, so that calls cost nothing. */
  readonly isFree?: boolean;
  /** Its name in OpenTelemetry's conventions, if that differs. */
  readonly telemetryName?: string;
  /** The header that holds the key, if that is not sent as a bearer token. */
  readonly keyHeader?: string;
  /** The command that starts its server. */
  readonly startCommand?: string;
}

export interface ApiType extends Capabilities {
  /** The provider that handles this type. */
  readonly protocol: "openai" | "ollama" | "embedded";
  readonly url?: string;
  /** Where other versions of its server listen by default. It is tried after `url`. */
  readonly otherUrl?: string;
  /** For a hosted service: the conventional environment variable for its key. */
  readonly keyVariable?: string;
  readonly model?: string;
}

const hosted = (url: string | undefined, keyVariable: string): ApiType => ({ protocol: "openai", url, keyVariable });
const selfHosted = (url?: string): ApiType => ({ protocol: "openai", url, isFree: true });

/** A larger window makes Ollama allocate gigabytes, so it is used only if `context_length` asks for it. */
export const ollamaWindow = 32_768;

export const apiTypes: ReadonlyMap<string, ApiType> = new Map(
  Object.entries({
    openai: { ...hosted("https://api.openai.com/v1", "OPENAI_API_KEY"), model: "gpt-5.4-mini", takesAnyOrder: true },
    azure: {
      ...hosted(undefined, "AZURE_OPENAI_API_KEY"),
      takesAnyOrder: true,
      telemetryName: "azure.ai.openai",
      keyHeader: "api-key",
    },
    anthropic: hosted("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    gemini: {
      ...hosted("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
      takesParams: false,
      telemetryName: "gcp.gemini",
    },
    deepseek: hosted("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    openrouter: hosted("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    groq: hosted("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    mistral: { ...hosted("https://api.mistral.ai/v1", "MISTRAL_API_KEY"), telemetryName: "mistral_ai" },
    fireworks: hosted("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    together: hosted("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    xai: { ...hosted("https://api.x.ai/v1", "XAI_API_KEY"), telemetryName: "x_ai" },
    moonshot: hosted("https://api.moonshot.cn/v1", "MOONSHOT_API_KEY"),
    yi: hosted("https://api.lingyiwanwu.com/v1", "YI_API_KEY"),
    ark: hosted("https://ark.cn-beijing.volces.com/api/v3", "ARK_API_KEY"),
    siliconflow: hosted("https://api.siliconflow.cn/v1", "SILICONFLOW_API_KEY"),
    dashscope: hosted("https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"),
    zhipuai: hosted("https://open.bigmodel.cn/api/paas/v4", "ZHIPUAI_API_KEY"),
    llama_api: hosted("https://api.llama.com/compat/v1", "LLAMA_API_KEY"),
    vllm: selfHosted("http://127.0.0.1:8000/v1"),
    llama_cpp: { ...selfHosted("http://127.0.0.1:8080/v1"), otherUrl: "http://127.0.0.1:9931/v1", model: "default" },
    lm_studio: selfHosted("http://127.0.0.1:1234/v1"),
    open_llm: { protocol: "openai" },
    ollama: {
      protocol: "ollama",
      url: "http://127.0.0.1:11434",
      window: ollamaWindow,
      startCommand: "ollama serve",
      isFree: true,
      takesParams: false,
    },
    embedded: {
      protocol: "embedded",
      model: "SmolLM2-360M-Instruct",
      inProcess: true,
      isFree: true,
      embeds: false,
      takesParams: false,
    },
  } satisfies Record<string, ApiType>),
);

/** A provider that a program has registered declares nothing here. */
export function capabilitiesOf(type: string): Capabilities {
  return apiTypes.get(type) ?? {};
}

const aliases = new Map([
  ["claude", "anthropic"],
  ["google", "gemini"],
  ["metagpt", "open_llm"],
  ["openrouter_reasoning", "openrouter"],
  ["ollama.generate", "ollama"],
]);

/** Our name for a type that MetaGPT or the user spells another way, such as `claude` or `llama.cpp`. */
export function canonicalType(type: string): string {
  const bare = (name: string): string => name.replace(/[\s._-]/g, "");
  return aliases.get(type) ?? [...apiTypes.keys()].find((name) => bare(name) === bare(type)) ?? type;
}

/** Reversed, so that the first type with an origin wins. */
const vendorsByOrigin = new Map(
  [...apiTypes]
    .toReversed()
    .flatMap(([name, type]): [string, [string, ApiType]][] =>
      type.keyVariable && type.url ? [[new URL(type.url).origin, [name, type]]] : [],
    ),
);

/** The hosted service that a URL belongs to, whatever `api_type` it was written under. */
export function findVendor(url: string | undefined): [name: string, type: ApiType] | undefined {
  return vendorsByOrigin.get(URL.parse(url ?? "")?.origin ?? "");
}

export type Api = NonNullable<LlmSettings["api"]>;

const azureHost = /\.(openai|cognitiveservices|services\.ai)\.azure\.com$/;
/** The date of the first `api_version` with which Azure serves the Responses API. */
const firstAzureResponses = "2025-03-01";

/** The API to speak: `api` if it is set, else the native one on a vendor's own host, else Chat Completions. */
export function apiOf(llm: LlmSettings): Api {
  if (llm.api) return llm.api;
  const vendor = findVendor(llm.base_url)?.[0];
  if (vendor === "openai") return "responses";
  if (vendor === "anthropic") return "messages";
  const url = URL.parse(llm.base_url ?? "");
  if (!url || !azureHost.test(url.hostname) || url.pathname.includes("/deployments/")) return "chat";
  // These hosts serve other APIs too, under other paths.
  if (llm.api_type !== "azure" && !url.pathname.endsWith("/openai/v1")) return "chat";
  const date = /^\d{4}-\d\d-\d\d/.exec(url.searchParams.get("api-version") ?? llm.api_version ?? "")?.[0];
  return date !== undefined && date < firstAzureResponses ? "chat" : "responses";
}

/** The API that an address names at its end, as one does that was pasted from a sample request. */
export function apiInUrl(given: string | undefined): Api | undefined {
  return /^[^?#]*[^/?#]\/(responses|messages)\/*([?#]|$)/.exec(given ?? "")?.[1] as Api | undefined;
}

export function isLocal(url: URL): boolean {
  return /^(127\.|10\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.)[\d.]+$|^[^.:]+$|^\[(::1\]|f[cd]\w\w:|fe80:)|\.(local|internal|lan)$/.test(
    url.hostname,
  );
}

/** Normalizes a base URL. Undefined if it is not a valid HTTP or HTTPS URL. */
export function normalizeUrl(given: string, type: string): string | undefined {
  const isOllama = apiTypes.get(type)?.protocol === "ollama";
  const hasScheme = given.includes("://");
  const url = URL.parse(hasScheme ? given : `http://${given.replace(/^:/, "127.0.0.1:")}`);
  if (!url || !/^https?:$/.test(url.protocol)) return undefined;
  if (!hasScheme && isOllama && !/:\d+(\/|$)/.test(given)) url.port = "11434";
  else if (!hasScheme && !isOllama && !isLocal(url)) url.protocol = "https:";
  if (url.hostname === "0.0.0.0") url.hostname = "127.0.0.1";

  const suffix = isOllama
    ? /\/(api(\/chat|\/generate)?|v1(\/chat\/completions|\/responses|\/messages)?)$/
    : /\/(chat\/completions|responses|messages)$/;
  const path = url.pathname.replace(/\/+$/, "").replace(suffix, "");
  const vendorUrl = path === "" ? findVendor(url.href)?.[1].url : undefined;
  const login = url.username === "" && url.password === "" ? "" : `${url.username}:${url.password}@`;
  return `${url.protocol}//${login}${url.host}${vendorUrl ? new URL(vendorUrl).pathname : path}${url.search}`;
}
