import type { AiSdkModel, ProviderOptions } from "./language-model.js";

/** The API behind a model, where its options differ from those of others. */
export interface Vendor {
  readonly api: "anthropic" | "bedrock" | "google" | "openai";
  /** The name in `providerOptions` that the model reads. */
  readonly name: string;
}

export function vendorOf({ provider }: AiSdkModel, given: ProviderOptions): Vendor | undefined {
  // Vertex and Azure read only the first of their names that has options.
  const firstGiven = (host: string, ...names: string[]): string | undefined =>
    provider.includes(host) ? names.find((name) => given[name]) : undefined;
  if (provider.includes("anthropic")) return { api: "anthropic", name: "anthropic" };
  if (provider === "amazon-bedrock") return { api: "bedrock", name: "bedrock" };
  if (provider.startsWith("google"))
    return { api: "google", name: firstGiven("vertex", "googleVertex", "vertex") ?? "google" };
  if (/^(openai|azure)\./.test(provider))
    return { api: "openai", name: firstGiven("azure.responses", "azure") ?? "openai" };
  return undefined;
}
