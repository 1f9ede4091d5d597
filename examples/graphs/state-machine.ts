// A state machine: classify a question, look up a note, and answer from it.
//   npx troupe run examples/graphs/state-machine.ts "What is Python's GIL?"
import { StateGraph } from "troupe/graph";
import { z } from "zod";

const notes = new Map([
  ["python", "In CPython, the GIL lets only one thread run bytecode at a time."],
  ["async", "An event loop runs another task whenever one awaits."],
]);

const state = z.object({
  question: z.string(),
  category: z.string().optional(),
  docs: z.array(z.string()).optional(),
  answer: z.string().optional(),
});

export const idea = "What is Python's GIL?";
export default new StateGraph({ name: "lookup", state })
  .addNode("classify", async ({ question }, ctx) => ({
    category: await ctx.ask(`What is this question about?\n${question}`, {
      schema: z.enum(["python", "async", "other"]),
    }),
  }))
  .addNode("retrieve", ({ category = "" }) => ({ docs: [notes.get(category) ?? []].flat() }))
  .addNode("synthesize", async ({ question, docs = [] }, ctx) => ({
    answer: await ctx.ask(`${docs.join("\n")}\n\nFrom that, answer in one sentence: ${question}`),
  }))
  .addEdge("classify", "retrieve")
  .addEdge("retrieve", "synthesize")
  .setEntry("classify");
