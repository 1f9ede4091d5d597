// A reusable phase of your own, as a subclass of Loop.
//   npx troupe run examples/graphs/own-phase.ts --json
import { Agent, Graph, HistoryMemory, LogicSwitch, Loop } from "troupe/graph";

interface PhaseOptions {
  name: string;
  maxTurns: number;
  phaseInstructions: string;
  instructor: string;
  assistant: string;
  pullKeys: string[];
  pushKeys: string[];
}

class Phase extends Loop {
  constructor(options: PhaseOptions) {
    const { name, maxTurns, phaseInstructions, pullKeys, pushKeys } = options;
    super({ name, maxIterations: maxTurns, pullKeys, pushKeys });
    const isOdd = (_: unknown, { current_iteration }: Record<string, unknown>): boolean =>
      Number(current_iteration) % 2 === 1;
    const turn = this.addNode(new LogicSwitch({ name: "turn", routes: { instructor: isOdd }, otherwise: "assistant" }));
    const memory = new HistoryMemory({ topK: 12 });
    this.edgeFromController(turn, []);
    for (const side of ["instructor", "assistant"] as const) {
      const agent = this.addNode(
        new Agent({ name: side, instructions: [options[side], phaseInstructions], memory, pullKeys, pushKeys }),
      );
      this.addEdge(turn, agent, []).edgeToController(agent, []);
    }
  }
}

const graph = new Graph({
  name: "drafting",
  attributes: { task: "Describe a number-guessing game", draft: "", plan: "" },
});
const phase = graph.addNode(
  new Phase({
    name: "phase",
    maxTurns: 4,
    phaseInstructions: "Keep the draft under fifty words.",
    instructor: "You plan.",
    assistant: "You write.",
    pullKeys: ["task", "draft", "plan"],
    pushKeys: ["draft", "plan"],
  }),
);
export default graph.edgeFromEntry(phase, []).edgeToExit(phase, []);
