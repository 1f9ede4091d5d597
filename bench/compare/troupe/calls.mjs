import { Role } from "troupe";
import { benchCalls, startModel } from "../work.mjs";
import { configFor, Do } from "./shared.mjs";

const model = await startModel();

await benchCalls(model, async (prompts) => {
  const replies = [];
  const askAll = new Do("AskAll", async (ctx) => {
    for (const prompt of prompts) replies.push(await ctx.ask(prompt));
    return "done";
  });
  await new Role({ name: "Ann", actions: [askAll] }).run("go", { config: configFor(model) });
  return replies;
});
