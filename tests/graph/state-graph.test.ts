import { readFileSync, statSync } from "node:fs";
import { FunctionNode, Loop, StateGraph } from "troupe/graph";
import { replay, scriptedModel } from "troupe/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import lookup from "../../examples/graphs/state-machine.js";
import { runGraph } from "../support/graphs.js";

const count = ({ n = 0 }) => ({ n: n + 1 });
function machine(names, edges, options = {}) {
  const graph = new StateGraph(options);
  for (const name of names) graph.addNode(name, (state) => ({ ...count(state), last: name }));
  for (const edge of edges) graph.addEdge(...edge);
  return graph.setEntry(names[0]);
}

test("runs its nodes in order, and onNode gets the state before and after each", async () => {
  const seen = [];
  const input = { question: "What is Python's GIL?" };
  const { output, calls, reason } = await runGraph(lookup, input, scriptedModel(["python", "S"]), {
    onNode: (...args) => seen.push(args),
  });
  expect([reason, output]).toEqual([
    "done",
    { ...input, category: "python", docs: [expect.stringContaining("GIL")], answer: "S" },
  ]);
  expect(calls.map(({ messages, tools }) => [messages.map(({ role }) => role), tools])).toEqual(
    Array(2).fill([["user"], []]),
  );
  expect(seen.map(([name]) => name)).toEqual(["classify", "retrieve", "synthesize"]);
  expect(seen.map(([, before]) => before)).toEqual([{ question: input.question }, seen[0][2], seen[1][2]]);
  expect(Object.keys(input)).toEqual(["question"]);
});

test("a self-loop runs maxSteps times and throws, and more steps carry it on", async () => {
  const run = vi.fn(count);
  const graph = new StateGraph()
    .addNode("a", run)
    .addEdge("a", "a", ({ n }) => n < 5)
    .setEntry("a");
  await expect(graph.run({}, { maxSteps: 3 })).rejects.toMatchObject({
    code: "STEP_LIMIT",
    node: "a",
    message: expect.stringContaining("within 3 steps"),
  });
  expect(run).toHaveBeenCalledTimes(3);
  const onNode = vi.fn();
  expect((await graph.run(undefined, { recoverPath: "storage/machine", maxSteps: 5, onNode })).output).toEqual({
    n: 5,
  });
  expect([run.mock.calls.length, onNode.mock.calls.length]).toEqual([5, 2]);
});

test.each([
  [
    "a chain of exactly maxSteps",
    [
      ["a", "b"],
      ["b", "c"],
    ],
    { n: 3, last: "c" },
  ],
  [
    "the earlier of two true edges",
    [
      ["a", "b", () => true],
      ["a", "c", () => true],
    ],
    { n: 2, last: "b" },
  ],
  [
    "an edge that sees the update",
    [
      ["a", "b", ({ n }) => n === 0],
      ["a", "c", async ({ n }) => n === 1],
    ],
    { n: 2, last: "c" },
  ],
  [
    "no true edge",
    [
      ["a", "b", () => false],
      ["a", "c", () => false],
    ],
    { n: 1, last: "a" },
  ],
])("%s", async (_, edges, output) => {
  expect(await runGraph(machine(["a", "b", "c"], edges), {}, undefined, { maxSteps: 3 })).toMatchObject({
    reason: "done",
    output,
  });
});

test.each([
  [new StateGraph().addNode("a", count), /no entry/],
  [machine(["classify"], [["classify", "clasify"]]), /leads to "clasify", which is no node. Did you mean "classify"/],
  [
    machine(
      ["a", "b"],
      [
        ["a", "a"],
        ["a", "b", () => true],
      ],
    ),
    /never taken/,
  ],
  [
    new StateGraph({ state: z.object({ count: z.int().optional() }) })
      .addNode("a", count, { writes: ["cuont"] })
      .setEntry("a"),
    /Did you mean "count"/,
  ],
])("a mistake is found before any node runs: %#", async (graph, message) => {
  const onNode = vi.fn();
  const { error } = await runGraph(graph, {}, undefined, { onNode });
  expect([error.code, error.message, graph.validate().length, onNode.mock.calls]).toEqual([
    "INVALID_GRAPH",
    expect.stringMatching(message),
    1,
    [],
  ]);
  expect(() => machine(["a", "a"], [])).toThrow(/already has a node "a"/);
});

test("with a schema, a wrong key or type is refused in the input and in an update", async () => {
  const graph = (update) =>
    new StateGraph({ state: z.object({ count: z.int() }) }).addNode("a", () => update).setEntry("a");
  expect((await runGraph(graph({}), { count: 1, cuont: 2 })).error.message).toMatch(/Did you mean "count"/);
  expect((await runGraph(graph({ cuont: 1 }), { count: 1 })).error).toMatchObject({
    node: "a",
    message: expect.stringMatching(/^a: It updates "cuont"/),
  });
  expect((await runGraph(graph({ count: "1" }), { count: 1 })).error.message).toMatch(/update of count/);
});

test.each([
  [(state) => state.list.push(1), "ACTION_FAILED"],
  [() => ({ when: new Date() }), "NOT_JSON"],
])("a node cannot change the state in place, nor put in what JSON cannot hold: %#", async (run, code) => {
  expect((await runGraph(new StateGraph().addNode("a", run).setEntry("a"), { list: [] })).error).toMatchObject({
    code,
    node: "a",
  });
});

