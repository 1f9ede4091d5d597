import { createCipheriv, createDecipheriv, createHmac, hash, randomBytes } from "node:crypto";
import { z } from "zod";
import { isKeyHeader } from "../../config/headers.js";
import type { LlmKey } from "../../config/schema.js";
import { answerSchema } from "../../llm/answer.js";
import { asMessage, toChat } from "../../llm/chat.js";
import type { ChatReply, ChatRequest } from "../../llm/layer.js";
import { formatPrompt, inNativeForm, type PromptForm } from "../../llm/tool-form.js";
import { TroupeError } from "../../util/errors.js";
import { isRecord } from "../../util/json.js";
import type { Secrets } from "../../util/secrets.js";

/** The settings that cannot change an answer. Every other one counts, so a new one does too. */
const ignoredSettings: ReadonlySet<string> = new Set<LlmKey>([
  "api_key",
  "proxy",
  "timeout",
  "idle_timeout",
  "max_retries",
  "max_concurrency",
  "requests_per_minute",
  "fallback",
  "threads",
  "pricing_plan",
  "input_price",
  "output_price",
  "cached_input_price",
  "cache_write_price",
]);
const cipher = "aes-256-gcm";
const [ivBytes, tagBytes] = [12, 16];
const savedSchema = z.object({
  answer: answerSchema,
  form: z.array(z.custom<PromptForm>((form) => typeof form === "string")),
});

/** A request as it would be sent, with its model and settings. The workspace's path counts as the same everywhere. */
export class SentRequest {
  readonly hash: string;
  readonly #request: ChatRequest;
  readonly #key: Buffer;
  /** Each spelling of the workspace's path inside JSON, and what stands for it. */
  readonly #paths: [path: string, placeholder: string][];

  /** `scorer` keeps a scorer's calls apart from those of the run. */
  constructor(request: ChatRequest, secrets: Secrets, workspace: string, scorer?: string) {
    const { model, parts, schema, tools, params, asGiven, maxTokens } = request;
    this.#request = request;
    // The arguments of a tool call are JSON inside JSON, so a backslash is escaped twice there.
    const spellings = new Set([inJson(inJson(workspace)), inJson(workspace)]);
    this.#paths = [...spellings].map((path, at) => [path, `\0workspace${at}\0`]);
    const headers = Object.entries(model.llm.headers ?? {}).filter(([name]) => !isKeyHeader(name));
    const settings = Object.entries({ ...model.llm, headers: Object.fromEntries(headers) });
    const llm = Object.fromEntries(settings.filter(([key]) => !ignoredSettings.has(key)));
    const native = inNativeForm(parts, model.llm);
    const messages = (asGiven ? native : toChat(native)).map(asMessage);
    const sent = [scorer, sortKeys({ llm, params, maxTokens }), messages, schema, tools];
    const digest = hash("sha256", secrets.redactForHash(this.#withoutPaths(JSON.stringify(sent))), "buffer");
    const derive = (purpose: string): Buffer => createHmac("sha256", digest).update(purpose).digest();
    this.hash = derive("name").toString("hex", 0, 16);
    this.#key = derive("key");
  }

  /**
   * The answer is saved as the model gave it, since middleware runs again when it is reused. It may hold a text that
   * middleware kept back, so only the same request can read it.
   */
  encrypt({ answer, prompt }: ChatReply): string {
    const iv = randomBytes(ivBytes);
    const encrypter = createCipheriv(cipher, this.#key, iv);
    const text = this.#withoutPaths(JSON.stringify({ answer, form: prompt?.form ?? [] }));
    const body = Buffer.concat([encrypter.update(text), encrypter.final()]);
    return Buffer.concat([iv, encrypter.getAuthTag(), body]).toString("base64");
  }

  /** A saved answer as a reply that has no charge. */
  decrypt(encrypted: string): ChatReply {
    const { parts, tools, estimate } = this.#request;
    const bytes = Buffer.from(encrypted, "base64");
    try {
      const decrypter = createDecipheriv(cipher, this.#key, bytes.subarray(0, ivBytes), { authTagLength: tagBytes });
      decrypter.setAuthTag(bytes.subarray(ivBytes, ivBytes + tagBytes));
      const text = Buffer.concat([decrypter.update(bytes.subarray(ivBytes + tagBytes)), decrypter.final()]).toString();
      const json = this.#paths.reduce((all, [path, placeholder]) => all.replaceAll(placeholder, () => path), text);
      const { answer, form } = savedSchema.parse(JSON.parse(json));
      return { answer, prompt: { parts, tools, form, estimate, messages: formatPrompt(parts, form, tools) } };
    } catch (cause) {
      const message =
        "An answer in the calls.jsonl of this case is damaged, here or in the baseline. Delete that file.";
      throw new TroupeError("INVALID_SAVE", message, { cause });
    }
  }

  #withoutPaths(json: string): string {
    return this.#paths.reduce((all, [path, placeholder]) => all.replaceAll(path, placeholder), json);
  }
}

function inJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** The order of the lines in a config does not matter. */
function sortKeys(value: unknown): unknown {
  if (!isRecord(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, sortKeys(value[key])]));
}
