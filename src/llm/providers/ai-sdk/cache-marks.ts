import { splitAtParagraphs } from "../http/paragraphs.js";
import type { AiSdkModel, CallOptions, PromptMessage, ProviderOptions, VendorOptions } from "./language-model.js";

/** Bedrock refuses a cache point for these. */
const beforeCaching = /claude-(instant|v?2|3-(?!7|5-haiku))/;

/**
 * Claude caches only up to a mark. `params.anthropic.cacheControl` (on Bedrock, `params.bedrock.cachePoint`) replaces
 * the default mark, and false there turns caching off.
 */
export function withCacheMarks({ provider, modelId }: AiSdkModel, options: CallOptions): CallOptions {
  if (!/anthropic|claude/i.test(`${provider} ${modelId}`)) return options;
  const [vendor, key, byDefault]: [string, string, VendorOptions | false] =
    provider === "amazon-bedrock"
      ? ["bedrock", "cachePoint", !beforeCaching.test(modelId) && { type: "default" }]
      : ["anthropic", "cacheControl", { type: "ephemeral" }];
  const { [key]: given = byDefault, ...others } = options.providerOptions?.[vendor] ?? {};
  const mark: ProviderOptions = { [vendor]: { [key]: given === true ? byDefault : given } };
  const providerOptions = { ...options.providerOptions, [vendor]: others };
  if (!mark[vendor]?.[key]) return { ...options, providerOptions };
  // These packages join the user's messages into one turn again.
  const messages = /anthropic|bedrock/i.test(provider) ? options.prompt.flatMap(inBlocks) : options.prompt;
  // The user's last words may differ in the next request. What comes before them stays the same.
  const last = messages.length - 1;
  const lastOther = messages.findLastIndex(({ role }) => role !== "user");
  const firstMarked = Math.max(lastOther, last - 2);
  const prompt = messages.map((message, index) =>
    index >= firstMarked || (index === 0 && message.role === "system")
      ? { ...message, providerOptions: mark }
      : message,
  );
  return { ...options, prompt, providerOptions };
}

/** A long message of the user as several, so that a mark can stand inside its text. */
function inBlocks(message: PromptMessage): PromptMessage[] {
  if (message.role !== "user") return [message];
  const last = message.content.at(-1);
  const texts = last?.type === "text" ? splitAtParagraphs(last.text).filter((text) => text.trim() !== "") : [];
  if (texts.length < 2) return [message];
  return texts.map((text, at) => ({
    role: "user",
    content: [...(at === 0 ? message.content.slice(0, -1) : []), { type: "text", text }],
  }));
}
