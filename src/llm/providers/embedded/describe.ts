import type { LlmSettings } from "../../../config/schema.js";
import type { ModelFacts } from "../../provider.js";
import { resolveSource } from "./source.js";

/** Many models are trained for windows that would take more memory than their weights. */
export const embeddedWindow = 8192;

export function describeEmbedded({ model, context_length = embeddedWindow }: LlmSettings): ModelFacts {
  const source = resolveSource(model);
  return {
    fullName: source.kind === "published" ? source.model.name : model,
    window: context_length,
    seesImages: false,
  };
}
