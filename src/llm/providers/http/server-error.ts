import { z } from "zod";
import type { LlmSettings } from "../../../config/schema.js";
import { type ErrorCode, TroupeError } from "../../../util/errors.js";
import { tryJson } from "../../../util/json.js";
import { redacted } from "../../../util/secrets.js";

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

const overflowPattern =
  /context[_ ](length|size|window)|context (is )?too (small|long)|maximum context|exceeds? (the )?(available )?context|(prompt|input) is too long|too many (input )?tokens|input token count.*exceeds|max_tokens is too large|n_keep.*n_ctx|maximum prompt length|prompt exceeds max/i;
const quotaPattern =
  /insufficient[_ ](quota|balance|credits?|funds)|credit balance is too low|billing[_ ]hard[_ ]limit|exceeded your current quota(?!.*retry)/is;
const outputLimitPatterns = [
  /at most (\d+) (?:completion|output) tokens/,
  /> (\d+), which is the maximum allowed number of output/,
  /max_(?:completion_)?tokens\W* (?:is \[1, |must be less than or equal to \W?)(\d+)/,
];
const noToolsPattern =
  /(not|n't) support (tool|function)|(tools?|function)( use| calling| calls)?\W* (is |are )?(not |un)supported|enable-auto-tool-choice|tools param requires|endpoints found that support tool|(unsupported|unknown|unrecognized) [\w ]*(parameter|argument|field)[\w ]*\W+tools\b/i;
const keyPattern = /(invalid|incorrect)[_ ](x-)?api[_ -]key|api[_ ]key (is )?(not valid|invalid)/i;

/** Classifies an error response by who can fix it. The body counts as well as the status, which servers choose freely. */
export function serverError(llm: LlmSettings, url: string, { status, body, headers }: HttpError): TroupeError {
  const parsed = tryJson(body);
  const detail: z.infer<typeof detailSchema> =
    bodySchema.safeParse(Array.isArray(parsed) ? parsed[0] : parsed).data ?? {};
  const words =
    withoutKey([detail.message ?? body, detail.metadata?.raw ?? ""].join(" "), llm)
      .replace(/\s+/g, " ")
      .trim()
      .slice(0, 400) || "(no text)";
  const inStream = status === 200;
  const code = codeFor(inStream && detail.code && detail.code >= 400 ? detail.code : status, body);
  const what = inStream ? "answered 200 and then failed" : `answered ${status}`;
  const remedy = remedyFor(code, status, llm, words, headers?.get("location") ?? undefined);
  return new TroupeError(code, `${llm.model} at ${url} ${what}: "${words}" ${remedy}`, {
    ...(code === "MODEL_UNAVAILABLE" && { advice: remedy }),
    status,
    retryAfter: parseRetryAfter(headers),
    ...(code === "CONTEXT_OVERFLOW" && { overflow: parseOverflow(detail, words) }),
  });
}

export function withoutKey(text: string, { api_key }: LlmSettings): string {
  return api_key && api_key.length >= 4 && api_key !== "ollama" ? text.replaceAll(api_key, redacted) : text;
}

function codeFor(status: number, body: string): ErrorCode {
  if (status === 402 || quotaPattern.test(body)) return "QUOTA_EXHAUSTED";
  if (noToolsPattern.test(body)) return "TOOLS_UNSUPPORTED";
  if (status === 403 && /moderation|flagged|region|country/i.test(body)) return "MODEL_REFUSED";
  if (status === 401 || status === 403 || keyPattern.test(body)) return "BAD_KEY";
  // Waiting does not help a request that is larger than a whole minute's allowance.
  if (/request too large/i.test(body) || (status === 400 && outputLimitPatterns.some((words) => words.test(body))))
    return "CONTEXT_OVERFLOW";
  if (status === 429) return "RATE_LIMITED";
  if (status === 413 || overflowPattern.test(body)) return "CONTEXT_OVERFLOW";
  if (status === 200) return /invalid_request/.test(body) ? "MODEL_REFUSED" : "MODEL_UNAVAILABLE";
  return status === 408 || status === 409 || (status >= 500 && status !== 501) ? "MODEL_UNAVAILABLE" : "MODEL_REFUSED";
}

function remedyFor(code: ErrorCode, status: number, llm: LlmSettings, words: string, location?: string): string {
  if (code === "BAD_KEY") return `${llm.api_key ? "Check" : "Set"} api_key; "troupe config" shows where it comes from.`;
  if (code === "QUOTA_EXHAUSTED") return "Add credit to the account, or name another model.";
  if (code === "RATE_LIMITED") return "Set requests_per_minute or max_concurrency to stay under the limit.";
  if (code === "CONTEXT_OVERFLOW") return "Shorten the prompt, lower max_token, or use a model with a larger window.";
  if (code === "MODEL_UNAVAILABLE") return "Try again later, or name a fallback model.";
  if (location)
    return `It redirects to ${location.replace(/\?.*/s, "")}. If you trust that address, make it the base_url.`;
  if (status !== 404) return "Check the model's settings.";
  if (!/model|deployment/i.test(words))
    return `Check base_url${llm.api_type === "ollama" ? "" : ", which usually ends in /v1"}.`;
  return llm.api_type === "ollama" ? `Fetch it with: ollama pull ${llm.model}` : "Check the name of the model.";
}

function parseRetryAfter(headers: HttpError["headers"]): number | undefined {
  const given = headers?.get("retry-after") || "none";
  const waits = [
    Number(headers?.get("retry-after-ms") || "none"),
    Number(given) * 1000,
    Date.parse(given) - Date.now(),
  ];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}

function parseOverflow(detail: z.infer<typeof detailSchema>, words: string): TroupeError["overflow"] {
  const numberIn = (...patterns: RegExp[]): number | undefined =>
    patterns
      .map((pattern) => Number(pattern.exec(words.replace(/(\d),(?=\d{3})/g, "$1"))?.[1]))
      .find((found) => found > 0);
  return {
    outputLimit: numberIn(...outputLimitPatterns),
    window:
      detail.n_ctx ??
      numberIn(
        /context (?:length|size|window)(?: is| of)?(?: only)? \(?(\d+)/i,
        /> (\d+) maximum/,
        /n_ctx\W+(\d+)/,
        /prompt length is (\d+)/,
        /Limit (\d+), Requested/,
        /tokens allowed \((\d+)/,
      ),
    promptTokens:
      detail.n_prompt_tokens ??
      numberIn(
        /(\d+) in (?:the|your) (?:messages|prompt)/,
        /resulted in (\d+)/,
        /too long: (\d+)/,
        /request contains (\d+)/,
        /(\d+) input tokens/,
        /token count \((\d+)/,
      ),
  };
}
