import { z } from "zod";
import { headerSecrets } from "../../../config/headers.js";
import type { LlmSettings } from "../../../config/schema.js";
import { type ErrorCode, TroupeError } from "../../../util/errors.js";
import { tryJson } from "../../../util/json.js";
import { redacted } from "../../../util/secrets.js";
import { isOverflow, readOverflow } from "./overflow.js";
import { retryAfterIn } from "./retry-after.js";

/** A server's error, in its status or inside a stream. */
export interface HttpError {
  readonly status: number;
  readonly body: string;
  readonly headers?: Pick<Headers, "get">;
}

const detailSchema = z.object({
  message: z.string().optional().catch(undefined),
  code: z.coerce.number().optional().catch(undefined),
  metadata: z.object({ raw: z.string() }).optional().catch(undefined),
  n_ctx: z.number().optional().catch(undefined),
  n_prompt_tokens: z.number().optional().catch(undefined),
});
const bodySchema = z.union([
  z.object({ error: detailSchema }).transform(({ error }) => error),
  z.object({ error: z.string() }).transform(({ error }) => ({ message: error })),
  detailSchema,
]);

const quotaPattern =
  /(insufficient|not enough|out of|no( more)?)[_ ](\w+ )?(quota|balance|credits?|funds)\b|(balance|credits?|free tier)\b[^.]{0,40}(too low|insufficient|exhausted|depleted|used up)|billing[_ ]hard[_ ]limit|exceeded your current quota|(reached|exceeded|hit) [^.]{0,30}(usage|spend(ing)?|budget) (limit|cap)|(usage|spend(ing)?|subscription|(?<!thinking.)budget)[_ ]((limit|cap|quota)[_ ])?(has been )?(reached|exceeded)|have any credits|check your billing|arrear|FreeTierOnly|payment required|余额|欠费/i;
/** A quota that is counted by the minute comes back by itself. */
const passingLimitPattern = /token-limit|allocated quota exceeded|per.?(minute|second)|\b[tr]p[ms]\b/i;
const rateLimitPattern = /rate[_ -]?limit|too[_ ]many[_ ]requests|throttl|tokens, please wait/i;
/** A server that checks tool calls itself has found fault with one. */
export const garbledCallPattern = /tool_use_failed|malformed_function_call|error parsing tool call/i;
const unknownModelPattern =
  /model_not_found|(unknown|invalid|no such) model|not a valid model|access to (the )?model|(model|deployment)\b.{0,120}(not (be )?found|not exist|decommissioned|deprecated|retired|no longer)/i;
