// A loop whose agents talk along its edges, declared in one object.
//   npx troupe run examples/graphs/dialog-loop.ts "A number-guessing game"
import { Agent, Graph, HistoryMemory, Loop } from "troupe/graph";

const memory = new HistoryMemory({ topK: 12 });

const dialog = new Loop({
  name: "dialog",
  maxIterations: 4,
  initialMessages: { assistant_response: "Nothing yet." },
  nodes: [
    new Agent({
      name: "assistant",
      instructions: "You follow guidance.",
      promptTemplate: "The user wants: {user_demand}\nGuidance: {instructor_guidance}",
      memory,
    }),
    new Agent({
      name: "instructor",
      instructions: "You name the next improvement.",
      promptTemplate: "The user wants: {user_demand}\nSo far: {assistant_response}",
      memory,
    }),
  ],
  edges: [
    ["controller", "instructor", ["user_demand", "assistant_response"]],
    ["instructor", "assistant", { instructor_guidance: "What to improve" }],
    ["assistant", "controller", { assistant_response: "The improved result" }],
  ],
});

export const idea = "A number-guessing game";
export default new Graph({
  name: "conversation",
  nodes: [dialog],
  edges: [
    ["entry", "dialog", ["user_demand"]],
    ["dialog", "exit", ["assistant_response"]],
  ],
});
