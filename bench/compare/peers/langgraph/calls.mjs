import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { benchCalls } from "../../work.mjs";
import { chat, model } from "./chat.mjs";

const graph = new StateGraph(Annotation.Root({ prompts: Annotation(), replies: Annotation() }))
  .addNode("askAll", async ({ prompts }) => {
    const replies = [];
    for (const prompt of prompts) replies.push((await chat.invoke(prompt)).text);
    return { replies };
  })
  .addEdge(START, "askAll")
  .compile();

await benchCalls(model, async (prompts) => (await graph.invoke({ prompts })).replies);
