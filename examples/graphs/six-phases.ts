// Six phases in a row, which only talk. examples/chatdev-lite.ts also writes the program and runs it.
//   npx troupe run examples/graphs/six-phases.ts --json
import { Graph, InstructorAssistantGraph } from "troupe/graph";

const pushKeys = [
  "modality",
  "language",
  "codes",
  "unimplemented_file",
  "test_reports",
  "error_summary",
  "requirements",
  "manual",
];
const phases = [
  ["demand_analysis", "CEO", "CPO", 3, "Decide the kind of product."],
  ["language_choose", "CEO", "CTO", 3, "Choose the language."],
  ["coding", "CTO", "Programmer", 1, "Write the code."],
  ["code_complete", "CTO", "Programmer", 3, "Fill in what is missing."],
  ["coding_test", "Test Engineer", "Programmer", 1, "Say what could fail."],
  ["manual", "CEO", "CPO", 1, "Write the manual."],
] as const;

const graph = new Graph({
  name: "company",
  attributes: { task: "A basic Gomoku game", ...Object.fromEntries(pushKeys.map((key) => [key, ""])) },
});
const side = (roleName: string) => ({ roleName, instructions: "You are the {role_name} of a software company." });

let last = "entry";
for (const [name, instructor, assistant, maxTurns, phaseInstructions] of phases) {
  graph.addNode(
    new InstructorAssistantGraph({
      name,
      instructor: side(instructor),
      assistant: side(assistant),
      maxTurns,
      phaseInstructions,
      pushKeys,
    }),
  );
  graph.addEdge(last, name, []);
  last = name;
}
export default graph.edgeToExit(last, []);
