import { benchCalls } from "../../work.mjs";
import { askerWith, model } from "./agent.mjs";

const ask = askerWith({});

await benchCalls(model, async (prompts) => {
  const replies = [];
  for (const prompt of prompts) replies.push(await ask(prompt));
  return replies;
});
