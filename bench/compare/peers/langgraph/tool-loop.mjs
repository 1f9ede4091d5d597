import { tool } from "@langchain/core/tools";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { z } from "zod";
import { benchToolLoop, lookup, textFor } from "../../work.mjs";
import { chat, model } from "./chat.mjs";

const tools = [tool(({ index }) => textFor(index), { ...lookup, schema: z.object({ index: z.number() }) })];
const withTools = chat.bindTools(tools);
const graph = new StateGraph(MessagesAnnotation)
  .addNode("agent", async ({ messages }) => ({ messages: [await withTools.invoke(messages)] }))
  .addNode("tools", new ToolNode(tools))
  .addEdge(START, "agent")
  .addConditionalEdges("agent", toolsCondition)
  .addEdge("tools", "agent")
  .compile();

await benchToolLoop(model, async (content) => {
  const { messages } = await graph.invoke({ messages: [{ role: "user", content }] }, { recursionLimit: 500 });
  return messages.at(-1).text;
});
