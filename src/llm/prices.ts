import { capabilitiesOf, findVendor } from "../config/api-types.js";
import type { LlmSettings } from "../config/schema.js";
import type { ModelReply } from "./provider.js";

export type Pricer = (usage: NonNullable<ModelReply["usage"]>) => number;

const pricers = new WeakMap<LlmSettings, Promise<Pricer | undefined>>();

/** How to price a model's calls in US dollars, or undefined if its price is unknown. */
export function loadPricer(llm: LlmSettings): Promise<Pricer | undefined> {
  const pricer = pricers.get(llm) ?? findPricer(llm);
  pricers.set(llm, pricer);
  return pricer;
}

async function findPricer(llm: LlmSettings): Promise<Pricer | undefined> {
  const { input_price: input, output_price: output, cached_input_price: cached = input } = llm;
  if (input !== undefined && output !== undefined && cached !== undefined) {
    return ({ inputTokens, outputTokens, cachedInputTokens = 0 }) =>
      ((inputTokens - cachedInputTokens) * input + cachedInputTokens * cached + outputTokens * output) / 1e6;
  }
  if (runsOnOwnMachine(llm) && !llm.pricing_plan) return () => 0;

  const { calcPrice } = await import("@pydantic/genai-prices");
  // Behind a gateway only the model's name is left to go by. A vendor's own list is never replaced by another's.
  const seller = findVendor(llm.base_url) && !llm.pricing_plan ? { providerApiUrl: llm.base_url } : undefined;
  const lookUp = ({ inputTokens, outputTokens, cachedInputTokens = 0 }: Parameters<Pricer>[0]): number | undefined => {
    const usage = { input_tokens: inputTokens, output_tokens: outputTokens, cache_read_tokens: cachedInputTokens };
    return calcPrice(usage, llm.pricing_plan ?? llm.model, seller)?.total_price;
  };
  const isListed = lookUp({ inputTokens: 1, outputTokens: 1 }) !== undefined;
  return isListed ? (usage) => lookUp(usage) as number : undefined;
}

function runsOnOwnMachine({ api_type, model, base_url = "" }: LlmSettings): boolean {
  const isCloud = /[:-]cloud$/.test(model) || URL.parse(base_url)?.hostname === "ollama.com";
  return Boolean(capabilitiesOf(api_type).isFree) && !isCloud;
}
