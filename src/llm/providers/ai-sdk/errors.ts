import { z } from "zod";
import type { LlmSettings } from "../../../config/schema.js";
import { type ErrorCode, messageOf, TroupeError } from "../../../util/errors.js";
import { isRecord } from "../../../util/json.js";
import { publicUrl, Secrets } from "../../../util/secrets.js";
import { serverError, withoutKey } from "../http/server-error.js";
import type { AiSdkModel } from "./language-model.js";

/** Whether the model had begun to answer when it failed. */
export type Stage = "request" | "reply";

const text = z.string().optional().catch(undefined);
/** The fields of the SDK's APICallError, and of the plain objects that some models put in an error part. */
const errorSchema = z.object({
  name: text,
  type: text,
  message: text,
  url: text,
  statusCode: z.number().optional().catch(undefined),
  responseBody: text,
  responseHeaders: z.record(z.string(), z.string()).optional().catch(undefined),
  isRetryable: z.boolean().optional().catch(undefined),
  data: z.unknown().optional(),
});

const setupCodes = new Map<string | undefined, ErrorCode>([
  ["AI_LoadAPIKeyError", "BAD_KEY"],
  ["AI_LoadSettingError", "INVALID_CONFIG"],
  ["AI_InvalidArgumentError", "INVALID_CONFIG"],
]);
/** Anthropic's package reads the first event before it returns. In V4, it throws a plain error if that is garbled. */
const garbledStart = /stream error/i;
const secretName = /key|token|secret|password|authorization/i;
const maxReasonLength = 400;

/** Classifies what a model threw. It is not kept as the cause, since it holds the whole request and may hold a key. */
export async function toTroupeError(
  thrown: unknown,
  stage: Stage,
  model: AiSdkModel,
  llm: LlmSettings,
): Promise<TroupeError> {
  if (thrown instanceof TroupeError) return thrown;
  const error = errorSchema.safeParse(thrown).data ?? {};
  const { name, statusCode, responseBody, isRetryable } = error;
  const secrets = await findSecrets(model, llm, stage === "reply" || statusCode !== undefined);
  const scrub = (words: string): string => withoutKey(secrets.scrub(words), llm);
  const place = error.url ? scrub(publicUrl(error.url)) : model.provider;

  const isFromServer = (statusCode ?? 0) >= 300 || (stage === "reply" && !(thrown instanceof Error));
  if (isFromServer) {
    const headers = new Map(Object.entries(error.responseHeaders ?? {}));
    const classified = serverError({ ...llm, model: model.modelId }, place, {
      status: stage === "reply" ? 200 : (statusCode as number),
      body: scrub(responseBody || toBody(thrown, error)),
      headers: { get: (header) => headers.get(header) ?? null },
    });
    if (classified.code !== "BAD_KEY") return classified;
    const note = "An AI SDK model uses api_key only if your code passes it on.";
    return new TroupeError("BAD_KEY", `${classified.message} ${note}`, { status: classified.status });
  }

  const who = `${model.modelId} at ${place}`;
  const reason = scrub(messageOf(thrown)).replace(/\s+/g, " ").slice(0, maxReasonLength);
  if (stage === "reply" || garbledStart.test(reason) || (statusCode !== undefined && isRetryable)) {
    const advice = "Try again later.";
    return new TroupeError("MODEL_UNAVAILABLE", `${who} broke off before the end (${reason}). ${advice}`, {
      status: 200,
      advice,
    });
  }
  if (isRetryable)
    return new TroupeError("MODEL_UNAVAILABLE", `Cannot reach ${who} (${reason}). Check the model's address.`);
  const message = `${who} failed (${reason}). Check how the model is created, and its params.`;
  return new TroupeError(setupCodes.get(name) ?? "MODEL_REFUSED", message, { status: statusCode });
}

/** A body for an error that the model's package has parsed already. */
function toBody(thrown: unknown, { type, message, statusCode, data }: z.infer<typeof errorSchema>): string {
  const details = isRecord(data) ? data : {};
  return JSON.stringify({ error: { ...details, type, message: message ?? messageOf(thrown), code: statusCode } });
}

/** A model holds its own key, which the config may not have. A server may quote it in an error. */
async function findSecrets(model: AiSdkModel, llm: LlmSettings, hasAnswered: boolean): Promise<Secrets> {
  const secrets = new Secrets();
  secrets.add(llm.api_key);
  // Getting the headers may need a login, which is known to work only once the server has answered.
  for (const source of [process.env, llm.headers, hasAnswered && (await ownHeaders(model))]) {
    for (const [name, value] of Object.entries(source || {}))
      if (typeof value === "string" && secretName.test(name)) secrets.add(value.replace(/^(Bearer|Basic) /i, ""));
  }
  return secrets;
}

/** The SDK's own packages keep them in `config.headers`, which is no part of the specification. */
async function ownHeaders(model: AiSdkModel): Promise<object | undefined> {
  try {
    const { headers } = Reflect.get(model, "config");
    return await (typeof headers === "function" ? headers() : headers);
  } catch {
    return undefined;
  }
}
