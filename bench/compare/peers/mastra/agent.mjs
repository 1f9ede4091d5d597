import { Agent } from "@mastra/core/agent";
import { startModel } from "../../work.mjs";

export const model = await startModel();

export function createAsk(options) {
  const server = { providerId: "stand-in", modelId: model.model, url: model.baseURL, apiKey: model.apiKey };
  const agent = new Agent({ id: "ann", name: "Ann", instructions: "You are Ann.", model: server, ...options });
  return async (prompt) => (await agent.stream(prompt, { maxSteps: 250 })).text;
}
