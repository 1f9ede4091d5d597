import { benchCalls } from "../../work.mjs";
import { complete, model } from "./shared.mjs";

await benchCalls(model, async (prompts) => {
  const replies = [];
  for (const content of prompts) replies.push((await complete([{ role: "user", content }])).content);
  return replies;
});
