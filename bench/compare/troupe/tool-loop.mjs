import { Role, tool } from "troupe";
import { z } from "zod";
import { benchToolLoop, lookup, startModel, textFor } from "../work.mjs";
import { configFor, Do } from "./shared.mjs";

const model = await startModel();
const tools = [tool({ ...lookup, input: z.object({ index: z.number() }), run: ({ index }) => textFor(index) })];
const search = new Do("Search", (ctx) => ctx.ask(ctx.news[0].content, { tools, maxToolRounds: 250 }));

await benchToolLoop(model, async (prompt) => {
  const reply = await new Role({ name: "Ann", actions: [search] }).run(prompt, { config: configFor(model) });
  return reply.content;
});
