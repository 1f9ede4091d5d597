import { createTool } from "@mastra/core/tools";
import { z } from "zod";
import { benchToolLoop, lookup, textFor } from "../../work.mjs";
import { createAsk, model } from "./agent.mjs";

const tool = createTool({
  id: lookup.name,
  description: lookup.description,
  inputSchema: z.object({ index: z.number() }),
  execute: async ({ index }) => textFor(index),
});
await benchToolLoop(model, createAsk({ tools: { [lookup.name]: tool } }));
