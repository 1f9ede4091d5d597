import type { LlmSettings } from "../../../config/schema.js";
import type { ModelCall } from "../../provider.js";
import type { AiSdkModel, CallOptions, VendorOptions } from "./language-model.js";
import type { Vendor } from "./vendor.js";

type Effort = NonNullable<CallOptions["reasoning"]>;

/** In tokens, for the models that take a budget and no level. */
const budgets = { none: 0, low: 2048, medium: 8192, high: 16_384 };
// These lists hold only older models, so a new one gets the current form.
const claudeWithBudget = /claude-(3|(opus|sonnet|haiku)-4(?![-.][6-9](?!\d)))/;
const geminiWithBudget = /gemini-[12][.-]/;
const geminiWithMinimal = /gemini-3(\.[1-6])?-flash/;

const forV3: Record<Vendor["api"], (modelId: string, effort: Effort) => VendorOptions> = {
  anthropic: forAnthropic,
  bedrock: (modelId, effort) => ({ reasoningConfig: forBedrock(modelId, effort) }),
  google: (modelId, effort) => ({
    thinkingConfig: { ...forGemini(modelId, effort), includeThoughts: effort !== "none" },
  }),
  openai: (_, effort) => ({ reasoningEffort: effort }),
};

/** The options that stand for `think`. V4 has one for all vendors. In V3, each vendor has its own. */
export function thinkOptions(
  { specificationVersion, provider, modelId }: AiSdkModel,
  vendor: Vendor | undefined,
  think: LlmSettings["think"],
  call: ModelCall,
): Pick<CallOptions, "reasoning" | "providerOptions"> {
  if (think === undefined) return {};
  const effort = typeof think === "boolean" ? (think ? "medium" : "none") : think;
  if (specificationVersion === "v4") {
    if (vendor?.api !== "google" || effort === "none") return { reasoning: effort };
    // Gemini shows its reasoning only on request.
    return { reasoning: effort, providerOptions: { [vendor.name]: { thinkingConfig: { includeThoughts: true } } } };
  }
  if (vendor) return { providerOptions: { [vendor.name]: forV3[vendor.api](modelId, effort) } };
  call.warn(`think has no effect on ${modelId}, since Troupe knows no such option of ${provider}. Set it in params.`);
  return {};
}

function forAnthropic(modelId: string, effort: Effort): VendorOptions {
  if (effort === "none") return { thinking: { type: "disabled" } };
  if (claudeWithBudget.test(modelId)) return { thinking: { type: "enabled", budgetTokens: budgets[effort] } };
  return { thinking: { type: "adaptive", display: "summarized" }, effort };
}

function forBedrock(modelId: string, effort: Effort): VendorOptions {
  if (effort === "none") return { type: "disabled" };
  if (claudeWithBudget.test(modelId)) return { type: "enabled", budgetTokens: budgets[effort] };
  if (modelId.includes("claude")) return { type: "adaptive", display: "summarized", maxReasoningEffort: effort };
  return { type: "enabled", maxReasoningEffort: effort };
}

/** A model that cannot stop thinking gets its lowest setting. */
function forGemini(modelId: string, effort: Effort): VendorOptions {
  const minBudget = modelId.includes("-pro") ? 128 : 0;
  if (geminiWithBudget.test(modelId)) return { thinkingBudget: Math.max(budgets[effort], minBudget) };
  if (effort === "none") return { thinkingLevel: geminiWithMinimal.test(modelId) ? "minimal" : "low" };
  return { thinkingLevel: effort };
}
