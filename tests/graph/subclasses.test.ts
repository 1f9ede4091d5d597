import { Action, LongTermMemory, Role } from "troupe";
import { Agent, FunctionNode, Graph, HistoryMemory, InstructorAssistantGraph, Loop, StateGraph } from "troupe/graph";
import { RoundTable } from "troupe/patterns";
import { scriptedModel } from "troupe/testing";
import { expect, test } from "vitest";

const names = `perform diagram inputKeys takenKeys outputKeys ownOptions textOf fit draw settings stateSchema prepare
  controller isLoop needs passesOn check play blank inputSchema turnsIn keep find hire compile instantiate`.split(
  /\s+/,
);

function withOwnMembers(Base) {
  const Subclass = class extends Base {};
  for (const name of names) Subclass.prototype[name] = () => expect.unreachable(`Troupe called ${name}`);
  return Subclass;
}
const create = (Base, options) => new (withOwnMembers(Base))(options);

test("subclasses of graphs, nodes and patterns may have members of any undeclared name", async () => {
  const model = scriptedModel(() => "text");
  const side = { plainText: true };
  const nodes = {
    agent: create(Agent, { name: "agent", plainText: true, memory: create(HistoryMemory) }),
    phase: create(InstructorAssistantGraph, { name: "phase", instructor: side, assistant: side }),
    table: create(RoundTable, { name: "table", rounds: 1, members: [{ name: "Ann", role: "critic" }] }),
    action: create(Action, { name: "Write", instruction: "Write." }),
    loop: create(Loop, {
      name: "loop",
      maxIterations: 2,
      nodes: [create(FunctionNode, { name: "add", run: ({ message }) => ({ message: `${message}!` }) })],
      edges: [
        ["controller", "add"],
        ["add", "controller"],
      ],
    }),
    machine: create(StateGraph, {})
      .addNode("upper", ({ message }) => ({ message: message.toUpperCase() }))
      .setEntry("upper"),
  };
  const order = ["entry", ...Object.keys(nodes), "exit"];
  const graph = create(Graph, { name: "all", nodes, edges: order.slice(1).map((to, index) => [order[index], to]) });
  expect(graph.toMermaid()).toContain("phase_assistant");
  expect((await graph.run("go", { config: model.config, storage: false })).output).toEqual({ message: "TEXT!!" });
});

test("so may a subclass of LongTermMemory", async () => {
  const model = scriptedModel(() => "Noted.");
  const longTermMemory = create(LongTermMemory, { namespace: "Ann" });
  const role = new Role({
    name: "Ann",
    longTermMemory,
    actions: [new Action({ name: "Reply", instruction: "Reply." })],
  });
  await role.run("My cat is called Miso.", { config: model.config, storage: false });
  expect(await longTermMemory.search("cat")).toMatchObject([{ content: "My cat is called Miso." }]);
});
