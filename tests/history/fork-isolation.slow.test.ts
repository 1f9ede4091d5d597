import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { Action, Role, Team } from "troupe";
import { Graph } from "troupe/graph";
import { replay, scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { fork } from "../../src/history/fork/fork.js";
import { runStore } from "../../src/store/select-store.js";
import { contents, role, write } from "../support/teams.js";
import { agent, edges, graph, runWorkflow } from "../support/workflows.js";

const read = (path) => readFileSync(path, "utf8");
const edit = (what, text) => ({ edits: [{ what, text }] });

describe("a fork's workspace", () => {
  const counter = (options) =>
    new Team(options).hire(
      role("A", async (ctx) => {
        const text = `${await ctx.files.read("log.txt")}+`;
        await ctx.files.write("log.txt", text);
        return text;
      }),
    );

  test.each([
    [undefined, undefined],
    ["out", "out"],
    ["out", undefined],
  ])("is a copy of %s as it was at the fork, when the resume names %s", async (original, named) => {
    const log = write(join(original ?? "workspace", "log.txt"), "0");
    await counter({ workspace: original }).run({ idea: "go" });
    const { storage, workspace } = await fork("storage/team", { round: 1, edits: [] });
    write(log, "later");
    const result = await counter({ workspace: named }).run({ recoverPath: storage });
    expect([storage, result.output, result.warnings]).toEqual([resolve("storage/team-fork"), "0++", []]);
    const second = await fork(storage, { round: 1, edits: [] });
    expect((await counter({ workspace: named }).run({ recoverPath: second.storage })).output).toBe("0+++");
    expect([read(log), read(join(workspace, "log.txt"))]).toEqual(["later", "0++"]);
  });

  test("is copied at its first use if the original had not used one, and a replay finds it", async () => {
    write("workspace/log.txt", "0");
    await counter().run({ idea: "go", n_round: 0 });
    const { storage } = await fork("storage/team", { edits: [] });
    const peek = (ctx) => ctx.files.write("log.txt", "fork").then(() => read(join(ctx.workspace, "log.txt")));
    const fresh = () => new Team().hire(role("A", peek));
    expect((await fresh().run({ recoverPath: storage, onEvent() {} })).output).toBe("fork");
    expect([(await replay(fresh, storage)).output, read("workspace/log.txt")]).toEqual(["fork", "0"]);
  });

  test.each(["named", "linked"])("is never a folder that only the saved file has %s", async (how) => {
    write("private/log.txt", "secret");
    write("workspace/log.txt", "0");
    await counter().run({ idea: "go" });
    const first = await fork("storage/team", { round: 1, edits: [] });
    const link = join(first.storage, relative(".", first.workspace));
    symlinkSync(resolve("private"), link, "junction");
    const store = runStore(first.storage);
    const { journal } = await store.load();
    await store.open({ id: first.id, started: "" });
    const value = relative(first.storage, how === "named" ? "private" : link);
    await store.append(
      JSON.stringify({ n: journal.records.length + 1, time: 0, kind: "workspace", value, stamp: "0" }),
    );
    await store.close();

    const { storage, workspace } = await fork(first.storage, { edits: [] });
    for (const recoverPath of [storage, first.storage]) {
      const { output, warnings } = await counter().run({ recoverPath, onEvent() {} });
      expect([output, warnings[0].code]).toEqual(["0++", "RECOVERY"]);
    }
    const copies = readdirSync(".").filter((name) => name.startsWith("private"));
    expect([workspace, copies, read("private/log.txt")]).toEqual([undefined, ["private"], "secret"]);
  });

  test.runIf(process.platform !== "win32")("and its folder are private, unless the user made that", async () => {
    write("workspace/log.txt", "0");
    await counter().run({ idea: "go" });
    mkdirSync("mine", { mode: 0o750 });
    const { storage, workspace } = await fork("storage/team", { edits: [] });
    await fork("storage/team", { edits: [] }, "mine");
    const modes = [storage, workspace, "mine", "mine/journal.jsonl"].map((path) => statSync(path).mode & 0o777);
    expect(modes).toEqual([0o700, 0o700, 0o750, 0o600]);
  });
});

describe("an edit of the idea", () => {
  const poet = () =>
    scriptedModel(({ prompt }) => `On ${[...new Set(prompt.match(/tides|mountains/g))]}, a poem of some length`);
  const asking = (name, options) =>
    new Role({ name, actions: [new Action({ name: `${name}Work`, instruction: "Go on." })], ...options });

  test.each(["rounds", "eager"])("%s: gets a new answer, even if the script passes the old one", async (schedule) => {
    const fresh = () =>
      new Team({ schedule, config: poet().config }).hire([asking("Wen"), asking("Ed", { watch: ["WenWork"] })]);
    await fresh().run({ idea: "tides" });
    const { storage } = await fork("storage/team", edit("1", "mountains"));
    const { history } = await fresh().run({ recoverPath: storage, idea: "tides" });
    expect(contents(history)).toEqual(["mountains", ...Array(2).fill("On mountains, a poem of some length")]);
  });

  test("of a role alone, a graph and a workflow", async () => {
    const { config } = poet();
    const forked = async (folder, what) => (await fork(folder, edit(what, "mountains"))).storage;
    await asking("Wen").run("tides", { config, storage: "alone" });
    const alone = await asking("Wen").run("tides", { config, recoverPath: await forked("alone", "1") });
    const built = new Graph({ name: "g" });
    built.addNode("a", async ({ task }, ctx) => ({ poem: await ctx.ask(task) }));
    built.addEdge("entry", "a", ["task"]);
    built.edgeToExit("a", ["poem"]);
    await built.run("tides", { config });
    const { output } = await built.run("tides", { config, recoverPath: await forked("storage/g", "input") });
    const flow = graph([agent("A")]);
    await runWorkflow(flow, { model: poet(), storage: "flow" });
    const resumed = await runWorkflow(flow, { model: poet(), recoverPath: await forked("flow", "input") });
    for (const text of [alone.content, JSON.stringify(output), resumed.output]) expect(text).toContain("On mountains,");
  });

  test("is not undone by long-term memory, which other runs still share", async () => {
    const fresh = (model) => new Team({ config: model.config }).hire(asking("Wen", { longTermMemory: true }));
    await fresh(scriptedModel(["A poem must rhyme."])).run({ idea: "Rules for a poem" });
    await fresh(poet()).run({ idea: "A poem on tides" });
    const { storage } = await fork("storage/team", edit("1", "A poem on mountains"));
    const [model, later] = [poet(), poet()];
    expect((await fresh(model).run({ recoverPath: storage })).output).toContain("On mountains, a");
    await fresh(later).run({ idea: "Another poem" });
    expect([model.calls[0].prompt, later.calls[0].prompt]).toEqual([
      expect.stringContaining("must rhyme"),
      expect.stringContaining("tides"),
    ]);
  });

  test("a workflow's persistent blackboard shows a fork only its own history, once", async () => {
    const memories = [{ name: "board" }];
    const flow = graph([agent("A", "A", { memories }), agent("B", "B", { memories })], edges("A>B"), {
      memory: [{ name: "board", type: "blackboard", config: { memory_path: "board.json" } }],
    });
    const said = () => scriptedModel(({ role }) => `${role} has spoken`);
    const [first, second] = [said(), said()];
    await runWorkflow(flow, { model: first, storage: "flow" });
    await runWorkflow(flow, { model: second, recoverPath: (await fork("flow", { node: "B", edits: [] })).storage });
    expect([second.calls[0].prompt, second.calls[0].prompt]).toEqual([
      first.calls[1].prompt,
      expect.stringContaining("1. A has spoken"),
    ]);
  });
});
