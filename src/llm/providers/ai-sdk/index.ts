import type { LlmSettings } from "../../../config/schema.js";
import { TroupeError } from "../../../util/errors.js";
import type { Provider } from "../../provider.js";
import type { AiSdkModel } from "./language-model.js";

/**
 * Makes a provider of a language model of the AI SDK, for `registerProvider`.
 * With a function, such as `(llm) => google(llm.model)`, the config picks the model.
 */
export function fromLanguageModel(
  model: AiSdkModel | ((llm: LlmSettings) => AiSdkModel | PromiseLike<AiSdkModel>),
): Provider {
  if (typeof model !== "function") checkModel(model);
  else if ("languageModel" in model)
    throw invalid("an AI SDK provider. Pass one of its models, or a function such as (llm) => google(llm.model).");
  return {
    takesTools: true,
    takesFiles: true,
    async complete(request, call) {
      // Loaded on first use, so importing Troupe does not pay for it.
      const { complete, warnOfFixedSettings } = await import("./complete.js");
      if (typeof model === "function") return complete(checkModel(await model(request.llm)), request, call);
      warnOfFixedSettings(model, request.llm, call);
      return complete(model, request, call);
    },
  };
}

function checkModel(model: AiSdkModel): AiSdkModel {
  if (typeof model?.doStream !== "function" || typeof model.doGenerate !== "function")
    throw invalid('no language model. Pass one from an AI SDK package, such as google("gemini-2.5-flash").');
  if (model.specificationVersion !== "v3" && model.specificationVersion !== "v4")
    throw invalid(`a model of specification ${model.specificationVersion}. Use a release of its package for v3 or v4.`);
  return model;
}

function invalid(what: string): TroupeError {
  return new TroupeError("INVALID_ARGUMENT", `fromLanguageModel() was given ${what}`);
}