const noToolsPattern =
  /(not|n't) support (tool|function)|tools with \w+ are not supported|(tools?|function)( use| calling| calls?)?\W* (is |are )?(not |un)(support|enabled)|enable-auto-tool-choice|tools param requires|endpoints found that support tool|(unsupported|unknown|unrecognized) [\w ]*(parameter|argument|field)[\w ]*\W+tools\b/i;
const keyPattern = /(invalid|incorrect)[_ ](x-)?api[_ -]key|api[_ ]key (is )?(not valid|invalid)/i;

/** Classifies an error response by who can fix it. The body counts as well as the status, which servers choose freely. */
export function serverError(llm: LlmSettings, url: string, httpError: HttpError): TroupeError {
  const { status, headers } = httpError;
  const body = withoutEcho(httpError.body);
  const parsed = tryJson(body);
  const detail: z.infer<typeof detailSchema> =
    bodySchema.safeParse(Array.isArray(parsed) ? parsed[0] : parsed).data ?? {};
  const words =
    withoutKey([detail.message ?? body, detail.metadata?.raw ?? ""].join(" "), llm)
      .replace(/\s+/g, " ")
      .trim()
      .slice(0, 400) || "(no text)";
  const inStream = status === 200;
  const retryAfter = retryAfterIn(body, headers);
  // A model's name may have any number or word in it.
  const plain = words.replaceAll(llm.model.length > 3 ? llm.model : "\0", "the model");
  const code = codeFor(inStream && detail.code && detail.code >= 400 ? detail.code : status, body, plain, retryAfter);
  const what = inStream ? "answered 200 and then failed" : `answered ${status}`;
  const remedy = remedyFor(code, status, llm, words, headers?.get("location") ?? undefined);
  return new TroupeError(code, `${llm.model} at ${url} ${what}: "${words}" ${remedy}`, {
    ...(code === "MODEL_UNAVAILABLE" && { advice: remedy }),
    status,
    retryAfter,
    ...(code === "CONTEXT_OVERFLOW" && { overflow: overflowOf(detail, plain, llm) }),
  });
}

function overflowOf(detail: z.infer<typeof detailSchema>, words: string, llm: LlmSettings): TroupeError["overflow"] {
  const { window, promptTokens, outputLimit } = readOverflow(words, llm.max_token);
  return { window: detail.n_ctx ?? window, promptTokens: detail.n_prompt_tokens ?? promptTokens, outputLimit };
}

/** Some errors repeat the request or the answer, which may have any word in it. */
export function withoutEcho(body: string): string {
  if (!/"(input|failed_generation)"\s*:/.test(body)) return body;
  const isEcho = (key: string): boolean => key === "input" || key === "failed_generation";
  return JSON.stringify(tryJson(body), (key, value) => (isEcho(key) ? undefined : value)) ?? body;
}

export function withoutKey(text: string, { api_key, headers }: LlmSettings): string {
  const secrets = [api_key ?? "", ...headerSecrets(headers)].filter((key) => key.length >= 4 && key !== "ollama");
  return secrets.reduce((scrubbed, secret) => scrubbed.replaceAll(secret, redacted), text);
}

function codeFor(status: number, body: string, words: string, wait: number | undefined): ErrorCode {
  // Gemini names a wait even for a model of which the plan allows nothing.
  if (status === 402 || (status === 429 && /\blimit: 0\b/.test(body))) return "QUOTA_EXHAUSTED";
  if (garbledCallPattern.test(body)) return "MODEL_UNAVAILABLE";
  const willPass = (status === 429 || status === 200) && (wait !== undefined || passingLimitPattern.test(body));
  const isSpent = quotaPattern.test(body) || (status === 403 && /(?<!rate.)limit (exceeded|reached)/i.test(body));
  if (isSpent) return willPass ? "RATE_LIMITED" : "QUOTA_EXHAUSTED";
  if (noToolsPattern.test(body)) return "TOOLS_UNSUPPORTED";
  if (status === 403 && /moderation|flagged|region|country/i.test(body)) return "MODEL_REFUSED";
  if (status === 401 || status === 403 || keyPattern.test(body)) return "BAD_KEY";
  // Waiting does not help a request that is larger than a whole minute's allowance.
  if (/request too large/i.test(body)) return "CONTEXT_OVERFLOW";
  if (status === 429 || (status !== 413 && rateLimitPattern.test(body))) return "RATE_LIMITED";
  if (isOverflow(status, words, body)) return "CONTEXT_OVERFLOW";
  // llama.cpp answers 500 to input that its model cannot take, which no retry changes.
  if (status === 500 && /\b(input|content|format|type) is not supported/i.test(words)) return "MODEL_REFUSED";
  if (status === 200) return /invalid_|_policy/.test(body) ? "MODEL_REFUSED" : "MODEL_UNAVAILABLE";
  return status === 408 || status === 409 || (status >= 500 && status !== 501) ? "MODEL_UNAVAILABLE" : "MODEL_REFUSED";
}

function remedyFor(code: ErrorCode, status: number, llm: LlmSettings, words: string, location?: string): string {
  const key = llm.api_key ? "Check api_key" : llm.headers ? "Check headers, or set api_key" : "Set api_key";
  if (code === "BAD_KEY") return `${key}; "troupe config" shows where it comes from.`;
  if (code === "QUOTA_EXHAUSTED") return "Add credit to the account, or name another model.";
  if (code === "RATE_LIMITED") return "Set requests_per_minute or max_concurrency to stay under the limit.";
  if (code === "CONTEXT_OVERFLOW") return "Shorten the prompt, lower max_token, or use a model with a larger window.";
  if (code === "MODEL_UNAVAILABLE") return "Try again later, or name a fallback model.";
  if (location)
    return `It redirects to ${location.replace(/\?.*/s, "")}. If you trust that address, make it the base_url.`;
  if (llm.api_type === "azure" && /api.version/i.test(words)) return "Set a later api_version, or leave it out.";
  if (status !== 404) return "Check the model's settings.";
  if (!/model|deployment/i.test(words))
    return `Check base_url${llm.api_type === "ollama" ? "" : ", which usually ends in /v1"}.`;
  return llm.api_type === "ollama" ? `Fetch it with: ollama pull ${llm.model}` : "Check the name of the model.";
}

/** What the server itself said, as `serverError` quotes it. */
export function serverWords({ message }: TroupeError): string {
  return /: "(.*?)" [A-Z]/s.exec(message)?.[1] ?? "";
}

/** Whether the server has no model of that name for this key. */
export function isUnknownModel(error: TroupeError): boolean {
  const words = serverWords(error);
  return error.status === 404
    ? /model|deployment/i.test(words)
    : (error.status === 400 || error.status === 403) && unknownModelPattern.test(words);
}
