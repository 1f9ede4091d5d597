import { BaseLanguageModel } from "@langchain/core/language_models/base";
import { ChatOpenAI } from "@langchain/openai";
import { startModel } from "../../work.mjs";

export const model = await startModel();
export const chat = new ChatOpenAI({
  model: model.model,
  apiKey: model.apiKey,
  configuration: { baseURL: model.baseURL },
  streaming: true,
});

// With `streaming`, `invoke` also counts tokens, with a tokenizer that it downloads. The server has counted them.
BaseLanguageModel.prototype.getNumTokens = async () => 0;
