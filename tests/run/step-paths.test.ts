import { readFileSync } from "node:fs";
import { Action, Role, Team, tool } from "troupe";
import { StateGraph } from "troupe/graph";
import { scriptedModel, toolCall } from "troupe/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { hasSandbox } from "../support/sandbox.js";
import { action, role, write } from "../support/teams.js";
import { runWorkflow, survey } from "../support/workflows.js";
import { press, workshop } from "../support/workshop.js";

// A resume finds a saved result by its path, which holds the hash of the request. If a path here changes or goes,
// released runs pay for that step again. Never update these snapshots to make a test pass; only a new step may be added.

const paths = () =>
  readFileSync("run/journal.jsonl", "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .flatMap(({ kind, path }) => (path === undefined ? [] : `${kind} ${path}`));

async function pathsOf(body, replies = [], options = {}) {
  const { config } = scriptedModel(replies, { model: "pinned" });
  await new Team({ config, storage: "run", ...options }).hire(role("Ann", body)).run({ idea: "go" });
  return paths();
}

test("requests for text, for a schema and about images", async () => {
  write("dot.png", "not quite a picture");
  const schema = z.object({
    title: z.string().describe("short"),
    due: z.iso.date().optional(),
    owner: z.string().nullable(),
    count: z.int().default(1),
    kind: z.discriminatedUnion("is", [z.object({ is: z.literal("a") }), z.object({ is: z.literal("b") })]),
  });
  const body = async (ctx) => {
    await ctx.ask("Hello 潮");
    await ctx.ask("Hello 潮");
    await ctx.ask([...ctx.history, "Go on."], { system: "Be brief." });
    await ctx.ask("Fill it in.", { schema });
    await ctx.ask("A number?", { schema: z.number().transform((n) => n * 2) });
    await ctx.ask("Parse it.", { parse: Number });
    await ctx.ask("Look.", { images: ["dot.png", { data: new Uint8Array([1, 2]), type: "image/gif" }] });
  };
  const filled = { title: "T", owner: null, kind: { is: "a" } };
  expect(await pathsOf(body, ["a", "b", "c", "{}", filled, { value: 2 }, "3", "a dot"])).toMatchInlineSnapshot(`
    [
      "call Ann#1.1/317198923c4cc668#1",
      "call Ann#1.1/317198923c4cc668#2",
      "call Ann#1.1/eb8eeeef5eb16b93#1",
      "call Ann#1.1/7f57d679a3af72ac#1",
      "call Ann#1.1/4c171f2829ab5cf9#1",
      "call Ann#1.1/a71c374ad47a55c1#1",
      "call Ann#1.1/6bf6576326c1e636#1",
      "image Ann#1.1/image 8b42f5e4f8bbc77eba6c04915bf45029",
      "image Ann#1.1/read image c9e44232c297#1",
      "call Ann#1.1/49f23f194fc8e5a8#1",
      "action Ann#1.1",
    ]
  `);
});

test("tools and their approvals", async () => {
  const input = z.object({ from: z.iso.datetime(), nights: z.int() });
  const book = tool({ name: "book", description: "Books a room.", input, approval: true, run: () => ({ room: 7 }) });
  const replies = [toolCall("book", { from: "2031-04-05T12:00:00Z", nights: 2 }), toolCall("list_files"), "booked"];
  const body = (ctx) => ctx.ask("Book it.", { tools: [book, "workspace"] });
  expect(await pathsOf(body, replies, { human: () => true })).toMatchInlineSnapshot(`
    [
      "call Ann#1.1/c254bf9f7c136ecc#1",
      "answer Ann#1.1/c254bf9f7c136ecc#1 book cce5c174f0fc#1/f1a17b88aa4652c7#1",
      "tool Ann#1.1/c254bf9f7c136ecc#1 book cce5c174f0fc#1",
      "call Ann#1.1/78a125d634ed07b4#1",
      "tool Ann#1.1/78a125d634ed07b4#1 list_files 191d993f9243#1",
      "call Ann#1.1/dfa2870e3146ea68#1",
      "action Ann#1.1",
    ]
  `);
});

test("steps, files, instants and inner runs", async () => {
  const inner = action("Inner", (ctx) => ctx.ask("Within."));
  const guest = new Role({ name: "Guest", actions: [new Action({ name: "Greet", instruction: "Greet." })] });
  const body = async (ctx) => {
    for (const file of ["a", "b"]) await ctx.step("up/load", () => file);
    await Promise.all(["a", "b"].map((file) => ctx.step("send", async () => file)));
    await ctx.files.write("notes/a.txt", "text");
    await ctx.files.within("notes").read("a.txt");
    await ctx.files.list();
    ctx.now();
    ctx.random();
    await ctx.run(inner);
    await ctx.run(inner, "apart");
    await ctx.run(guest, "hello");
  };
  expect(await pathsOf(body, ["a", "b", "c"])).toMatchInlineSnapshot(`
    [
      "step Ann#1.1/step up%2Fload#1",
      "step Ann#1.1/step up%2Fload#2",
      "order Ann#1.1/order of step send#1",
      "step Ann#1.1/step send#1",
      "step Ann#1.1/step send#2",
      "file Ann#1.1/write 0d1cdbab15d2#1",
      "file Ann#1.1/read ca51d7017b4c#1",
      "file Ann#1.1/list 1d8fc6ceb1f9#1",
      "now Ann#1.1/now#1",
      "random Ann#1.1/random#1",
      "call Ann#1.1/run Inner#1/98ee65a47ee892b6#1",
      "inner Ann#1.1/run Inner#1",
      "call Ann#1.1/run Inner 1d40973eccd8#1/98ee65a47ee892b6#1",
      "inner Ann#1.1/run Inner 1d40973eccd8#1",
      "step Ann#1.1/run Guest 2cf24dba5fb0#1/states",
      "message Ann#1.1/run Guest 2cf24dba5fb0#1/message 1",
      "turn Ann#1.1/run Guest 2cf24dba5fb0#1/turn 2",
      "call Ann#1.1/run Guest 2cf24dba5fb0#1/Guest#1.1/3f7b1ca545203bc9#1",
      "action Ann#1.1/run Guest 2cf24dba5fb0#1/Guest#1.1",
      "deliver Ann#1.1/run Guest 2cf24dba5fb0#1/deliver 3",
      "team Ann#1.1/run Guest 2cf24dba5fb0#1",
      "action Ann#1.1",
    ]
  `);
});

test.runIf(hasSandbox)("programs and cells", async () => {
  const body = async (ctx) => {
    await ctx.exec({ command: ["true"] });
    await ctx.runCell("x = 1");
  };
  expect(await pathsOf(body)).toMatchInlineSnapshot(`
    [
      "exec Ann#1.1/exec 115438901f88#1",
      "cell Ann#1.1/cell e2b33cd8ea9e#1",
      "action Ann#1.1",
    ]
  `);
});

test("a plan", async () => {
  const plan = { tasks: [{ id: 1, instruction: "Draw it", after: [] }] };
  const { config } = scriptedModel([plan, "drawn", "built"], { model: "pinned" });
  await workshop({ config, storage: "run" }, () => "ordered").run({ idea: "A shed" });
  expect(paths()).toMatchInlineSnapshot(`
    [
      "call Pam#1.1/47104de4a69e6dbc#1",
      "action Pam#1.1",
      "call Pam#1.2/dd03665bb1132875#1",
      "action Pam#1.2",
      "action Pam#1.3",
    ]
  `);
});

test("a loop with a team in it", async () => {
  const { config } = scriptedModel(() => ({ message: "text" }), { model: "pinned" });
  await press().run({ message: "tides" }, { config, storage: "run" });
  expect(paths()).toMatchInlineSnapshot(`
    [
      "call press#1.idea/4c59eb64e350d0ab#1",
      "node press#1.idea",
      "step press#1.desk/run the team 982d9e3eb996#1/states",
      "message press#1.desk/run the team 982d9e3eb996#1/message 1",
      "turn press#1.desk/run the team 982d9e3eb996#1/turn 2",
      "call press#1.desk/run the team 982d9e3eb996#1/Wen#1.1/1b9767e1edc7f025#1",
      "action press#1.desk/run the team 982d9e3eb996#1/Wen#1.1",
      "deliver press#1.desk/run the team 982d9e3eb996#1/deliver 3",
      "turn press#1.desk/run the team 982d9e3eb996#1/turn 4",
      "call press#1.desk/run the team 982d9e3eb996#1/Ed#1.1/f751d0395a8f482f#1",
      "action press#1.desk/run the team 982d9e3eb996#1/Ed#1.1",
      "deliver press#1.desk/run the team 982d9e3eb996#1/deliver 5",
      "team press#1.desk/run the team 982d9e3eb996#1",
      "node press#1.desk",
      "node press#1.note",
      "call press#2.idea/354fc0acd53f4adb#1",
      "node press#2.idea",
      "step press#2.desk/run the team 982d9e3eb996#1/states",
      "message press#2.desk/run the team 982d9e3eb996#1/message 1",
      "turn press#2.desk/run the team 982d9e3eb996#1/turn 2",
      "call press#2.desk/run the team 982d9e3eb996#1/Wen#1.1/1b9767e1edc7f025#1",
      "action press#2.desk/run the team 982d9e3eb996#1/Wen#1.1",
      "deliver press#2.desk/run the team 982d9e3eb996#1/deliver 3",
      "turn press#2.desk/run the team 982d9e3eb996#1/turn 4",
      "call press#2.desk/run the team 982d9e3eb996#1/Ed#1.1/f751d0395a8f482f#1",
      "action press#2.desk/run the team 982d9e3eb996#1/Ed#1.1",
      "deliver press#2.desk/run the team 982d9e3eb996#1/deliver 5",
      "team press#2.desk/run the team 982d9e3eb996#1",
      "node press#2.desk",
      "node press#2.note",
    ]
  `);
});

test("a state graph", async () => {
  const { config } = scriptedModel(() => "text", { model: "pinned" });
  await new StateGraph()
    .addNode("count", async ({ n }, ctx) => ({ said: await ctx.ask(`Say ${n}.`), n: n + 1 }))
    .addEdge("count", "count", ({ n }) => n < 2)
    .setEntry("count")
    .run({ n: 0 }, { config, storage: "run" });
  expect(paths()).toMatchInlineSnapshot(`
    [
      "call count#1/138fc1b87832ce97#1",
      "node count#1",
      "call count#2/4cf0a05d095a7538#1",
      "node count#2",
    ]
  `);
});

test("a workflow with attachments and a fan-out", async () => {
  const attachments = [write("note.txt", "noted"), write("dot.png", "not quite a picture")];
  await runWorkflow(survey, {
    load: { conditions: { mine: () => true } },
    storage: "run",
    attachments,
    human: () => "ab",
  });
  expect(paths()).toMatchInlineSnapshot(`
    [
      "part attachments",
      "node Task#1",
      "answer Ask#1/84772741542879f6#1",
      "node Ask#1",
      "part Ask#1 message 1 to "Each": condition f9ca6d37",
      "call Each#1/unit 1 0eb5b8d6/Look#1/9606848974faf0a0#1",
      "node Each#1/unit 1 0eb5b8d6/Look#1",
      "part Each#1/unit 1 0eb5b8d6",
      "call Each#1/unit 2 a8950f05/Look#1/f31b603d0083fc53#1",
      "node Each#1/unit 2 a8950f05/Look#1",
      "part Each#1/unit 2 a8950f05",
      "node Each#1",
      "node Clock#1",
      "content content 56fe2c492fab54c5f4bf06c77baa801b",
      "input Sum#1/attachment 719c04523b5a#1",
      "content content ee31327277624025ad2334ebee9ea41a",
      "input Sum#1/attachment fc8eaa3acfba#1",
      "call Sum#1/7cfef4aab8b92bce#1",
      "node Sum#1",
    ]
  `);
});
