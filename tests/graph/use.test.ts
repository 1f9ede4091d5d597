import { Action, Role } from "troupe";
import { Graph, Loop, StateGraph } from "troupe/graph";
import { RoundTable } from "troupe/patterns";
import { scriptedModel } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { expect, test } from "vitest";
import { write } from "../support/teams.js";

/** Middleware that puts its name before the answer, so that the answer shows the chain. */
const tag = (name) => [{ call: async (request, next) => `${name} ${(await next(request)).text}` }];
const options = { config: scriptedModel(() => "model").config, storage: false, use: tag("run") };
const around = (name, node, use) =>
  new Graph({
    name: `around-${name}`,
    use,
    nodes: { [name]: node },
    edges: [
      ["entry", name],
      [name, "exit"],
    ],
  });
const ask = async (_, ctx) => ({ message: await ctx.ask("Hello") });
const machine = () => new StateGraph({ use: tag("machine") }).addNode("ask", ask).setEntry("ask");

test("a state machine has middleware, alone and as a role's action", async () => {
  expect((await machine().run({}, options)).output.message).toBe("run machine model");
  const action = machine().asAction({ use: tag("action"), input: () => ({}) });
  const reply = await new Role({ actions: [action], use: tag("role") }).run("go", options);
  expect(reply.data.message).toBe("run role action machine model");
});

test.each([
  ["function", () => ask, "model"],
  ["action", () => new Action({ instruction: "Hi", use: tag("action") }), "action model"],
  ["role", () => new Role({ actions: [new Action({ instruction: "Hi" })], use: tag("role") }), "role model"],
  ["machine", machine, "machine model"],
  ["around-ask", () => around("ask", ask, tag("inner")), "inner model"],
  [
    "Loop",
    () =>
      new Loop({
        use: tag("loop"),
        maxIterations: 1,
        nodes: { ask },
        edges: [
          ["controller", "ask"],
          ["ask", "controller"],
        ],
      }),
    "loop model",
  ],
])("the node %s is inside its graph's middleware", async (name, make, inner) => {
  const { output } = await around(name, make(), tag("graph")).run("go", options);
  expect(output.message).toBe(`run graph ${inner}`);
});

test("a pattern has middleware", async () => {
  const table = new RoundTable({
    members: [
      { name: "Ann", role: "cook" },
      { name: "Bob", role: "waiter" },
    ],
    use: tag("table"),
  });
  expect(JSON.stringify((await table.run("Tea", options)).output)).toContain("run table model");
});

test("a workflow has middleware", async () => {
  const file = write(
    "flow.yaml",
    "graph: { id: flow, start: [A], nodes: [{ id: A, type: agent, config: { name: m, role: Help. } }], edges: [] }",
  );
  const workflow = await loadWorkflow(file, { use: tag("workflow") });
  expect((await workflow.run("go", options)).output).toBe("run workflow model");
});
