import { existsSync, readFileSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { Action, Role, Team } from "troupe";
import { Agent, Graph, HistoryMemory, InstructorAssistantGraph, Loop, StateGraph } from "troupe/graph";
import { RoundTable } from "troupe/patterns";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { runGraph } from "../support/graphs.js";
import { contents, eventsOf, role, team } from "../support/teams.js";

const agent = (name, options = {}) => new Agent({ name, instructions: `I am ${name}.`, plainText: true, ...options });
const line = (nodes, options = {}, Kind = Graph) => {
  const names = ["entry", ...Object.keys(nodes), "exit"];
  return new Kind({ nodes, edges: names.slice(1).map((name, n) => [names[n], name]), ...options });
};
const speak = (name, options = {}) => new Action({ name, instruction: `${name} it.`, ...options });
const pair = (options = {}) =>
  new Team(options).hire([
    new Role({ name: "Wen", actions: [speak("Draft")] }),
    new Role({ name: "Ed", actions: [speak("Edit")], watch: ["Draft"] }),
  ]);
/** Says who answered, and to what. */
const wrapper = () => scriptedModel(({ role, prompt }) => `${role}<${prompt.match(/\w+<.*>|seed\d*/g).at(-1)}>`);

test("an action, a role, a team, a state machine and a graph are nodes, in one run", async () => {
  const machine = new StateGraph({ name: "machine", state: z.object({ text: z.string() }) })
    .addNode("ask", async ({ text }, ctx) => ({ text: (await ctx.run(speak("Inner"), text)).content }))
    .setEntry("ask");
  const graph = line({
    act: speak("Act"),
    ann: new Role({ name: "Ann", actions: [speak("Say")] }),
    crew: pair(),
    machine,
    inner: line({ a: agent("a") }, { name: "inner" }),
  });
  const events = [];
  const { output, usage, warnings } = await runGraph(graph, "seed", wrapper(), {
    onEvent: (event) => events.push(event),
  });
  expect([output, usage.calls, warnings]).toEqual([{ message: "a<ask<Ed<Wen<Ann<act<seed>>>>>>" }, 6, []]);
  expect(events.filter(({ type }) => type === "callStart").map(({ node, role }) => `${node} ${role}`)).toEqual([
    "act act",
    "ann Ann",
    "crew Wen",
    "crew Ed",
    "machine.ask ask",
    "inner.a a",
  ]);
});

test("typed data fills the fields of a wrapped node's edges", async () => {
  const rate = speak("Rate", { output: z.object({ stars: z.int(), why: z.string() }) });
  const graph = new Graph({
    nodes: [rate],
    edges: [
      ["entry", rate, ["book", "year"]],
      [rate, "exit", ["stars", "why"]],
    ],
  });
  const { output, calls } = await runGraph(
    graph,
    { book: "Emma", year: 1815 },
    scriptedModel([{ stars: 5, why: "wit" }]),
  );
  expect([output, calls[0].prompt]).toEqual([
    { stars: 5, why: "wit" },
    expect.stringContaining("book:\nEmma\n\nyear:\n1815"),
  ]);
});

test("a graph is a role's action, and its nodes start from that role's config", async () => {
  const graph = line(
    { a: agent("a"), b: agent("b", { config: "own" }), crew: pair({ config: { llm: { temperature: 0.5 } } }) },
    { name: "Pipeline" },
  );
  const model = wrapper();
  const both = team(
    [
      new Role({ name: "Pam", actions: [graph], config: "pams" }),
      role("Bob", (ctx) => ctx.latest(graph).data.message, { watch: [graph] }),
    ],
    { config: model.config },
  );
  expect(both.validate()).toEqual([]);
  expect(contents((await both.run({ idea: "seed" })).history)).toEqual([
    "seed",
    ...Array(2).fill("Ed<Wen<b<a<seed>>>>"),
  ]);
  expect(model.calls.map(({ model, temperature }) => `${model} ${temperature}`)).toEqual([
    "pams undefined",
    "own undefined",
    "pams 0.5",
    "pams 0.5",
  ]);
});

test("a mistake in a later role's graph is found before the first role is paid", async () => {
  const model = scriptedModel([]);
  const broken = line({ a: agent("a", { promptTemplate: "{nothing}" }) });
  const both = team(
    [new Role({ name: "Ann", actions: [speak("Say")] }), new Role({ name: "Pam", actions: [broken], watch: ["Say"] })],
    { config: model.config },
  );
  await expect(both.run({ idea: "go" })).rejects.toMatchObject({ code: "INVALID_GRAPH", role: "Pam", node: "a" });
  expect([model.calls, both.validate()]).toMatchObject([[], [{ code: "MISSING_FIELD", role: "Pam" }]]);
});

test("a loop and a phase as actions are given the news", async () => {
  const phase = new InstructorAssistantGraph({
    name: "p",
    instructor: { plainText: true },
    assistant: {},
    maxTurns: 1,
  });
  for (const graph of [line({ a: agent("a") }, { maxIterations: 1 }, Loop), phase])
    expect((await new Role({ actions: [graph] }).run("seed", { config: wrapper().config })).data.message).toMatch(
      /<seed>$/,
    );
});

test.each([
  [new Action({ name: "Idle" }), ["message"], /nothing to do/],
  [speak("Say"), ["a", "b"], /cannot fill a, b/],
  [
    new RoundTable({ members: [{ name: "Dr. O'Neil", role: "r" }], config: scriptedModel([]).config }),
    ["message"],
    /outermost team or run/,
  ],
])("a guest that cannot work is refused before any call: %#", async (guest, keys, message) => {
  const graph = new Graph({
    nodes: { first: agent("first"), guest },
    edges: [
      ["entry", "first"],
      ["first", "guest"],
      ["guest", "exit", keys],
    ],
  });
  await expect(graph.run("x")).rejects.toThrow(message);
  expect(existsSync("storage")).toBe(false);
});

test("a graph that lies inside itself through a role is refused", async () => {
  const graph = new Graph();
  graph.edgeFromEntry(graph.addNode("crew", new Team().hire(new Role({ actions: [graph] })))).edgeToExit("crew");
  expect((await runGraph(graph, "x")).error.message).toMatch(/inside itself/);
});

test("a node's key is not in the first snapshot, and another workspace on resume is a warning", async () => {
  const snapshots = [];
  const run = (input, { workspace }) =>
    snapshots.push(readFileSync("storage/graph/team.json", "utf8"), workspace) === 2 ? undefined.fails : input;
  const graph = line({ run, a: agent("a", { config: { llm: { api_key: "sk-abcdefghijklmnop" } } }) });
  const { config } = scriptedModel(["ok"]);
  await expect(graph.run("sk-abcdefghijklmnop", { workspace: "one" })).rejects.toThrow("fails");
  const { warnings } = await graph.run(undefined, { config, recoverPath: "storage/graph" });
  expect([snapshots[0].includes("abcdefg"), warnings]).toMatchObject([
    false,
    [{ code: "SECRET_REDACTED" }, { message: expect.stringMatching(/its files in .*one,/) }],
  ]);
});

test("a team that is never idle runs the rounds that its node gives it", async () => {
  const debate = new Team().hire([
    role("A", () => "a", { watch: ["UserRequirement", "BWork"] }),
    role("B", ({ round }) => `b${round}`, { watch: ["AWork"] }),
  ]);
  const graph = (options) => {
    const made = new Graph();
    return made.edgeFromEntry(made.addNode("debate", debate, options)).edgeToExit("debate");
  };
  expect((await runGraph(graph({ n_round: 4 }), "x")).output).toEqual({ message: "b4" });
  expect((await runGraph(graph(), "x")).error).toMatchObject({ code: "STEP_LIMIT", node: "debate" });
});

test.each([
  [
    "field",
    class Hidden extends Role {
      #count = 0;
      act() {
        return String(++this.#count);
      }
    },
  ],
  [
    "method",
    class Hidden extends Role {
      #say() {
        return "hi";
      }
      act() {
        return this.#say();
      }
    },
  ],
])("a role with a #private %s cannot be copied, and is refused before any call", async (_, Hidden) => {
  const { error, calls } = await runGraph(
    line({ a: agent("a"), hidden: new Hidden({ actions: [speak("Say")] }) }),
    "seed",
  );
  expect([error.message, calls]).toEqual([expect.stringContaining("cannot be copied"), []]);
});

describe("copies of a role", () => {
  async function runTwice(inner) {
    const both = role("Ann", async (ctx) => {
      const replies = await Promise.all(["a", "b"].map((input) => ctx.run(inner, input)));
      return replies.map(({ content }) => content).join(" ");
    });
    return (await both.run("go", { config: scriptedModel([]).config })).content;
  }

  test("have their own actions, unless those have #private members", async () => {
    class Note extends Action {
      seen = [];
      async run(ctx) {
        this.last = ctx.news[0].content;
        await sleep(1);
        return `${this.seen.push(this.last)}${this.last}`;
      }
    }
    class Mark extends Action {
      #mark = "!";
      run(ctx) {
        return ctx.news[0].content + this.#mark;
      }
    }
    expect(await runTwice(new Role({ actions: [Note] }))).toBe("1a 1b");
    expect(await runTwice(new Role({ actions: [Mark] }))).toBe("a! b!");
  });

  test("may call a function in a field, unless it uses the original's data", async () => {
    class Counter extends Role {
      count = 0;
      format = (count) => `#${count}`;
      next = () => sleep(1).then(() => ++this.count);
      async act() {
        return this.format(this.name === "Arrow" ? await this.next() : ++this.count);
      }
    }
    const [plain, arrow] = ["Plain", "Arrow"].map((name) => new Counter({ name, actions: [speak("Say")] }));
    expect(await runTwice(plain)).toBe("#1 #1");
    await expect(runTwice(arrow)).rejects.toThrow("Arrow cannot be copied");
    expect([plain.count, arrow.count]).toEqual([0, 0]);
  });
});

test("one graph runs 100 times at once without cross-talk", async () => {
  class Counter extends Role {
    state = { turns: 0 };
    async act(ctx, action) {
      return `${(await ctx.run(action)).content}${++this.state.turns}>`.replace(/>(\d)>$/, " $1>");
    }
  }
  const memory = new HistoryMemory();
  const keep = ({ message }, { attributes }) => ({ message, log: [...attributes.log, message] });
  const loop = line(
    { a: agent("a", { memory }), counter: new Counter({ name: "c", actions: [speak("Say")] }), keep },
    { name: "loop", maxIterations: 2 },
    Loop,
  );
  const graph = line({ loop }, { attributes: { log: [] } });
  const model = scriptedModel(async ({ role, prompt }) => {
    await sleep(Math.random() * 5);
    return new Set(prompt.match(/seed\d+/g)).size === 1
      ? `${role}<${prompt.match(/\w+<.*>|seed\d+/g).at(-1)}>`
      : new Error("cross-talk");
  });
  const runs = await Promise.all(
    Array.from({ length: 100 }, (_, n) =>
      graph.run(`seed${n}`, { config: model.config, storage: n < 5 ? undefined : false }),
    ),
  );
  expect(runs.map(({ attributes, usage }) => [attributes.log, usage.calls])).toEqual(
    runs.map((_, n) => [[`c<a<seed${n}> 1>`, `c<a<c<a<seed${n}> 1>> 1>`], 4]),
  );
  expect(new Set(runs.map(({ storage }) => storage)).size).toBe(6);
});

describe("stopping", () => {
  /** A team, with a graph, with two branches that share a history, a loop, and a team. */
  function deep(config, schedule, options) {
    const memory = new HistoryMemory();
    const loop = line(
      { l: agent("l", { memory }), crew: pair({ schedule }) },
      { name: "loop", maxIterations: 2 },
      Loop,
    );
    const graph = new Graph({
      nodes: {
        loop,
        x: agent("x", { memory }),
        y: agent("y", { memory }),
        table: new RoundTable({ rounds: 1, members: [{ name: "m", role: "r" }] }),
      },
      edges: [
        ["entry", "loop"],
        ["entry", "x"],
        ["x", "y"],
        ["y", "table"],
        ["loop", "exit"],
        ["table", "exit"],
      ],
      exitReducers: { message: "list" },
    });
    return new Team({ config, storage: "run", ...options }).hire(new Role({ name: "Pam", actions: [graph] }));
  }

  test("wherever the budget ends, and whichever call is faster, a resume pays for nothing twice", async () => {
    const delays = fc.array(fc.nat(3), { minLength: 10, maxLength: 10 });
    await fc.assert(
      fc.asyncProperty(
        fc.integer({ min: 1, max: 9 }),
        delays,
        fc.constantFrom("rounds", "eager"),
        fc.boolean(),
        async (calls, waits, schedule, snapshotOnly) => {
          const model = scriptedModel(({ role, prompt }) =>
            sleep(waits[model.calls.length - 1]).then(() => `${role}<${prompt.match(/\w+<.*>|seed/g).at(-1)}>`),
          );
          expect((await deep(model.config, schedule, { budget: { calls } }).run({ idea: "seed" })).reason).toBe(
            "budget",
          );
          if (snapshotOnly) rmSync("run/journal.jsonl");
          const { history, warnings } = await deep(model.config, schedule, { budget: { calls: 99 } }).run({
            recoverPath: "run",
          });
          expect([model.calls.length, warnings, history[1].data.message]).toEqual([
            10,
            [],
            ["Ed<Wen<l<Ed<Wen<l<seed>>>>>>", "summary<m<y<x<seed>>>>"],
          ]);
        },
      ),
      { seed: 32, numRuns: 30 },
    );
  });

  test("a cancel reaches the innermost call", async () => {
    const controller = new AbortController();
    const model = scriptedModel(({ role, signal }) =>
      role === "Ed" && !controller.signal.aborted ? (controller.abort() ?? sleep(1e6, "", { signal })) : "fine",
    );
    const outer = deep(model.config);
    const warnings = eventsOf(outer, "warning");
    expect((await outer.run({ idea: "seed", signal: controller.signal })).reason).toBe("aborted");
    expect([(await outer.run()).reason, warnings]).toEqual(["done", []]);
  });

  test("a run that waits for a person in a nested graph goes on from there", async () => {
    const [a, b, c] = [1, 2, 3].map((n) => vi.fn(({ message }) => ({ message: `${message} ${n}` })));
    const graph = line(
      {
        a,
        inner: line(
          { b, ask: new Agent({ name: "ask", is_human: true, promptTemplate: "Well? {message}" }) },
          { name: "inner" },
        ),
        c,
      },
      { name: "approve" },
    );
    const { reason, questions, storage } = await graph.run("idea", { human: () => undefined });
    expect([reason, questions, storage]).toMatchObject([
      "waiting",
      [{ role: "ask", prompt: "Well? idea 1 2" }],
      expect.stringMatching(/storage.approve-\d{4}/),
    ]);
    const { output, warnings } = await graph.run("another", {
      recoverPath: storage,
      answers: { [questions[0].id]: "yes" },
    });
    expect([output, warnings, [a, b, c].map(({ mock }) => mock.calls.length)]).toMatchObject([
      { message: "yes 3" },
      [{ message: expect.stringContaining("its own input") }],
      [1, 1, 1],
    ]);
  });

  test("a saved run is refused by another graph and by a team", async () => {
    await line({ a: (input) => input }, { name: "one" }).run("x");
    await expect(
      line({ a: (input) => input }, { name: "two" }).run("x", { recoverPath: "storage/one" }),
    ).rejects.toThrow(/a run of the graph "one"/);
    await expect(new Team().deserialize("storage/one")).rejects.toThrow(/the run of a graph/);
  });
});
