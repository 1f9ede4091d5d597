import { cpSync } from "node:fs";
import { Action, Role, Team } from "troupe";
import { Agent, Graph, StateGraph } from "troupe/graph";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { callers, forked, hashing, savedIn } from "../support/fork.js";
import { contents, role } from "../support/teams.js";

describe("teams", () => {
  const asking = (name, watch, options = {}) =>
    new Role({ name, watch, actions: [new Action({ name: `${name}Work`, instruction: "Go on.", ...options })] });
  const relay = (model, options) =>
    new Team({ storage: "run", config: model.config, ...options }).hire([
      asking("Ann", ["UserRequirement"], { send_to: ["Bob"] }),
      asking("Bob", [], { send_to: ["Cy"] }),
      asking("Cy", [], { send_to: ["<none>"] }),
      asking("Slow", ["UserRequirement"], { send_to: ["Tail"] }),
      asking("Tail", [], { send_to: ["<none>"] }),
    ]);

  test.each(["rounds", "eager"])("%s: only those who read an edit answer again", async (schedule) => {
    const { history } = await relay(hashing({ Slow: 40 }), { schedule }).run({ idea: "go" });
    const number = history.findIndex(({ sent_from }) => sent_from === "Ann") + 1;
    const made = await forked("run", { edit: { [number]: "Say it in French" } });
    const model = hashing();
    const result = await relay(model).run({ recoverPath: made.storage });
    expect([callers(model), result.warnings, result.history.length]).toEqual([["Bob", "Cy"], [], 6]);
    expect(model.calls[0].prompt).toContain("Say it in French");
  });

  test("eager: turns of earlier rounds that finished later are kept", async () => {
    await relay(hashing({ Slow: 40 }), { schedule: "eager" }).run({ idea: "go" });
    const model = hashing();
    await relay(model).run({ recoverPath: (await forked("run", { round: 3 })).storage });
    expect(callers(model)).toEqual(["Cy"]);
  });

  test("a message with data takes JSON, and its role still needs its code", async () => {
    const output = z.object({ title: z.string(), body: z.string() });
    const fresh = (model) =>
      new Team({ storage: "run", config: model.config }).hire([
        asking("Ann", ["UserRequirement"], { output, config: { llm: { temperature: 0.5 } } }),
        role("Bob", (ctx) => ctx.news[0].data.title, { watch: ["AnnWork"] }),
      ]);
    await fresh(hashing()).run({ idea: "go" });
    await expect(forked("run", { edit: { 2: "words" } })).rejects.toThrow("Message 2 takes JSON");
    await expect(forked("run", { edit: { 2: '{"titel":"x"}' } })).rejects.toThrow('Did you mean "title"?');
    await expect(forked("run", { edit: { 2: '{"title":1}' } })).rejects.toThrow("takes text");
    const { storage } = await forked("run", { edit: { 2: '{"title":"New"}' } });
    const whatOf = (folder) => savedIn(folder).roles.map(({ needs, actions }) => [needs, actions]);
    expect(whatOf(storage)).toEqual(whatOf("run"));
    await expect(new Team().deserialize(storage)).rejects.toMatchObject({ code: "MISSING_ROLE" });
    const { output: title, history } = await fresh(scriptedModel([])).run({ recoverPath: storage });
    expect([title, JSON.parse(history[1].content)]).toEqual(["New", history[1].data]);
  });

  test("a role hired in the middle is in the fork only if that came before", async () => {
    const fresh = (model) => {
      const team = new Team({ storage: "run", config: model.config });
      const hire = () => team.hire(asking("New", ["BobWork"])) && "hired";
      return team.hire([asking("Ann", ["UserRequirement"]), role("Bob", hire, { watch: ["AnnWork"] })]);
    };
    const { history } = await fresh(hashing()).run({ idea: "go" });
    for (const round of [2, 3]) {
      const { storage } = await forked("run", { round });
      expect(savedIn(storage).roles.length).toBe(round);
      expect(contents((await fresh(hashing()).run({ recoverPath: storage })).history)).toEqual(contents(history));
    }
  });

  test("an open question has the id that the fork will ask it by", async () => {
    const fresh = () =>
      new Team({ storage: "run", human: () => undefined }).hire(
        role("Ann", (ctx) => ctx.ask("Well?"), { is_human: true }),
      );
    await fresh().run({ idea: "go" });
    const { storage } = await forked("run");
    const { questions } = await fresh().run({ recoverPath: storage });
    expect(questions.length).toBe(1);
    expect((await (await fresh().deserialize(storage)).answer("Yes", questions[0].id).run()).output).toBe("Yes");
    expect(savedIn((await forked("run", { round: 1 })).storage).questions).toBeUndefined();
  });

  test("a run that is running, or was killed, is forked as far as it had come", async () => {
    const forks = [];
    const model = scriptedModel(async ({ role }) => {
      if (role !== "Cy") return role;
      cpSync("run", "killed", { recursive: true, filter: (file) => !file.endsWith(".lock") });
      forks.push(await forked("run"), await forked("killed"));
      return role;
    });
    await relay(model).run({ idea: "go" });
    expect(forks.map(({ notes }) => notes)).toEqual([[expect.stringContaining("still running")], []]);
    for (const { storage } of forks) {
      const next = hashing();
      expect([(await relay(next).run({ recoverPath: storage })).warnings, callers(next)]).toEqual([[], ["Cy"]]);
    }
  });

  test("a later idea is left out, and that is said", async () => {
    const team = relay(hashing());
    await team.run({ idea: "first" });
    await team.run({ idea: "second" });
    const { storage, notes } = await forked("run", { round: 2 });
    expect([savedIn(storage).ideas, notes]).toEqual(["1", [expect.stringContaining("left out (1)")]]);
    expect(savedIn((await forked("run", { round: 4 })).storage).ideas).toBe("1, 7");
  });

  test("a graph inside a team resumes from one of its nodes", async () => {
    const chain = new Graph({
      name: "chain",
      nodes: { a: new Agent({ name: "a" }), b: new Agent({ name: "b" }), c: new Agent({ name: "c" }) },
      edges: [
        ["entry", "a"],
        ["a", "b"],
        ["b", "c"],
        ["c", "exit"],
      ],
    });
    const fresh = (model) =>
      new Team({ storage: "run", config: model.config }).hire([
        new Role({ name: "Ann", actions: [chain] }),
        asking("Slow", ["UserRequirement"]),
        asking("Bob", ["chain"]),
      ]);
    const { history } = await fresh(hashing({ Slow: 40 })).run({ idea: "go" });
    const [model, other] = [hashing(), hashing()];
    const result = await fresh(model).run({ recoverPath: (await forked("run", { node: "b" })).storage });
    expect([contents(result.history), result.warnings, callers(model)]).toEqual([
      contents(history),
      [],
      ["Bob", "b", "c"],
    ]);
    const edited = await fresh(other).run({ recoverPath: (await forked("run", { edit: { b: "Mine" } })).storage });
    expect([edited.warnings, callers(other), other.calls[0].prompt]).toEqual([
      [],
      ["Bob", "c"],
      expect.stringContaining("Mine"),
    ]);
    await expect(forked("run", { round: 2, edit: { b: "x" } })).rejects.toThrow("whose result is kept");
    await expect(forked("run", { node: "b", edit: { 1: "x" } })).rejects.toThrow("Ann has read message 1");
  });
});

test("an edit of a StateGraph's key is refused if a kept node's change would not fit it", async () => {
  const machine = new StateGraph()
    .addNode("tag", ({ user }) => ({ user: { ...user, tags: [...user.tags, "new"] } }))
    .addNode("end", () => {})
    .addEdge("tag", "end")
    .setEntry("tag");
  const { config } = hashing();
  await machine.run({ user: { name: "Al", tags: ["old"] } }, { storage: "run", config });
  const withUser = (user) => forked("run", { node: "end", edit: { input: JSON.stringify({ user }) } });
  await expect(withUser({ name: "Bo" })).rejects.toThrow('tag#1 changes "user"');
  const { storage } = await withUser({ name: "Bo", tags: [] });
  const { output } = await machine.run(undefined, { config, recoverPath: storage });
  expect(output.user).toEqual({ name: "Bo", tags: ["new"] });
});