test("an update removes with undefined, keeps its order of keys, is parsed, and is checked with the whole", async () => {
  const state = z
    .object({ n: z.coerce.number(), error: z.string().optional(), map: z.record(z.string(), z.int()) })
    .refine(({ n }) => n < 9, "too large");
  const run = (update) =>
    runGraph(new StateGraph({ state }).addNode("a", () => update).setEntry("a"), {
      n: 1,
      error: "x",
      map: { a: 1, b: 2 },
    });
  expect(JSON.stringify((await run({ n: "7", error: undefined, map: { b: 2, a: 1 } })).output)).toBe(
    '{"n":7,"map":{"b":2,"a":1}}',
  );
  expect((await run({ n: 9 })).error.message).toMatch(/too large/);
});

test("a state that grows is stored by what is new", async () => {
  const graph = new StateGraph({ maxSteps: 200 })
    .addNode("a", ({ log, text }) => ({ log: [...log, "x".repeat(1000)], text: text + "y".repeat(1000) }))
    .addEdge("a", "a", ({ log }) => log.length < 200)
    .setEntry("a");
  const { output } = await graph.run({ log: [], text: "" });
  expect(statSync("storage/machine/journal.jsonl").size).toBeLessThan(200 * 2000 * 1.2);
  expect((await graph.run(undefined, { recoverPath: "storage/machine" })).output).toEqual(output);
  expect(JSON.parse(readFileSync("storage/machine/team.json", "utf8"))).toMatchObject({
    format: "troupe-graph",
    run: { status: "done" },
  });
});

const todos = Array.from({ length: 40 }, (_, id) => ({ title: `${id} ${"x".repeat(2000)}` }));
const tick = ({ list, at }) => ({ at: at + 1, list: list.with(at, { ...list[at], done: true }) });
const ticking = (state?, run = tick) =>
  new StateGraph({ state, maxSteps: 40 })
    .addNode("a", run)
    .addEdge("a", "a", ({ at }) => at < 40)
    .setEntry("a");

test.each([
  ["no transform", z.string(), ""],
  ["a transform", z.string().transform((title) => `${title}!`), "!"],
])("with %s, only the item that changes is saved and checked again", async (_, title, suffix) => {
  const isValid = vi.fn(() => true);
  const item = z.object({ title, done: z.boolean().default(false) }).refine(isValid);
  const graph = ticking(z.object({ at: z.int(), list: z.array(item) }));
  await expect(graph.run({ at: 0, list: todos }, { maxSteps: 20 })).rejects.toMatchObject({ code: "STEP_LIMIT" });
  const { output } = await graph.run(undefined, { recoverPath: "storage/machine", maxSteps: 40 });
  expect(output.list).toEqual(todos.map((todo) => ({ title: todo.title + suffix, done: true })));
  expect(statSync("storage/machine/journal.jsonl").size).toBeLessThan(40 * 400);
  expect(isValid.mock.calls.length).toBeLessThan(40 * 8);
});

test("an object that has passed is checked again in another place, or if it can change", async () => {
  const state = z.object({
    n: z.int(),
    any: z.array(z.object({ tags: z.array(z.string()) })),
    one: z.array(z.object({ tags: z.array(z.string()).length(1) })),
  });
  const shallow = Object.freeze({ tags: ["a"] });
  const run = (second) =>
    runGraph(
      new StateGraph({ state })
        .addNode("a", ({ any }) => ({ any: [...any, shallow] }))
        .addNode("b", second)
        .addEdge("a", "b")
        .setEntry("a"),
      { n: 0, any: [{ tags: [] }], one: [] },
    );
  expect((await run(({ any }) => ({ one: any }))).error.message).toMatch(/b: Its update of one/);
  expect((await run(() => shallow.tags.push(1) && { any: [shallow] })).error.message).toMatch(/b: Its update of any/);
});

test("a long text with an API key is the same after a resume", async () => {
  const key = "sk-a-key-of-some-length";
  const config = { llm: { ...scriptedModel([]).config.llm, api_key: key } };
  const graph = new StateGraph().addNode("a", ({ text }) => ({ text: text.replace("b", "c") })).setEntry("a");
  const { output } = await graph.run({ text: `${key} ${"a".repeat(500)}b${"a".repeat(500)}` }, { config });
  expect(readFileSync("storage/machine/journal.jsonl", "utf8")).not.toMatch(/"text":\[|sk-a-key/);
  expect((await graph.run(undefined, { config, recoverPath: "storage/machine" })).output).toEqual(output);
});

function looping(run = tick) {
  const loop = new Loop({ name: "machine", maxIterations: 3 });
  loop.addNode(new FunctionNode({ name: "a", run }));
  return loop.edgeFromController("a", ["list", "at"]).edgeToController("a", ["list", "at"]);
}

test.each([
  ["a StateGraph", (run?) => ticking(undefined, run)],
  ["a Loop", looping],
])("a replay of %s compares values, and not how they were saved", async (_, make) => {
  // Another order of keys gives other patches, and is no difference to a replay.
  const reordered = ({ list, at }) => ({ at: at + 1, list: list.with(at, { done: true, ...list[at] }) });
  await make().run({ at: 0, list: todos });
  expect((await replay(make(reordered), "storage/machine")).reason).toBe("done");
  const other = (state) => (state.at === 2 ? { at: 3, list: state.list } : tick(state));
  await expect(replay(make(other), "storage/machine")).rejects.toThrow(/- (update\.)?list\.2\.done = true/);
});
