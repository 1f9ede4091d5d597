// A switch gives two agents their turns, and they share their work through attributes.
//   npx troupe run examples/graphs/switch.ts --json
import { Agent, Graph, HistoryMemory, LogicSwitch, Loop } from "troupe/graph";

const shared = { memory: new HistoryMemory({ topK: 12 }), pullKeys: ["task", "draft", "plan"] };

const phase = new Loop({
  name: "phase",
  maxIterations: 4,
  pullKeys: ["task", "draft", "plan"],
  pushKeys: ["draft", "plan"],
  nodes: [
    new LogicSwitch({
      name: "turn",
      routes: { assistant: (_, { current_iteration }) => Number(current_iteration) % 2 === 1 },
      otherwise: "instructor",
    }),
    new Agent({
      name: "assistant",
      promptTemplate: "Task: {task}\nImprove this draft: {draft}",
      pushKeys: ["draft"],
      ...shared,
    }),
    new Agent({
      name: "instructor",
      promptTemplate: "Task: {task}\nDraft: {draft}\nUpdate this plan: {plan}",
      pushKeys: ["plan", "draft"],
      ...shared,
    }),
  ],
  edges: [
    ["controller", "turn", []],
    ["turn", "assistant", []],
    ["turn", "instructor", []],
    ["assistant", "controller", []],
    ["instructor", "controller", []],
  ],
});

export default new Graph({
  name: "drafting",
  attributes: { task: "Describe a number-guessing game", draft: "", plan: "" },
  nodes: [phase],
  edges: [
    ["entry", "phase", []],
    ["phase", "exit", []],
  ],
});
