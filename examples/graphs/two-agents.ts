// Two agents with one history, built step by step.
//   npx troupe run examples/graphs/two-agents.ts "A number-guessing game"
import { Agent, Graph, HistoryMemory } from "troupe/graph";

const memory = new HistoryMemory({ topK: 12 });
const graph = new Graph({ name: "pair" });

const instructor = graph.addNode(
  new Agent({
    name: "instructor",
    instructions: "You give brief guidance.",
    promptTemplate: "The user wants: {user_demand}",
    memory,
  }),
);
// No edge brings it {user_demand}, so that comes from the graph's input.
const assistant = graph.addNode(
  new Agent({
    name: "assistant",
    instructions: "You follow guidance.",
    promptTemplate: "The user wants: {user_demand}\nGuidance: {instructor_guidance}",
    memory,
  }),
);

graph.edgeFromEntry(instructor, { user_demand: "What the user wants" });
graph.addEdge(instructor, assistant, { instructor_guidance: "How to go about it" });
graph.edgeToExit(assistant, { assistant_response: "The result" });

export const idea = "A number-guessing game";
export default graph;
