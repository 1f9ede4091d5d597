import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Action, Role, Team } from "troupe";
import { Agent, Graph, LogicSwitch } from "troupe/graph";
import { OrchestratorWorkers } from "troupe/patterns";
import { scriptedModel, toolCall } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { FolderSource } from "../../src/inspector/folder-source.js";
import { serveInspector } from "../../src/inspector/server.js";
import { checkout } from "../support/cli.js";
import { connect } from "../support/inspector-api.js";
import { write } from "../support/teams.js";
import { toolOf } from "../support/tools.js";

const instructed = (name, options = {}, actionOptions = {}) =>
  new Role({
    name,
    actions: [new Action({ name: `${name}Says`, instruction: `Speak, ${name}.`, ...actionOptions })],
    ...options,
  });
const ofKind = (run, expected) => run.steps.filter(({ kind }) => kind === expected);
const fixture = (name) =>
  cpSync(join(checkout, "tests/fixtures/format-1", name), `storage/${name}`, { recursive: true });

async function inspecting() {
  const source = new FolderSource(["storage"]);
  const { url, close } = await serveInspector(0, { source, commandLine: (args) => args.join(" ") });
  onTestFinished(close);
  return connect(new URL(url));
}

test("a node is woken by what really came to it", async () => {
  const graph = new Graph({ name: "desk" });
  const [sort, yes, no] = ["sort", "yes", "no"].map((name) => graph.addNode(new Agent({ name })));
  const route = graph.addNode(new LogicSwitch({ name: "route", routes: { yes: () => true, no: () => false } }));
  graph.edgeFromEntry(sort);
  graph.addEdge(sort, route);
  for (const end of [yes, no]) {
    graph.addEdge(route, end);
    graph.edgeToExit(end);
  }
  await graph.run("Tides", { config: scriptedModel(({ role }) => ({ message: `from ${role}` })).config });
  const run = await (await inspecting()).watch();
  expect(run.messages.map(({ actor, content }) => [actor, content])).toEqual([
    ["", "Tides"],
    ["sort", "from sort"],
    ["yes", "from yes"],
  ]);
  const details = await Promise.all(ofKind(run, "node").map(run.detail));
  expect(details.map(({ actor, wokenBy }) => [actor, wokenBy.map(({ content }) => content)])).toEqual([
    ["sort", ["Tides"]],
    ["route", ["from sort"]],
    ["yes", ["from sort"]],
  ]);
});

test("in a subgraph that is fanned out, a node is woken from its own unit, and any name will do for a node", async () => {
  const agent = (id) => ({ id, type: "agent", config: { role: id } });
  const inner = { id: "inner", start: ["A"], nodes: [agent("A"), agent("B")], edges: [{ from: "A", to: "B" }] };
  const split = { type: "regex", config: { pattern: "unit\\d" } };
  const graph = {
    id: "fan",
    start: ["Plan"],
    nodes: [agent("Plan"), { id: "Sub", type: "subgraph", config: { type: "config", config: inner } }, agent("states")],
    edges: [
      { from: "Plan", to: "Sub", dynamic: { type: "map", split } },
      { from: "Sub", to: "states" },
    ],
  };
  write("fan.yaml", JSON.stringify({ graph }));
  const units = ["unit1", "unit2", "unit3"];
  const allAsked = { count: 0, release: () => {} };
  const together = new Promise((resolve) => Object.assign(allAsked, { release: resolve }));
  const model = scriptedModel(async ({ role, prompt }) => {
    if (role === "Plan") return units.join(" ");
    if (role === "A" && ++allAsked.count === units.length) allAsked.release();
    await together;
    return `${role} on ${/unit\d/.exec(prompt)}`;
  });
  await (await loadWorkflow("fan.yaml")).run("Tides", { config: model.config });
  const run = await (await inspecting()).watch();
  const seconds = await Promise.all(
    ofKind(run, "node").flatMap((step) => (step.actor === "Sub.B" ? run.detail(step) : [])),
  );
  expect(seconds.map(({ wokenBy, output }) => [wokenBy.map(({ content }) => content), output]).sort()).toEqual(
    units.map((unit) => [[`A on ${unit}`], `B on ${unit}`]),
  );
  expect(run.messages.at(-1).actor).toBe("states");
});

test("a node's list of objects is shown item by item", async () => {
  const model = scriptedModel([{ subtasks: ["Tea", "Cocoa"] }, "Hot", "Hot", "Both are hot"]);
  await new OrchestratorWorkers().run({ task: "Compare" }, { config: model.config });
  const { messages } = await (await inspecting()).watch();
  expect(messages.find(({ actor }) => actor === "workers").content).toBe(
    "**subtask**: Tea\n\n**result**: Hot\n\n---\n\n**subtask**: Cocoa\n\n**result**: Hot",
  );
});

test("search finds messages, prompts and tools in any case, and takes a pattern as text", async () => {
  const model = scriptedModel([toolCall("look", { at: "Kelp" }), "The KELP (a.*) sways"]);
  const look = toolOf("look", () => "a kelp forest", { input: z.object({ at: z.string() }) });
  await new Team({ config: model.config })
    .hire(instructed("Ann", { goal: "Count kelp" }, { tools: [look] }))
    .run({ idea: "Dive" });
  const run = await (await inspecting()).watch();
  expect((await run.search("kelp")).hits.map(({ where }) => where)).toEqual(["message", "prompt", "tool"]);
  expect((await run.search("(A.*)")).hits.map(({ excerpt }) => excerpt)).toEqual([["The KELP ", "(a.*)", " sways"]]);
});

test("every saved format opens, with or without its journal, and a damaged run says why", async () => {
  const names = ["company", "graph", "killed", "planned", "stopped", "waiting", "workflow"];
  for (const name of names) {
    fixture(name);
    write(`storage/alone/${name}/team.json`, readFileSync(`storage/${name}/team.json`));
  }
  write("storage/broken/team.json", "{");
  const inspector = await inspecting();
  const listed = await inspector.get("runs");
  expect(new Set(listed.map(({ key }) => key)).size).toBe(names.length * 2 + 1);
  expect(listed.filter(({ state }) => state === "damaged")).toMatchObject([
    { error: expect.stringContaining("team.json:1") },
  ]);
  for (const { key, state } of listed) {
    const run = await inspector.watch(key);
    expect([run.run.state, run.messages.length > 0]).toEqual([state, state !== "damaged"]);
    const details = await Promise.all(run.steps.map(run.detail));
    expect(details.map(({ id }) => id)).toEqual(run.steps.map(({ id }) => id));
    // That one's inner team was saved without its roles.
    expect(JSON.stringify(details).includes("not in the saved run")).toBe(run.run.location === "storage/graph");
  }
});
