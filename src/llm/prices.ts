import { capabilitiesOf, findVendor } from "../config/api-types.js";
import type { LlmBlock, LlmSettings } from "../config/schema.js";
import { outsideRuns } from "../run/run.js";
import type { ModelUsage } from "./provider.js";

export type Pricer = (usage: ModelUsage) => number;

/** Anthropic and OpenAI bill a write to the cache at this multiple of the input price. */
const cacheWriteFactor = 1.25;
const pricers = new WeakMap<LlmSettings, Promise<Pricer | undefined>>();

/** How to price a model's calls in US dollars, or undefined if its price is unknown. */
export function loadPricer(llm: LlmSettings): Promise<Pricer | undefined> {
  // A promise refers to the run in which it was made, and would keep that until a full garbage collection.
  const pricer = pricers.get(llm) ?? outsideRuns(() => findPricer(llm));
  pricers.set(llm, pricer);
  return pricer;
}

/** Undefined unless the config sets prices. */
export function configuredPricer(llm: Readonly<LlmBlock>): Pricer | undefined {
  const { input_price: input, output_price: output } = llm;
  if (input === undefined || output === undefined) return undefined;
  const { cached_input_price: read = input, cache_write_price: write = input * cacheWriteFactor } = llm;
  return ({ inputTokens, outputTokens, cachedInputTokens = 0, cacheWriteTokens = 0 }) => {
    const fresh = inputTokens - cachedInputTokens - cacheWriteTokens;
    return (fresh * input + cachedInputTokens * read + cacheWriteTokens * write + outputTokens * output) / 1e6;
  };
}

async function findPricer(llm: LlmSettings): Promise<Pricer | undefined> {
  const configured = configuredPricer(llm);
  if (configured) return configured;
  if (runsOnOwnMachine(llm) && !llm.pricing_plan) return () => 0;

  const { calcPrice } = await import("@pydantic/genai-prices");
  // Behind a gateway only the model's name is left to go by. A vendor's own list is never replaced by another's.
  const seller = findVendor(llm.base_url) && !llm.pricing_plan ? { providerApiUrl: llm.base_url } : undefined;
  const lookUp = ({
    inputTokens,
    outputTokens,
    cachedInputTokens = 0,
    cacheWriteTokens = 0,
  }: ModelUsage): number | undefined => {
    const usage = {
      input_tokens: inputTokens,
      output_tokens: outputTokens,
      cache_read_tokens: cachedInputTokens,
      cache_write_tokens: cacheWriteTokens,
    };
    return calcPrice(usage, llm.pricing_plan ?? llm.model, seller)?.total_price;
  };
  const isListed = lookUp({ inputTokens: 1, outputTokens: 1 }) !== undefined;
  return isListed ? (usage) => lookUp(usage) as number : undefined;
}

function runsOnOwnMachine({ api_type, model, base_url = "" }: LlmSettings): boolean {
  const isCloud = /[:-]cloud$/.test(model) || URL.parse(base_url)?.hostname === "ollama.com";
  return Boolean(capabilitiesOf(api_type).isFree) && !isCloud;
}
