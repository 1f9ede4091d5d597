import { benchCalls } from "../../work.mjs";
import { createAsk, model } from "./agent.mjs";

const ask = createAsk({});

await benchCalls(model, async (prompts) => {
  const replies = [];
  for (const prompt of prompts) replies.push(await ask(prompt));
  return replies;
});
