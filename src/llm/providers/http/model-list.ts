import { z } from "zod";
import { apiOf, apiTypes } from "../../../config/api-types.js";
import type { LlmSettings } from "../../../config/schema.js";
import { TroupeError } from "../../../util/errors.js";
import { didYouMean } from "../../../util/validate.js";
import { HttpTransport } from "./transport.js";

const listSchema = z.object({ data: z.array(z.object({ id: z.string().max(200), created: z.number().catch(0) })) });
const notForChat = /embed|whisper|tts|transcri|audio|realtime|dall-e|image|sora|moderation|rerank/i;
const maxListed = 20;
const maxWait = 5000;
/** Anthropic's list needs this header, as all of its API does. */
const anthropicVersion = { "anthropic-version": "2023-06-01" };

/** Adds the models that the key can use to the error for a model that is not there. */
export async function withModelList(error: TroupeError, llm: LlmSettings, signal: AbortSignal): Promise<TroupeError> {
  const isDefault = apiTypes.get(llm.api_type)?.model === llm.model;
  const names = await listModels(llm, signal).catch((): string[] => []);
  if (names.includes(llm.model)) return error;
  const more = names.length > maxListed ? `, and ${names.length - maxListed} more` : "";
  const sentences = [
    error.message,
    isDefault &&
      ` ${llm.model} is Troupe's default, and seems to be gone. Put "model: NAME" under "llm:" in the config.`,
    !isDefault && didYouMean(llm.model, names),
    names.length > 0 && ` This key can use ${names.slice(0, maxListed).join(", ")}${more}.`,
  ];
  return new TroupeError(error.code, sentences.filter(Boolean).join(""), { status: error.status });
}

/** The newest first. */
async function listModels(llm: LlmSettings, signal: AbortSignal): Promise<string[]> {
  // Azure lists the models that could be deployed, and not the deployments.
  if (llm.api_type === "azure") return [];
  const { base, fetch } = new HttpTransport(llm, AbortSignal.any([signal, AbortSignal.timeout(maxWait)]));
  const response = await (apiOf(llm) === "messages"
    ? fetch(`${base.replace(/\/v1$/, "")}/v1/models`, { headers: anthropicVersion })
    : fetch(`${base}/models`));
  const { data } = listSchema.parse(await response.json());
  return data.sort((a, b) => b.created - a.created).flatMap(({ id }) => (notForChat.test(id) ? [] : id));
}
