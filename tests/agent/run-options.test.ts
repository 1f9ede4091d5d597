import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { Team } from "troupe";
import { Agent, Graph, StateGraph } from "troupe/graph";
import { replay, scriptedModel } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test } from "vitest";
import { contents, eventsOf, role, team } from "../support/teams.js";
import { agent, graph, save } from "../support/workflows.js";

const ann = (options = {}) =>
  role("Ann", async (ctx) => `${await ctx.ask("First?")} ${await ctx.ask("Second?")}`, options);

test.each([
  ["team", (options) => new Team().hire(ann({ is_human: true })).run({ idea: "go", ...options })],
  ["role", (options) => ann({ is_human: true }).run("go", options)],
  [
    "graph",
    (options) =>
      new Graph({
        nodes: [new Agent({ name: "Ann", is_human: true })],
        edges: [
          ["entry", "Ann", ["idea"]],
          ["Ann", "exit", ["reply"]],
        ],
      }).run("go", options),
  ],
])("a %s takes storage, onEvent, recoverPath and answers", async (_, run) => {
  const events = [];
  const onEvent = (event) => events.push(event);
  await run({ storage: "saved", human: () => null, onEvent }).catch((error) => expect(error.code).toBe("WAITING"));
  expect(events.at(-1)).toMatchObject({ type: "runEnd", reason: "waiting" });

  const { questionId } = events.find(({ type }) => type === "question");
  const result = await run({ recoverPath: "saved", answers: { [questionId]: "yes" }, human: () => "more", onEvent });
  expect(events.at(-1)).toMatchObject({ type: "runEnd", reason: "done" });
  expect(JSON.stringify(result.output ?? result.content)).toContain("yes");
});

test("a team's onEvent gets the events of its own call of run, and of no later one", async () => {
  const crew = team(role("Ann", () => "done"));
  const all = eventsOf(crew);
  const heard = [];
  await crew.run({ idea: "one", onEvent: (event) => heard.push(event) });
  const first = [...all];
  await crew.run({ idea: "two" });
  expect(heard).toEqual(first);
});

describe("a mistake that would cost money is refused:", () => {
  const refused = (why) => ({ code: "INVALID_ARGUMENT", message: expect.stringContaining(why) });

  test("options in a graph's input, unless they are its fields", async () => {
    const relay = (keys) => new Graph().addEdge("entry", "exit", keys);
    for (const option of [{ recoverPath: "saved" }, { budget: 1 }])
      await expect(relay(["topic"]).run({ topic: "x", ...option })).rejects.toMatchObject(refused("come second"));
    const machine = new StateGraph().addNode("only", () => {}).setEntry("only");
    await expect(machine.run({ recoverPath: "saved" })).rejects.toMatchObject(refused("come second"));
    expect(existsSync("storage")).toBe(false);

    expect((await relay(["budget"]).run({ budget: 1 })).output.budget).toBe(1);
    expect((await relay(["topic"]).run({ topic: "x", budget: 1 }, {})).reason).toBe("done");
  });

  test("a workflow with neither a task nor a saved run", async () => {
    const workflow = await loadWorkflow(save(graph([agent("A", "m")])));
    await expect(workflow.run(undefined, { recoverPath: undefined })).rejects.toMatchObject(refused("a task"));
  });

  test("a scripted model in place of its config", async () => {
    await expect(ann().run("go", { config: scriptedModel(["one"]) })).rejects.toMatchObject(refused("its .config"));
  });

  test("roles that are hired without a list", () => {
    expect(() =>
      new Team().hire(
        ann(),
        role("Bob", () => {}),
      ),
    ).toThrow("as a list");
  });
});

describe("role.run", () => {
  test("makes a new call for an input that repeats an earlier one of a saved run", async () => {
    const say = async (text, options) =>
      (await role("Ann", (ctx) => `${ctx.history.length}`).run(text, options)).content;
    const replies = [await say("yes", { storage: "chat" })];
    for (const text of ["what next?", "yes"]) replies.push(await say(text, { recoverPath: "chat" }));
    expect(replies).toEqual(["1", "3", "5"]);
  });

  test("saves nothing unless it is told where", async () => {
    await role("Ann", () => "done").run("go");
    expect(existsSync("storage")).toBe(false);
  });

  test("resumes a saved run without paying twice, and the run can be replayed", async () => {
    const model = scriptedModel(["one", "two"]);
    const { config } = model;
    await expect(ann().run("go", { config, storage: "saved", budget: { calls: 1 } })).rejects.toMatchObject({
      code: "BUDGET",
      message: expect.stringContaining(resolve("saved")),
    });
    for (const input of ["go", undefined]) {
      const resumed = ann();
      const reply = await resumed.run(input, { config, recoverPath: "saved", budget: { calls: 2 } });
      expect([reply.content, contents(resumed.memory.get())]).toEqual(["one two", ["go", "one two"]]);
    }
    expect(model.calls).toHaveLength(2);
    expect((await replay(team(ann(), { config }), "saved")).output).toBe("one two");
  });

  test("when saved, still wakes the role whatever it watches, and does not take the input for a reply", async () => {
    const silent = role("Ann", () => undefined, { watch: ["Other"] });
    expect(await silent.run("go", { storage: "silent" })).toBeUndefined();
    expect((await role("Bob", () => "hi", { watch: ["Other"] }).run("go", { storage: "hi" })).content).toBe("hi");
  });

  test("refuses the run of a larger team, and leaves the role as it was", async () => {
    await team([role("Ann", () => "a"), role("Bob", () => "b")]).run({ idea: "go", storage: "saved" });
    const alone = ann();
    await expect(alone.run("go", { recoverPath: "saved" })).rejects.toMatchObject({
      code: "MISSING_ROLE",
      role: "Bob",
    });
    expect(alone.memory.size).toBe(0);
  });
});
