import { Agent, OpenAIChatCompletionsModel, Runner, setTracingDisabled } from "@openai/agents";
import OpenAI from "openai";
import { startModel } from "../../work.mjs";

setTracingDisabled(true);
export const model = await startModel();
const client = new OpenAI({ baseURL: model.baseURL, apiKey: model.apiKey });
const runner = new Runner({ tracingDisabled: true });

export function askerWith(tools) {
  const agent = new Agent({ name: "Ann", model: new OpenAIChatCompletionsModel(client, model.model), tools });
  return async (prompt) => {
    const result = await runner.run(agent, prompt, { stream: true, maxTurns: 250 });
    await result.completed;
    return result.finalOutput;
  };
}
