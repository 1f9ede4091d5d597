import { Action, Role, Team } from "troupe";
import { Agent, Graph, LogicSwitch, Loop, StateGraph } from "troupe/graph";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { action } from "../support/teams.js";

const cents = z.number().transform((amount) => amount * 100);
const order = z.object({ cents, note: z.string().optional() });
const pricer = new Action({ name: "Price", instruction: "The price?", output: cents });
const orderer = new Action({ name: "Order", instruction: "The order?", output: order });
const unsaved = { storage: false };

describe("an action's output is transformed once", () => {
  const asked = (ctx, schema) => ctx.ask("?", { schema });

  test.each([
    ["a number that is asked for", pricer, "3", 300],
    ["a number that code gives", action("A", () => ({ data: 3 }), { output: cents }), "", 300],
    [
      "an inner action's message",
      action("A", (ctx) => ctx.run(orderer), { output: order }),
      { cents: 3 },
      { cents: 300 },
    ],
    [
      "a copy of an answer",
      action("A", async (ctx) => ({ data: { ...(await asked(ctx, order)), note: "x" } }), { output: order }),
      { cents: 3 },
      { cents: 300, note: "x" },
    ],
    [
      "an answer beside a new value",
      action("A", async (ctx) => ({ data: [await asked(ctx, cents), 4] }), {
        output: z.array(cents.describe("A price")),
      }),
      "3",
      [300, 400],
    ],
  ])("for %s", async (_, acting, reply, data) => {
    const { config } = scriptedModel(() => reply);
    expect((await new Role({ actions: [acting] }).run("go", { config })).data).toEqual(data);
  });

  test("and what the schema adds is still checked", async () => {
    const output = cents.refine((amount) => amount < 100, "too dear");
    const acting = action("A", async (ctx) => ({ data: await asked(ctx, cents) }), { output });
    await expect(new Role({ actions: [acting] }).run("go", { config: scriptedModel(["3"]).config })).rejects.toThrow(
      "too dear",
    );
  });

  test("when it is handed on, in a resumed run too", async () => {
    const model = scriptedModel([{ cents: 3 }, { cents: 4 }]);
    let isDown = true;
    const total = action(
      "Total",
      async (ctx) => {
        const { data } = await ctx.run(orderer);
        if (isDown) throw new Error("down");
        return { data: [ctx.news[0].data, data] };
      },
      { output: z.array(order) },
    );
    const fresh = () =>
      new Team({ config: model.config }).hire([
        new Role({ name: "Ann", actions: [orderer] }),
        new Role({ name: "Bo", actions: [total], watch: [orderer] }),
      ]);
    await expect(fresh().run({ idea: "go", storage: "saved" })).rejects.toThrow("down");
    isDown = false;
    expect((await fresh().run({ recoverPath: "saved" })).history.at(-1).data).toEqual([{ cents: 300 }, { cents: 400 }]);
  });
});

