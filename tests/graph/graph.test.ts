import { statSync } from "node:fs";
import fc from "fast-check";
import {
  Agent,
  AgentSwitch,
  FunctionNode,
  Graph,
  HistoryMemory,
  InstructorAssistantGraph,
  LogicSwitch,
  Loop,
} from "troupe/graph";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import t2 from "../../examples/graphs/dialog-loop.js";
import t5 from "../../examples/graphs/instructor-assistant.js";
import t4 from "../../examples/graphs/own-phase.js";
import t6 from "../../examples/graphs/six-phases.js";
import t3 from "../../examples/graphs/switch.js";
import t1 from "../../examples/graphs/two-agents.js";
import { deferred, fieldModel, runGraph } from "../support/graphs.js";
import { adder } from "../support/tools.js";

const say = (message) => () => ({ message });
const echo = (input) => input;
const around = (node, keysIn = [], keysOut = [], options = {}) =>
  new Graph({
    nodes: [node],
    edges: [
      ["entry", node, keysIn],
      [node, "exit", keysOut],
    ],
    ...options,
  });

describe("the tutorial", () => {
  const order = (calls) => calls.map(({ role }) => (role.endsWith("instructor") ? "I" : "A")).join("");
  // Without a system prompt of its own, a request is one message shorter than the tutorial's.
  const sizes = (calls) => calls.map(({ messages }) => messages.filter(({ role }) => role !== "system").length + 1);
  const asked = ({ schema }) => Object.keys(schema.properties);
  const request = ({ messages }) => messages.at(-1).content;

  test("T1", async () => {
    const { output, attributes, calls } = await runGraph(t1, { user_demand: "a game" });
    expect([order(calls), sizes(calls), calls.map(asked)]).toEqual([
      "IA",
      [2, 4],
      [["instructor_guidance"], ["assistant_response"]],
    ]);
    expect([request(calls[1]), output, attributes]).toEqual([
      expect.stringMatching(/a game.*instructor_guidance#1/s),
      { assistant_response: "assistant_response#2" },
      {},
    ]);
  });

  test("T2", async () => {
    const { output, attributes, calls } = await runGraph(t2, "a game");
    expect([order(calls), sizes(calls)]).toEqual(["IAIAIAIA", [2, 4, 6, 8, 10, 12, 14, 14]]);
    expect([0, 2, 4, 6].map((n) => /So far: (.*)/.exec(request(calls[n]))[1])).toEqual([
      "Nothing yet.",
      ...[2, 4, 6].map((n) => `assistant_response#${n}`),
    ]);
    expect([calls.every((call) => request(call).includes("a game")), output, attributes]).toEqual([
      true,
      { assistant_response: "assistant_response#8" },
      {},
    ]);
  });

  test("T1 and T2 with the edge that the tutorial lacks ask the same", async () => {
    const memory = new HistoryMemory({ topK: 12 });
    const agents = () => [
      new Agent({ name: "i", promptTemplate: "{demand}", memory }),
      new Agent({ name: "a", promptTemplate: "{demand} {guide}", memory }),
    ];
    for (const Kind of [Graph, Loop]) {
      const edges = [
        ["entry", "i", ["demand"]],
        ["i", "a", ["guide"]],
        ["a", "exit", ["reply"]],
      ];
      const runs = [edges, [...edges, ["entry", "a", ["demand"]]]].map((all) =>
        runGraph(new Kind({ nodes: agents(), edges: all }), "x"),
      );
      const [printed, corrected] = (await Promise.all(runs)).map(({ calls, output }) => [
        calls.map(({ prompt }) => prompt),
        output,
      ]);
      expect([printed, printed[0].length]).toEqual([corrected, Kind === Graph ? 2 : 20]);
    }
  });

  test("T3, and a push key that is left out keeps its value", async () => {
    const { output, attributes, calls } = await runGraph(t3);
    expect([order(calls), sizes(calls), output]).toEqual(["AIAI", [2, 4, 6, 8], {}]);
    expect([request(calls[1]), request(calls[2])]).toEqual([
      expect.stringContaining("draft#1"),
      expect.stringMatching(/draft#2\n\nplan:\nplan#2/),
    ]);
    expect(attributes).toEqual({ task: "Describe a number-guessing game", draft: "draft#4", plan: "plan#4" });
    const partial = await runGraph(
      t3,
      {},
      fieldModel(({ role }) => (role === "instructor" ? ["plan"] : ["draft"])),
    );
    expect([partial.calls.length, partial.attributes.draft]).toEqual([4, "draft#3"]);
  });

  test.each([
    ["T4", t4, [2, 4, 6, 8]],
    ["T5", t5, [2, 2, 4, 4]],
  ])(
    "%s, whose phase instructions reach both sides and whose counters are never asked for",
    async (_, graph, expected) => {
      const { output, attributes, calls } = await runGraph(graph);
      expect([order(calls), sizes(calls), calls.map(asked), output]).toEqual([
        "IAIA",
        expected,
        Array(4).fill(["draft", "plan"]),
        {},
      ]);
      expect([attributes, request(calls[1])]).toMatchObject([
        { draft: "draft#4", plan: "plan#4" },
        expect.stringContaining("draft#1"),
      ]);
      expect(calls.map(({ prompt }) => [prompt.includes("fifty words"), prompt.includes("_iteration")])).toEqual(
        Array(4).fill([true, false]),
      );
    },
  );

  test("T5 where each side gives only its own field", async () => {
    const { attributes } = await runGraph(
      t5,
      {},
      fieldModel(({ role }) => (role.endsWith("instructor") ? ["plan"] : ["draft"])),
    );
    expect(attributes).toMatchObject({ plan: "plan#3", draft: "draft#4" });
  });

  test("T6", async () => {
    const { output, attributes, calls } = await runGraph(t6);
    expect([order(calls), sizes(calls), output]).toEqual(["IAIIAIIIAIII", [2, 2, 4, 2, 2, 4, 2, 2, 2, 4, 2, 2], {}]);
    expect(Object.entries(attributes).filter(([key, value]) => value === `${key}#12`)).toHaveLength(8);
  });

  test.each([
    [(turns) => turns, "AIAAIAAAIAAA"],
    [(turns) => 2 * turns - 1, "AIAIAAIAIAAAIAIAAA"],
  ])("T6 with the assistant first: %#", async (turnsOf, expected) => {
    const nodes = [3, 3, 1, 3, 1, 1].map(
      (turns, n) =>
        new InstructorAssistantGraph({
          name: `p${n}`,
          instructor: {},
          assistant: {},
          maxTurns: turnsOf(turns),
          instructorFirst: false,
        }),
    );
    const edges = [...nodes, "exit"].map((node, n) => [nodes[n - 1] ?? "entry", node, []]);
    expect(order((await runGraph(new Graph({ nodes, edges }))).calls)).toBe(expected);
  });
});

describe("scheduling", () => {
  test("a short branch does not wait for a slow one", async () => {
    const gate = deferred();
    const graph = new Graph({
      nodes: { slow: () => gate.promise.then(() => ({ a: 1 })), first() {}, second: () => gate.resolve() ?? { b: 2 } },
      edges: [
        ["entry", "slow", []],
        ["entry", "first", []],
        ["first", "second", []],
        ["slow", "exit", ["a"]],
        ["second", "exit", ["b"]],
      ],
    });
    expect((await runGraph(graph)).output).toEqual({ a: 1, b: 2 });
  });

  test.each(["a", "b"])("a join ignores the skipped branch, with %s chosen", async (message) => {
    const join = vi.fn(echo);
    const choose = new LogicSwitch({ name: "choose", routes: { a: (input) => input.message === "a" }, otherwise: "b" });
    const graph = new Graph({
      nodes: { choose, a: say("A"), b() {}, b2: say("B"), join },
      edges: [
        ["entry", "choose"],
        ["choose", "a"],
        ["choose", "b"],
        ["b", "b2", []],
        ["a", "join"],
        ["b2", "join"],
        ["join", "exit"],
      ],
    });
    expect([(await runGraph(graph, message)).output, join.mock.calls.length]).toEqual([
      { message: message.toUpperCase() },
      1,
    ]);
  });

  test("in any graph, a node runs once if any edge to it carried a message, and never otherwise", async () => {
    const node = fc.record({
      from: fc.uniqueArray(fc.nat(20), { minLength: 1, maxLength: 3 }),
      isSwitch: fc.boolean(),
      opens: fc.nat(255),
      ticks: fc.nat(5),
    });
    await fc.assert(
      fc.asyncProperty(fc.array(node, { minLength: 1, maxLength: 8 }), async (specs) => {
        const senders = specs.map(({ from }, n) => [...new Set(from.map((k) => (k % (n + 1)) - 1))]);
        const isOpen = (from, to) => from < 0 || !specs[from].isSwitch || Boolean(specs[from].opens & (1 << to));
        const shouldRun = [];
        for (const [n, from] of senders.entries())
          shouldRun.push(from.some((k) => (k < 0 || shouldRun[k]) && isOpen(k, n)));
        const executed = [];
        const graph = new Graph();
        for (const [n, { isSwitch, ticks }] of specs.entries()) {
          async function run() {
            expect(senders[n].filter((k) => shouldRun[k] && !executed.includes(k))).toEqual([]);
            for (let tick = 0; tick < ticks * 5; tick++) await null;
            return executed.push(n) > 0;
          }
          const routes = Object.fromEntries(
            senders.flatMap((from, to) => (from.includes(n) ? [[`n${to}`, () => isOpen(n, to)]] : [])),
          );
          graph.addNode(
            isSwitch
              ? new LogicSwitch({ name: `n${n}`, routes: { ...routes, exit: run } })
              : new FunctionNode({ name: `n${n}`, run: async () => void (await run()) }),
          );
          for (const k of senders[n]) graph.addEdge(k < 0 ? "entry" : `n${k}`, `n${n}`, []);
          graph.edgeToExit(`n${n}`, []);
        }
        expect([(await runGraph(graph)).error, executed.sort()]).toEqual([
          undefined,
          shouldRun.flatMap((yes, n) => (yes ? n : [])),
        ]);
      }),
      { seed: 38, numRuns: 150 },
    );
  });

  test('an "any" join runs once, on the first', async () => {
    const gate = deferred();
    const run = vi.fn((input) => gate.resolve() ?? input);
    const graph = new Graph({
      nodes: {
        slow: () => gate.promise.then(say("slow")),
        fast: say("fast"),
        first: new FunctionNode({ name: "first", join: "any", run }),
      },
      edges: [
        ["entry", "slow", []],
        ["entry", "fast", []],
        ["slow", "first"],
        ["fast", "first"],
        ["first", "exit"],
      ],
    });
    expect([(await runGraph(graph)).output, run.mock.calls.length]).toEqual([{ message: "fast" }, 1]);
  });

  test("a reducer gets a list in the order of the edges, however many branches ran", async () => {
    const graph = (exitReducers) =>
      new Graph({
        nodes: {
          pick: new LogicSwitch({ name: "pick", routes: { a: () => true, b: ({ message }) => message === "both" } }),
          a: async () => ({ n: await 1 }),
          b: () => ({ n: 2 }),
        },
        edges: [
          ["entry", "pick"],
          ["pick", "a"],
          ["pick", "b"],
          ["a", "exit", ["n"]],
          ["b", "exit", ["n"]],
        ],
        exitReducers,
      });
    expect((await runGraph(graph({ n: "list" }), "both")).output).toEqual({ n: [1, 2] });
    expect((await runGraph(graph({ n: "list" }), "one")).output).toEqual({ n: [1] });
    expect((await runGraph(graph({ n: (all) => Math.max(...all) }), "both")).output).toEqual({ n: 2 });
    expect((await runGraph(graph(), "both")).error.message).toMatch(
      /2 edges brought different values of "n".*exitReducers/,
    );
  });

  test("a stuck graph or loop is an error that names the switch, and fixing it lets the run go on", async () => {
    const first = vi.fn(echo);
    const graph = (Kind, isFixed) =>
      new Kind({
        name: "g",
        nodes: { first, gate: new LogicSwitch({ name: "gate", routes: { a: () => isFixed } }), a: echo },
        edges: [
          ["entry", "first"],
          ["first", "gate"],
          ["gate", "a"],
          ["a", "exit"],
        ],
      });
    await expect(graph(Graph).run("x")).rejects.toMatchObject({
      code: "GRAPH_STUCK",
      message: expect.stringContaining("no route was taken out of gate"),
    });
    expect([
      (await graph(Graph, true).run(undefined, { recoverPath: "storage/g" })).output,
      first.mock.calls.length,
    ]).toEqual([{ message: "x" }, 1]);
    expect((await runGraph(graph(Loop), { message: "x" })).error).toMatchObject({ code: "GRAPH_STUCK", node: "g" });
  });

  test("nodes that finish in one tick are seen in the same order by a resumed run", async () => {
    const inner = around(new FunctionNode({ name: "f", run: () => ({ note: "new" }) }), [], [], { name: "inner" });
    const seen = [];
    const c = (_, { attributes }) => (seen.push(attributes.note) === 1 ? undefined.fails : {});
    const graph = new Graph({
      attributes: { note: "old" },
      nodes: { inner, b() {}, c },
      edges: [
        ["entry", "inner", []],
        ["entry", "b", []],
        ["b", "c", []],
        ["inner", "exit", []],
        ["c", "exit", []],
      ],
    });
    await expect(graph.run()).rejects.toThrow("fails");
    await graph.run(undefined, { recoverPath: "storage/graph" });
    expect(seen).toEqual(["new", "new"]);
  });

  test("a finished function keeps its result although what it was given has changed", async () => {
    const graph = (log, last) =>
      new Graph({
        attributes: { log },
        nodes: { a: (_, { attributes }) => ({ log: [...attributes.log, "y"] }), last },
        edges: [
          ["entry", "a", []],
          ["a", "last", []],
          ["last", "exit", []],
        ],
      });
    await expect(graph(["x"], () => undefined.fails).run()).rejects.toThrow("fails");
    expect((await graph(["q"], () => {}).run(undefined, { recoverPath: "storage/graph" })).attributes.log).toEqual([
      "x",
      "y",
    ]);
  });

  test("after a failure nothing starts, and what was running is kept", async () => {
    const gate = deferred();
    const [slow, later] = [vi.fn(() => gate.promise), vi.fn()];
    const bad = vi
      .fn()
      .mockImplementationOnce(() => Promise.reject(new Error("boom")).finally(() => setTimeout(gate.resolve, 20)));
    const inner = new Graph({
      name: "inner",
      nodes: { bad },
      edges: [
        ["entry", "bad", []],
        ["bad", "exit", []],
      ],
    });
    const graph = new Graph({
      nodes: { slow, later, inner },
      edges: [
        ["entry", "slow", []],
        ["slow", "later", []],
        ["entry", "inner", []],
        ["later", "exit", []],
        ["inner", "exit", []],
      ],
    });
    await expect(graph.run()).rejects.toMatchObject({
      code: "ACTION_FAILED",
      node: "inner.bad",
      message: "inner.bad: boom",
      cause: { message: "boom" },
    });
    expect(later).not.toHaveBeenCalled();
    expect(await graph.run(undefined, { recoverPath: "storage/graph" })).toMatchObject({
      reason: "done",
      warnings: [],
    });
    expect([slow, later, bad].map(({ mock }) => mock.calls.length)).toEqual([1, 1, 2]);
  });
});

describe("mistakes", () => {
  const agent = (name, options = {}) => new Agent({ name, ...options });
  const through = (nodes, edges, options = {}) =>
    new Graph({ nodes: [agent("first"), ...nodes], edges: [["entry", "first"], ...edges], ...options });
  const then = (node, keysOut) => [
    [node],
    [
      ["first", node.name],
      [node.name, "exit", keysOut],
    ],
  ];
  const itself = new Graph({ name: "itself" });
  itself.edgeFromEntry(itself.addNode(itself)).edgeToExit("itself");

  test.each([
    [
      "MISSING_FIELD",
      through(...then(agent("a", { promptTemplate: "{mesage}" }))),
      /^a uses \{mesage\}.*Did you mean "message"/,
    ],
    [
      "MISSING_FIELD",
      through(...then(agent("a", { instructions: "{task}" })), { attributes: { task: "" } }),
      /add it to pullKeys/,
    ],
    [
      "MISSING_FIELD",
      through(...then(new LogicSwitch({ name: "s", routes: { exit: () => true } }), ["other"])),
      /s has no field "other" for its edge to exit/,
    ],
    [
      "MISSING_FIELD",
      through(...then(around(agent("a"), ["topic"], ["message"], { name: "inner" }))),
      /inner.entry has no field "topic"/,
    ],
    ["MISSING_FIELD", through(...then(agent("a", { pushKeys: ["current_iteration"] }))), /only a loop itself sets/],
    [
      "DEAD_END",
      through(
        [agent("a")],
        [
          ["first", "a"],
          ["first", "exit"],
        ],
      ),
      /^a has no edge that leads on/,
    ],
    [
      "UNREACHABLE",
      through(
        [agent("a")],
        [
          ["a", "exit", []],
          ["first", "exit"],
        ],
      ),
      /^a has no edge that leads to it/,
    ],
    [
      "CYCLE",
      through(
        [agent("a"), agent("b")],
        [
          ["first", "a"],
          ["a", "b"],
          ["b", "a", []],
          ["b", "exit"],
        ],
      ),
      /a → b → a\. Put what repeats into a Loop/,
    ],
    [
      "CYCLE",
      through(
        [],
        [
          ["first", "first", []],
          ["first", "exit"],
        ],
      ),
      /first → first/,
    ],
    ["CYCLE", itself, /inside itself/],
    [
      "CYCLE",
      new Loop({
        maxIterations: Infinity,
        nodes: [agent("a")],
        edges: [
          ["controller", "a"],
          ["a", "controller"],
        ],
      }),
      /never ends/,
    ],
    [
      "AMBIGUOUS_FIELD",
      through(
        [agent("a")],
        [
          ["entry", "a"],
          ["first", "exit"],
          ["a", "exit"],
        ],
      ),
      /"message" from both first and a/,
    ],
    [
      "UNKNOWN_NODE",
      through(...then(new LogicSwitch({ name: "s", routes: { exit: () => true, exot: () => true } }))),
      /route to "exot"/,
    ],
  ])("%s is found before any call: %#", async (code, graph, message) => {
    const { error, calls } = await runGraph(graph, { message: "x" });
    expect([error.code, calls]).toEqual(["INVALID_GRAPH", []]);
    expect(graph.validate()).toMatchObject([{ severity: "error", code, message: expect.stringMatching(message) }]);
  });

  test.each([
    [{ config: "nowhere" }, "INVALID_CONFIG"],
    [{ tools: ["nothing"] }, "UNKNOWN_TOOL"],
  ])("so is a later node's %j", async (options, code) => {
    const config = { llm: { api_type: "ollama", model: "m", base_url: process.env.OLLAMA_HOST } };
    const onEvent = vi.fn();
    await expect(through(...then(agent("a", options))).run("x", { config, onEvent })).rejects.toMatchObject({
      code,
      node: "a",
    });
    expect(onEvent.mock.calls.map(([{ type }]) => type)).toEqual([]);
  });

  test.each([
    [() => through([agent("first")], []), /that name is taken/],
    [() => through([agent("Exit")], []), /that name is taken/],
    [() => agent("a.b"), /expected a name of letters/],
    [() => agent("a", { prompt_template: "x" }), /Did you mean "promptTemplate"/],
    [() => through([], [["entry", "first"]]), /is there already/],
    [() => through([], [["frist", "exit"]]), /Did you mean "first"/],
    [() => through([], [[agent("first"), "exit"]]), /another node of the name/],
    [() => through([], [["first", "terminate"]]), /Only a Loop/],
  ])("wiring refuses at once: %#", (build, message) => {
    expect(build).toThrow(message);
  });

  test("a function that lacks a field, or gives the wrong type, is named", async () => {
    const graph = (run) => around(new FunctionNode({ name: "f", run }), [], { n: z.int() });
    expect((await runGraph(graph(() => ({ n: "1" })))).error).toMatchObject({
      node: "f",
      message: expect.stringContaining("Its field n"),
    });
    expect((await runGraph(around(new FunctionNode({ name: "f", run() {} }), [], ["n"]))).error.message).toMatch(
      /^f: An edge needs its field "n"/,
    );
    expect((await runGraph(t1, { demand: "x" })).error.message).toMatch(
      /needs the field "user_demand", and has demand/,
    );
  });
});

describe("an agent", () => {
  test("fills placeholders once, and shows what they leave unused", async () => {
    const promptTemplate = ['{a} {{a}} {"a": 1} {list}', "as {role_name}"];
    const agent = new Agent({
      name: "a",
      roleName: "Poet",
      promptTemplate,
      plainText: true,
      attributes: { a: "weaker", tone: "dry" },
    });
    const { calls, output } = await runGraph(around(agent, ["a", "list", "rest"], ["x", "y"]), {
      a: "{list}",
      list: [1],
      rest: "more",
    });
    expect([calls[0].prompt, output]).toEqual([
      '{list} {{a}} {"a": 1} [\n  1\n]\nas Poet\n\ntone:\ndry\n\nrest:\nmore',
      { x: "text#1", y: "text#1" },
    ]);
  });

  test("is asked again for a typed field, and may call tools", async () => {
    const model = scriptedModel([toolCall("add", { a: 1, b: 2 }), { sum: "three" }, { sum: 3 }]);
    const { output, calls } = await runGraph(
      around(new Agent({ name: "a", tools: [adder] }), [], { sum: z.int().describe("the total") }),
      {},
      model,
    );
    expect([output, calls[0].prompt]).toEqual([{ sum: 3 }, expect.stringContaining("the total")]);
  });

  test("is asked for the type that its field needs behind a switch and an exit", async () => {
    const inner = new Graph({
      name: "inner",
      nodes: [
        new Agent({ name: "a" }),
        new LogicSwitch({ name: "s", routes: {}, otherwise: "exit" }),
        new FunctionNode({ name: "f", run() {} }),
      ],
      edges: [
        ["entry", "a", []],
        ["a", "s", ["n"]],
        ["a", "f", ["n"]],
        ["s", "exit", ["n"]],
        ["f", "exit", []],
      ],
    });
    const { output, calls } = await runGraph(
      around(inner, [], { n: z.int().max(5) }),
      {},
      scriptedModel([{ n: 9 }, { n: 4 }]),
    );
    expect([output, calls.length]).toEqual([{ n: 4 }, 2]);
  });

  test("is not made to pass a condition, nor asked for what a reducer makes", async () => {
    const gate = new LogicSwitch({ name: "gate", routes: { good: ({ n }) => n >= 8 }, otherwise: "bad" });
    const guarded = new Graph({
      nodes: { a: new Agent({ name: "a" }), gate, good: say("good"), bad: say("bad") },
      edges: [
        ["entry", "a", []],
        ["a", "gate", ["n"]],
        ["gate", "good", { n: z.int().min(8) }],
        ["gate", "bad", ["n"]],
        ["good", "exit"],
        ["bad", "exit"],
      ],
    });
    expect((await runGraph(guarded, {}, scriptedModel([{ n: 3 }]))).output).toEqual({ message: "bad" });
    const loop = new Loop({
      name: "l",
      terminateCondition: ({ n }) => n >= 8,
      nodes: [new Agent({ name: "a" })],
      edges: [
        ["entry", "a", []],
        ["a", "exit", ["n"]],
      ],
    });
    const looped = await runGraph(around(loop, [], { n: z.int().min(8) }), {}, scriptedModel([{ n: 3 }, { n: 9 }]));
    expect([looped.output, looped.calls[1].prompt.includes("cannot be used")]).toEqual([{ n: 9 }, false]);
    const reduced = around(new Agent({ name: "a" }), [], ["n"], { name: "inner", exitReducers: { n: "list" } });
    expect((await runGraph(around(reduced, [], { n: z.array(z.string()) }))).output).toEqual({ n: ["n#1"] });
  });

  test("satisfies the types of all its edges", async () => {
    const graph = (one, other) =>
      new Graph({
        nodes: { a: new Agent({ name: "a" }), f() {} },
        edges: [
          ["entry", "a", []],
          ["a", "f", { v: one }],
          ["a", "exit", { v: other }],
          ["f", "exit", []],
        ],
      });
    expect((await runGraph(graph(z.int().max(5), z.number()), {}, scriptedModel([{ v: 9 }, { v: 4 }]))).output).toEqual(
      {
        v: 4,
      },
    );
    expect(
      (
        await runGraph(
          graph(z.object({ p: z.int() }), z.object({ q: z.int() })),
          {},
          scriptedModel([{ v: { p: 1, q: 2 } }]),
        )
      ).output.v.q,
    ).toBe(2);
  });

  test("is asked again if it hands a description back", async () => {
    const model = scriptedModel([{ slogan: "One short line" }, { slogan: "Drink up" }]);
    expect(
      (await runGraph(around(new Agent({ name: "a" }), [], { slogan: "one short line" }), {}, model)).output,
    ).toEqual({
      slogan: "Drink up",
    });
  });

  test("a switch in words makes one typed call for each route", async () => {
    const graph = new Graph({
      nodes: {
        s: new AgentSwitch({
          name: "s",
          routes: { a: "It is about {topic}.", b: "It is spam." },
          attributes: { topic: "tea" },
        }),
        a: say("A"),
        b: say("B"),
      },
      edges: [
        ["entry", "s"],
        ["s", "a"],
        ["s", "b"],
        ["a", "exit"],
        ["b", "exit"],
      ],
    });
    const { output, calls } = await runGraph(
      graph,
      "Yes, yes",
      scriptedModel(({ prompt }) => ({ holds: prompt.includes("about tea") })),
    );
    expect([output, calls.length]).toEqual([{ message: "A" }, 2]);
  });
});

describe("a loop", () => {
  const counting = (options, run = ({ n = 0 }) => ({ n: n + 1 })) =>
    new Loop({
      name: "loop",
      nodes: { run },
      edges: [
        ["controller", "run", ["n"]],
        ["run", "controller", ["n"]],
      ],
      ...options,
    });

  test("judges its condition only between iterations", async () => {
    const seen = [];
    const terminateCondition = ({ n }, { current_iteration }) => seen.push([n, current_iteration]) > 5;
    expect([(await runGraph(counting({ maxIterations: 3, terminateCondition }))).output, seen]).toEqual([
      { n: 3 },
      [
        [1, 1],
        [2, 2],
      ],
    ]);
  });

  test("that ends without a typed field is an error", async () => {
    const gate = new LogicSwitch({ name: "gate", routes: { terminate: () => false }, otherwise: "controller" });
    const loop = new Loop({
      name: "loop",
      nodes: { f: say("x"), gate },
      edges: [
        ["controller", "f", []],
        ["f", "gate"],
        ["gate", "controller", []],
        ["gate", "terminate"],
      ],
    });
    expect((await runGraph(around(loop, [], { message: z.string() }))).error.message).toMatch(
      /^loop: It ended without its field "message"/,
    );
  });

  test("stores a growing field by what is new", async () => {
    const graph = counting({ maxIterations: 200 }, ({ n = [] }) => ({ n: [...n, "x".repeat(1000)] }));
    const { output } = await graph.run();
    expect(statSync("storage/loop/journal.jsonl").size).toBeLessThan(200 * 1000 * 1.3);
    expect([output.n.length, (await graph.run(undefined, { recoverPath: "storage/loop" })).output]).toEqual([
      200,
      output,
    ]);
  });

  test("has no hidden cap", async () => {
    expect(
      (await runGraph(counting({ maxIterations: Infinity, terminateCondition: ({ n }) => n === 1500 }))).output,
    ).toEqual({ n: 1500 });
  });

  test("takes a model's verdict as a typed answer, also in a phase with keyed edges", async () => {
    const phase = new InstructorAssistantGraph({
      name: "p",
      instructor: {},
      assistant: { memory: new HistoryMemory() },
      maxTurns: 9,
      terminateCondition: "{poem} rhymes",
    });
    const model = scriptedModel([{ poem: "one" }, "Do not stop.", { holds: false }, { poem: "two" }, { holds: true }]);
    const { output, calls } = await runGraph(around(phase, ["topic"], ["poem"]), "tea", model);
    expect([output, calls[3].prompt]).toEqual([{ poem: "two" }, expect.stringMatching(/topic:\ntea\n\npoem:\none/)]);
  });

  test("breaks out on an edge to terminate", async () => {
    const after = vi.fn(echo);
    const loop = new Loop({
      nodes: {
        up: ({ n }) => ({ n: n + 1 }),
        gate: new LogicSwitch({ name: "gate", routes: { terminate: ({ n }) => n === 2, after: () => true } }),
        after,
      },
      edges: [
        ["controller", "up", ["n"]],
        ["up", "gate", ["n"]],
        ["gate", "after", ["n"]],
        ["gate", "terminate", ["n"]],
        ["after", "controller", ["n"]],
      ],
    });
    expect([(await runGraph(loop, { n: 0, kept: 1 })).output, after.mock.calls.length]).toEqual([{ n: 2, kept: 1 }, 1]);
  });

  test("keeps its counters from an inner loop and from its nodes, and hands its body's writes on", async () => {
    const inner = counting({ name: "inner", maxIterations: 3 }, (_, { attributes }) => ({
      n: 0,
      log: [...attributes.log, attributes.current_iteration],
      current_iteration: 99,
    }));
    const note = (_, { attributes }) => ({
      log: [...attributes.log, `outer ${attributes.current_iteration} of ${attributes.max_iterations}`],
    });
    const outer = new Loop({
      name: "outer",
      maxIterations: 2,
      nodes: { inner, note },
      edges: [
        ["controller", "inner", []],
        ["inner", "note", []],
        ["note", "controller", []],
      ],
    });
    const { attributes } = await runGraph(around(outer), {}, undefined, { attributes: { log: [] } });
    expect(attributes).toEqual({ log: [1, 2, 3, "outer 1 of 2", 1, 2, 3, "outer 2 of 2"] });
  });
});

test("a nested graph sees and changes only the attributes that its keys name", async () => {
  const run = vi.fn(() => ({ a: "new", b: "new" }));
  const inner = around(new FunctionNode({ name: "f", run }), [], [], {
    name: "inner",
    pullKeys: ["a", "b"],
    pushKeys: ["a"],
  });
  const { attributes } = await runGraph(around(inner, [], [], { attributes: { a: "", b: "", c: "" } }));
  expect([run.mock.calls[0][1].attributes, attributes]).toEqual([
    { a: "", b: "" },
    { a: "new", b: "", c: "" },
  ]);
});

test("a graph prints as Mermaid, with nothing in a key that Mermaid would read", () => {
  expect(t2.toMermaid()).toMatch(
    /subgraph n3\["dialog"\]\n {4}n4\(\["entry"\]\).*n6\(\["controller"\]\).*end\n {2}n1 -->\|"user_demand"\| n4.*n8 -->\|"instructor_guidance"\| n7/s,
  );
  expect(around(new Agent({ name: "a" }), ['"<b>|']).toMermaid()).toContain('|"#34;#60;b#62;#124;"|');
});
