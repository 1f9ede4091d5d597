import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Action, Role, Team } from "troupe";
import { Agent, Graph, LogicSwitch, Loop, StateGraph } from "troupe/graph";
import { GeneratorVerifier, OrchestratorWorkers, RoundTable } from "troupe/patterns";
import { scriptedModel } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test } from "vitest";
import { protocol } from "../../src/agent/runnable.js";
import { diagramSchema } from "../../src/diagram/diagram.js";
import { Routing } from "../../src/team/validation/routing.js";
import { checkout } from "../support/cli.js";
import { sampleOf } from "../support/server.js";
import { agent, any, byRegex, counter, edges, graph, literal, map, node, pass, save } from "../support/workflows.js";

const { config } = scriptedModel(({ schema }) => (schema ? sampleOf(schema) : "1. text\n```python\nx = 1\n```"));
const saved = () => JSON.parse(readFileSync("saved/team.json", "utf8"));
const journal = () =>
  readFileSync("saved/journal.jsonl", "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** Runs it, and checks its events against its diagram and its journal. Gives each execution of a node as "from,from>node". */
async function firingsOf(flow, input, options = {}) {
  const starts = [];
  const onEvent = (event) => event.type === "nodeStart" && starts.push(event);
  const { reason } = await flow.run(input, { config, storage: "saved", onEvent, human: () => "ACCEPT", ...options });
  expect([reason, starts.length > 0]).toEqual(["done", true]);

  const { nodes, edges } = diagramSchema.parse(saved().diagram);
  const kinds = new Map(nodes.map(({ id, kind }) => [id, kind]));
  expect([kinds.size, kinds.get("<entry>")]).toEqual([nodes.length, "port"]);
  expect(nodes.filter(({ parent }) => parent && kinds.get(parent) !== "group")).toEqual([]);
  const isEnd = (id) => kinds.has(id) && kinds.get(id) !== "group";
  expect(edges.filter(({ from, to }) => !isEnd(from) || !isEnd(to))).toEqual([]);
  const isDrawn = (id) => kinds.has(id) || isEnd(id.replace(/\.[^.]+$/, "")) || id.startsWith("action.");
  expect(starts.flatMap(({ node, from }) => [node, ...from]).filter((id) => !isDrawn(id))).toEqual([]);

  const recorded = new Map(journal().map(({ path, from }) => [path, from]));
  expect(starts.map(({ step }) => recorded.get(step))).toEqual(starts.map(({ from }) => from));
  return starts.map(({ node, from }) => `${from}>${node}`.replace("<entry>", "entry"));
}

const links = (text) => text.split(" ").map((pair) => [...pair.split(">"), []]);
const idle = (...names) => Object.fromEntries(names.map((name) => [name, () => {}]));
const examples = (folder) => readdirSync(join(checkout, "examples", folder)).map((name) => `${folder}/${name}`);

describe("every node of a run is in its diagram", () => {
  test.each([...examples("graphs"), ...examples("patterns")])("%s", async (name) => {
    const { default: flow, idea } = await import(join(checkout, "examples", name));
    expect((await firingsOf(flow, idea?.task ?? idea))[0]).toMatch(/^entry>/);
  });

  test.each([
    ["research", "entry>Topic Topic>Planner Planner>Researcher Researcher>Editor"],
    ["review-loop", "entry>Writer Writer>Reviewer Reviewer>Result"],
  ])("workflows/%s.yaml", async (name, expected) => {
    const flow = await loadWorkflow(join(checkout, `examples/workflows/${name}.yaml`));
    expect((await firingsOf(flow, "task")).join(" ")).toBe(expected);
  });
});

describe("what woke a node", () => {
  const loopOf = (options = {}, nodes = idle("a", "b")) =>
    new Loop({ name: "loop", maxIterations: 2, nodes, edges: links("controller>a a>b b>controller"), ...options });
  const between = (middle, name = middle.name) =>
    new Graph({
      nodes: { ...idle("last"), first: () => ({ message: "m" }), [name]: middle },
      edges: [["entry", "first", []], ["first", name], ...links(`${name}>last last>exit`)],
    });
  const machine = () =>
    new StateGraph()
      .addNode("up", ({ n = 0 }) => ({ n: n + 1 }))
      .addNode("end", () => {})
      .addEdge("up", "up", ({ n }) => n < 2)
      .addEdge("up", "end")
      .setEntry("up");
  const members = [
    { name: "Dr. A", role: "r" },
    { name: "B", role: "r" },
  ];
  const sub = (id, inner) => node("subgraph", id, { type: "config", config: inner });

  test.each(
    Object.entries({
      "a join, without the route that was not chosen": [
        () =>
          new Graph({
            nodes: {
              pick: new LogicSwitch({ name: "pick", routes: { a: () => true, b: () => false } }),
              ...idle("a", "b", "join"),
            },
            edges: links("entry>pick pick>a pick>b a>join b>join entry>join join>exit"),
          }),
        "entry>pick pick>a a,entry>join",
      ],
      "a nested graph": [
        () => between(new Graph({ name: "in", nodes: idle("a"), edges: links("entry>a a>exit entry>exit") })),
        "entry>first first>in.a in.a,first>last",
      ],
      "a loop": [
        () => between(loopOf()),
        "entry>first first>loop.a loop.a>loop.b loop.b>loop.a loop.a>loop.b loop.b>last",
      ],
      "a loop with a condition, alone": [
        () => loopOf({ terminateCondition: () => false }),
        "entry>loop.a loop.a>loop.b loop.b>loop.controller loop.b>loop.a loop.a>loop.b",
      ],
      "a loop that is broken off": [
        () => between(loopOf({ edges: links("controller>a a>b b>controller a>terminate") })),
        "entry>first first>loop.a loop.a>last",
      ],
      "a state machine as a node": [
        () => between(machine(), "m"),
        "entry>first first>m first>m.up m.up>m.up m.up>m.end m>last",
      ],
      "a state machine in a role's action in a node": [
        () => between(new Role({ name: "R", actions: [machine().asAction({ input: () => ({ n: 1 }) })] }), "action"),
        "entry>first first>action first>action.up action.up>action.end action>last",
      ],
      "a generator and a verifier": [
        () => new GeneratorVerifier({ maxRevisions: 1 }),
        "entry>generator generator>verifier verifier>generator generator>verifier",
      ],
      "an orchestrator": [
        () => new OrchestratorWorkers(),
        "entry>split split>workers split>workers.1 workers>synthesize",
      ],
      "a round table": [
        () => new RoundTable({ members, rounds: 2, terminateCondition: () => false }),
        "entry>Dr. A Dr. A>B B>after round after round>Dr. A Dr. A>B B>summary",
      ],
      "a workflow, without a false condition or an edge that only carries": [
        () =>
          loadWorkflow(
            save(
              graph(
                [pass("A"), literal("B"), literal("C"), literal("D"), pass("E")],
                edges("A>B A>C A>D A>E", { trigger: false }, "B>E", any("never"), "C>E D>E"),
              ),
            ),
          ),
        "entry>A A>B A>C A>D C,D>E",
      ],
      "a workflow's loop": [
        () =>
          loadWorkflow(
            save(
              graph([pass("A"), counter("N", 2), pass("B"), pass("Z")], edges("A>B A>N B>A N>A N>Z"), { end: ["Z"] }),
            ),
          ),
        "entry>A A>N A>B B>A A>N A>B N>Z",
      ],
      "subgraphs that fan out": [
        () =>
          loadWorkflow(
            save(
              graph(
                [literal("A", "x y"), sub("S", graph([sub("T", graph([agent("I")]))])), pass("Z")],
                edges("A>S", map(byRegex("\\w"), { max_parallel: 1 }), "S>Z"),
              ),
            ),
          ),
        "entry>A A>S A>S.T A>S.T.I A>S.T A>S.T.I S>Z",
      ],
      "a vote": [
        () => loadWorkflow(save({ nodes: [agent("A"), agent("B")], is_majority_voting: true })),
        "entry>A entry>B",
      ],
    }),
  )("%s", async (_, [make, expected]) => {
    const flow = await make();
    expect((await firingsOf(flow, flow instanceof Graph ? {} : "task")).join(" ")).toBe(expected);
  });

  test("is the same after a resume, which a damaged diagram does not stop", async () => {
    const nodes = { ...idle("a"), b: new Agent({ name: "b", is_human: true }) };
    const flow = between(loopOf({}, nodes));
    const { questions } = await flow.run({}, { config, storage: "saved", human: () => undefined });
    writeFileSync("saved/team.json", JSON.stringify({ ...saved(), diagram: { nodes: 7 } }));
    expect(questions).toHaveLength(1);
    expect((await firingsOf(flow, undefined, { recoverPath: "saved" })).join(" ")).toBe(
      "loop.a>loop.b loop.b>loop.a loop.a>loop.b loop.b>last",
    );
  });
});

test("a team with more edges than are wanted is drawn with none", () => {
  const speaker = (name) =>
    new Role({ name, watch: ["UserRequirement", "Say"], actions: [new Action({ name: "Say" })] });
  const wiring = new Routing(new Team().hire([speaker("A"), speaker("B")])[protocol].execution().state);
  expect(wiring.diagram(4).edges.map(({ from, to }) => from + to)).toEqual(["<entry>A", "<entry>B", "AB", "BA"]);
  expect(wiring.diagram(3)).toEqual({ nodes: wiring.diagram().nodes, edges: [] });
});
