import { TokenLimiterProcessor } from "@mastra/core/processors";
import { benchWindow, windowLimits } from "../../work.mjs";
import { createAsk, model } from "./agent.mjs";

const ask = createAsk({
  inputProcessors: [new TokenLimiterProcessor({ limit: windowLimits.mastraTokens, trimMode: "contiguous" })],
});

// The history is a plain list. Mastra's Memory would also write each message to a store.
await benchWindow(model, async (prompts) => {
  const messages = [];
  for (const content of prompts) {
    messages.push({ role: "user", content });
    messages.push({ role: "assistant", content: await ask(messages.slice(-windowLimits.peerMessages)) });
  }
  return messages.filter(({ role }) => role === "assistant").map(({ content }) => content);
});
