import { HumanMessage, SystemMessage, trimMessages } from "@langchain/core/messages";
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { benchWindow, windowLimits } from "../../work.mjs";
import { chat, model } from "./chat.mjs";

const system = new SystemMessage("You are Ann.");
const tokenCounter = (messages) => messages.reduce((sum, { content }) => sum + content.length / 4 + 4, 0);
const trimming = { maxTokens: windowLimits.langgraphTokens, strategy: "last", startOn: "human", tokenCounter };
// Cheaper than MessagesAnnotation, which looks at the id of every message.
const State = Annotation.Root({
  messages: Annotation({ reducer: (list, more) => list.concat(more), default: () => [] }),
});

await benchWindow(model, async (prompts) => {
  const graph = new StateGraph(State)
    .addNode("ask", ({ messages }) => ({ messages: [new HumanMessage(prompts[messages.length / 2])] }))
    .addNode("reply", async ({ messages }) => {
      const recent = await trimMessages(messages.slice(-windowLimits.peerMessages), trimming);
      return { messages: [await chat.invoke([system, ...recent])] };
    })
    .addEdge(START, "ask")
    .addEdge("ask", "reply")
    .addConditionalEdges("reply", ({ messages }) => (messages.length < 2 * prompts.length ? "ask" : END))
    .compile();
  const { messages } = await graph.invoke({ messages: [] }, { recursionLimit: 2 * prompts.length + 1 });
  return messages.filter(({ type }) => type === "ai").map(({ text }) => text);
});
