import OpenAI from "openai";
import type { LlmSettings } from "../../../config/schema.js";
import type { HttpTransport } from "./transport.js";

/** For a gateway that has only Azure's older paths. */
const defaultAzureVersion = "2024-10-21";

export function openAiClient(llm: LlmSettings, transport: HttpTransport, { forResponses = false } = {}): OpenAI {
  const { baseURL, version } = llm.api_type === "azure" ? azureAddress(llm, transport.base, forResponses) : {};
  return new OpenAI({
    ...transport.clientOptions,
    baseURL: baseURL ?? transport.base,
    defaultQuery: version ? { "api-version": version } : undefined,
  });
}

/** Azure's `/openai/v1` needs no version. Its older paths need one, and name the deployment except for Responses. */
function azureAddress(
  { api_version: configured, base_url = "", model }: LlmSettings,
  base: string,
  forResponses: boolean,
): { baseURL?: string; version?: string } {
  if (base.endsWith("/openai/v1")) return {};
  const api_version = new URL(base_url).searchParams.get("api-version") ?? configured;
  const version = api_version ?? defaultAzureVersion;
  if (base.includes("/deployments/")) return { version };
  const root = `${base.replace(/\/openai$/, "")}/openai`;
  const isOwnHost = new URL(base).hostname.endsWith(".azure.com");
  if (!api_version && (forResponses || isOwnHost)) return { baseURL: `${root}/v1` };
  return { baseURL: forResponses ? root : `${root}/deployments/${encodeURIComponent(model)}`, version };
}
