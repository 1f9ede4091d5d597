// The same kind of phase, ready-made.
//   npx troupe run examples/graphs/instructor-assistant.ts --json
import { Graph, InstructorAssistantGraph } from "troupe/graph";

const graph = new Graph({
  name: "drafting",
  attributes: { task: "Describe a number-guessing game", draft: "", plan: "" },
});

const phase = graph.addNode(
  new InstructorAssistantGraph({
    name: "phase",
    maxTurns: 4,
    phaseInstructions: "Keep the draft under fifty words.",
    instructor: {
      roleName: "Instructor",
      instructions: "You plan.",
      promptTemplate: "Task: {task}\nDraft: {draft}\nUpdate this plan: {plan}",
    },
    assistant: {
      roleName: "Assistant",
      instructions: "You write.",
      promptTemplate: "Task: {task}\nImprove this draft: {draft}",
    },
    pullKeys: ["task", "draft", "plan"],
    pushKeys: ["draft", "plan"],
  }),
);
export default graph.edgeFromEntry(phase, []).edgeToExit(phase, []);
