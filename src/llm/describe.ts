import { z } from "zod";
import { findVendor } from "../config/api-types.js";
import type { LlmSettings } from "../config/schema.js";
import type { Model } from "./models.js";
import { knownFacts } from "./registry.js";

/** What is known of a model without calling it. An unknown field is left out. */
export interface ModelInfo {
  readonly name: string;
  /** How many tokens a prompt and its answer may have together. */
  readonly window?: number;
  /** How many billions of parameters it has. */
  readonly billions?: number;
  /** Whether it accepts images. */
  readonly seesImages?: boolean;
}

export const modelInfoSchema = z.object({
  name: z.string(),
  window: z.number().optional(),
  billions: z.number().optional(),
  seesImages: z.boolean().optional(),
}) satisfies z.ZodType<ModelInfo>;

const visionNames = /gpt-(4o|4\.1|5)(?!.*audio)|claude-(?!2|v|instant)|gemini|llava|pixtral|vision|(?<![a-z])vl\b/i;

export async function describeModel({ llm, window }: Model): Promise<ModelInfo> {
  const name = llm.model;
  const facts = await knownFacts(llm);
  if (facts) return { name, window: facts.window, billions: billionsIn(facts.fullName), seesImages: facts.seesImages };
  return {
    name,
    window: Number.isFinite(window.size) ? window.size : await listedWindow(llm),
    billions: billionsIn(name),
    seesImages: visionNames.test(name) || undefined,
  };
}

async function listedWindow({ model, pricing_plan, base_url }: LlmSettings): Promise<number | undefined> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  const seller = findVendor(base_url) && !pricing_plan ? { providerApiUrl: base_url } : undefined;
  return calcPrice({}, pricing_plan ?? model, seller)?.model.context_window;
}

/** The size in a name such as qwen3:8b, mixtral-8x7b or SmolLM2-360M. */
function billionsIn(model: string): number | undefined {
  const name = model.split(/[\\/]/).at(-1) as string;
  const [, experts = 1, billions] = /(?<![a-z\d.])e?(?:(\d+)x)?(\d+(?:\.\d+)?)b(?![a-z\d])/i.exec(name) ?? [];
  if (billions !== undefined) return Number(experts) * Number(billions);
  // With fewer digits it is the window, as in "-1m".
  const [, millions] = /(?<![a-z\d.])(\d{2,4})m(?![a-z\d])/i.exec(name) ?? [];
  return millions === undefined ? undefined : Number(millions) / 1000;
}