describe("a state is transformed once", () => {
  const tree = z.object({
    cents,
    get parts() {
      return z.array(tree).optional();
    },
  });
  const state = z.object({
    cents: cents.default(0),
    words: z
      .string()
      .transform((text) => text.split(" "))
      .optional(),
    orders: z.array(z.discriminatedUnion("kind", [order.extend({ kind: z.literal("a") })])).optional(),
    amounts: z.array(cents).optional(),
    tree: z.lazy(() => tree).optional(),
    loud: z
      .string()
      .overwrite((text) => `${text}!`)
      .optional(),
  });

  test.each([
    [{ cents: 3, words: "a b", loud: "hi" }, (s) => ({ ...s }), { cents: 300, words: ["a", "b"], loud: "hi!" }],
    [{ cents: 3, words: "a b" }, (s) => structuredClone(s), { cents: 300, words: ["a", "b"] }],
    [{ cents: 3 }, () => ({ cents: 4 }), { cents: 400 }],
    [{}, async (_, ctx) => ({ cents: await ctx.ask("?", { schema: cents }) }), { cents: 700 }],
    [{ amounts: [1] }, (s) => ({ amounts: [...s.amounts, 100] }), { amounts: [100, 10_000] }],
    [
      { orders: [{ kind: "a", cents: 1 }] },
      (s) => ({ orders: [...s.orders.map((each) => ({ ...each, note: "x" })), { kind: "a", cents: 2 }] }),
      { orders: [{ cents: 100, note: "x" }, { cents: 200 }] },
    ],
    [
      { tree: { cents: 1, parts: [{ cents: 2 }] } },
      (s) => ({ tree: { cents: 3, parts: [s.tree] } }),
      { tree: { cents: 300, parts: [{ cents: 100, parts: [{ cents: 200 }] }] } },
    ],
  ])("from %j", async (input, run, expected) => {
    const machine = new StateGraph({ state }).addNode("only", run).setEntry("only");
    const { output } = await machine.run(input, { ...unsaved, config: scriptedModel(() => "7").config });
    expect(output).toMatchObject(expected);
  });

  test("in a resumed run", async () => {
    let isDown = true;
    const machine = new StateGraph({ state })
      .addNode("first", (s) => ({ amounts: [...s.amounts, 2] }))
      .addNode("second", (s) => (isDown ? Promise.reject(new Error("down")) : { ...s, amounts: [...s.amounts, 3] }))
      .addEdge("first", "second")
      .setEntry("first");
    await expect(machine.run({ cents: 5, amounts: [1] }, { storage: "saved" })).rejects.toThrow("down");
    isDown = false;
    expect((await machine.run(undefined, { recoverPath: "saved" })).output).toEqual({
      cents: 500,
      amounts: [100, 200, 300],
    });
  });
});

describe("a field of a graph is transformed once", () => {
  const typed = { cents };
  const handOn = (input) => ({ ...input });
  const run = async (nodes, edges, input = { cents: 3 }, reply = { cents: 3 }) =>
    (await new Graph({ nodes, edges }).run(input, { ...unsaved, config: scriptedModel(() => reply).config })).output;
  const gate = () => new LogicSwitch({ name: "gate", routes: { last: () => true } });

  test.each([
    ["a function that hands it on", handOn, typed],
    ["a function that is given it untyped", handOn, ["cents"]],
    ["a function that asks", (_, ctx) => ctx.ask("?", { schema: order }), ["cents"]],
    ["an action", orderer, ["cents"]],
    ["a role", new Role({ name: "Ann", actions: [orderer] }), ["cents"]],
    ["a state machine", new StateGraph({ state: order }).addNode("a", () => {}).setEntry("a"), ["cents"]],
    [
      "a loop",
      new Loop({
        name: "only",
        maxIterations: 3,
        nodes: { handOn },
        edges: [
          ["controller", "handOn", typed],
          ["handOn", "controller", typed],
        ],
      }),
      typed,
    ],
  ])("by %s", async (_, only, keys) => {
    expect(
      await run({ only }, [
        ["entry", "only", keys],
        ["only", "exit", typed],
      ]),
    ).toEqual({ cents: 300 });
  });

  test.each([
    ["an agent", () => new Agent({ name: "first" })],
    ["a function", () => () => ({ words: "a b" })],
  ])("behind a switch, from %s", async (_, first) => {
    const words = z.string().transform((text) => text.split(" "));
    const edges = [
      ["entry", "first", []],
      ["first", "gate", ["words"]],
      ["gate", "last", { words }],
      ["last", "exit", { words }],
    ];
    expect(await run({ first: first(), gate: gate(), last: handOn }, edges, {}, { words: "a b" })).toEqual({
      words: ["a", "b"],
    });
  });

  test("and a new value is, although an earlier one came to the same", async () => {
    const edges = [
      ["entry", "a", typed],
      ["a", "b", []],
      ["b", "exit", typed],
    ];
    expect(await run({ a: () => ({}), b: () => ({ cents: 300 }) }, edges)).toEqual({ cents: 30_000 });
  });
});
