import type { AiSdkModel, CallOptions, ProviderOptions, VendorOptions } from "./language-model.js";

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
  const last = options.prompt.length - 1;
  const endsWithUser = options.prompt[last]?.role === "user";
  const prompt = options.prompt.map((message, index) => {
    // The user's last message may differ in the next request. The history before it stays the same.
    const isMarked =
      (index === 0 && message.role === "system") || index === last || (index === last - 1 && endsWithUser);
    return isMarked && mark[vendor]?.[key] ? { ...message, providerOptions: mark } : message;
  });
  return { ...options, prompt, providerOptions: { ...options.providerOptions, [vendor]: others } };
}
