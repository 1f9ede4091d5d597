import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { sendJson, startServer } from "../support/server.js";
import {
  agent,
  any,
  byPath,
  byRegex,
  counter,
  edges,
  graph,
  literal,
  map,
  node,
  none,
  pass,
  passAll,
  runWorkflow,
  save,
  shown,
} from "../support/workflows.js";

const hashOf = (text) => createHash("sha256").update(text).digest("hex");
const tree = (split, config = {}) => ({ dynamic: { type: "tree", split, config } });

test("the workflows recorded from ChatDev give its output, executions and requests", async () => {
  let log = [];
  const server = await startServer(({ body: { model, messages } }) => {
    const tokens = messages.flatMap(({ role, content }) =>
      role === "system" ? [] : (content.match(/<[\w-]+>/g) ?? []),
    );
    const line = `${model} ${tokens.sort().join(" ")}`;
    log.push(line.trim());
    const hash = hashOf(line);
    return `<${model}-${hash.slice(0, 6)}-${hash[6] >= "8" ? "NO" : "YES"}>`;
  });
  const cases = readFileSync(new URL("../fixtures/workflow-scheduling.jsonl", import.meta.url), "utf8")
    .trim()
    .split("\n");
  expect(cases).toHaveLength(75);
  for (const { id, workflow, task, expect: expected } of cases.map((line) => JSON.parse(line))) {
    log = [];
    const load = { vars: { BASE_URL: `${server.url}/v1`, API_KEY: "k" } };
    const { output, order, reason, error } = await runWorkflow(workflow, { model: null, task, load });
    expect({ id, error, reason, output, firings: order.split(" ").sort(), requests: log.sort() }).toEqual({
      id,
      reason: "done",
      ...expected,
    });
  }
});

describe("ChatDev's rules", () => {
  const counted = (extra) =>
    graph([agent("W", "count"), pass("R"), counter("G", 3), pass("Z")], edges(`W>R R>W R>G ${extra}G>Z`));

  test("a join waits for every earlier layer and runs once, whatever a dead branch does", async () => {
    const nodes = [literal("S"), literal("A"), literal("B", "b", "assistant"), literal("N"), agent("J")];
    expect(await runWorkflow(graph(nodes, edges("S>J S>A A>B B>J S>N", any("zzz"), "N>J")))).toMatchObject({
      order: "S A B J",
      output: "[u:s a:b]",
    });
  });

  test("an edge may only signal or only carry, and a root that is not a start never runs", async () => {
    const nodes = [literal("S"), literal("U"), literal("D"), literal("Q"), agent("J")];
    const links = edges(
      "S>J",
      { carry_data: false },
      "S>D D>J",
      { trigger: false },
      "D>Q",
      { trigger: false },
      "Q>J U>J",
    );
    expect(await runWorkflow(graph(nodes, links))).toMatchObject({ order: "S D J", output: "[u:d]" });
  });

  test("a counter is silent until its limit, and its exit beats the back edges", async () => {
    expect(await runWorkflow(counted("G>W "))).toMatchObject({
      order: "W R G W R G W R G Z",
      output: "Loop limit reached (3)",
      requests: ["[u:task]", "[u:n1]", "[u:n2]"],
      outputs: { W: ["n1", "n2", "n3"], G: ["Loop limit reached (3)"] },
      warned: "",
    });
  });

  test("a counter with no back edge lies outside the loop, which is pointed out", async () => {
    const { order, output, warned } = await runWorkflow(counted(""));
    expect([order, output]).toEqual(["W R G", ""]);
    expect(warned).toMatch(/node "G": it lies outside any loop.*\n.*final node "Z" gave no output/);
  });

  test("an exit abandons the rest of the round", async () => {
    const flow = graph(
      [literal("S"), agent("W", "count"), pass("R"), passAll("Z")],
      edges("S>W W>R R>W W>Z", any("n2")),
    );
    expect(await runWorkflow(flow)).toMatchObject({ order: "S W R W Z", output: "n2" });
  });

  test("a loop that does not end stops the run as limit, and goes on from there with more rounds", async () => {
    const flow = graph([agent("A", "count"), pass("B"), pass("Z")], edges("A>B B>A B>Z", any("end")), {
      end: ["Z", "B"],
    });
    const first = await runWorkflow(flow, { storage: "run" });
    expect(first).toMatchObject({
      reason: "limit",
      output: "n100",
      order: "A B ".repeat(100).trim(),
      limit: { loop: ["A", "B"], n_round: 100 },
    });
    expect(await runWorkflow(flow, { recoverPath: "run" })).toMatchObject({
      reason: "limit",
      output: "n100",
      requests: [],
    });
    const model = scriptedModel(["more", "end"]);
    expect(await runWorkflow(flow, { recoverPath: "run", n_round: 200, model })).toMatchObject({
      reason: "done",
      output: "end",
      order: "A B A B Z",
    });
  });

  test("a counter above 100 is reached", async () => {
    const flow = graph([pass("A"), counter("G", 130), pass("Z")], edges("A>A A>G G>A G>Z"));
    expect(await runWorkflow(flow)).toMatchObject({ reason: "done", output: "Loop limit reached (130)" });
  });

  test("loops nest", async () => {
    const nodes = [
      literal("O"),
      pass("I"),
      pass("K"),
      counter("GI", 2),
      pass("T"),
      counter("GO", 2, { message: "done" }),
      pass("Z"),
    ];
    expect(await runWorkflow(graph(nodes, edges("O>I I>K K>I K>GI GI>I GI>T T>O T>GO GO>O GO>Z")))).toMatchObject({
      order: "O I K GI I K GI T GO O I K GI I K GI T GO Z",
      output: "done",
    });
  });

  test("two triggered entries into one loop fail the run, and are named", async () => {
    const { order, error } = await runWorkflow(
      graph([literal("S"), pass("A"), pass("B"), pass("Z")], edges("S>A S>B A>B B>A B>Z")),
    );
    expect([order, error.code]).toEqual(["S", "GRAPH_STUCK"]);
    expect(error.message).toContain('"A" and at "B"');
  });

  test.each([
    [0, {}, {}, "[u:r]", "[u:r]"],
    [0, { keep_message: true }, {}, "[u:s u:r]", "[u:s u:r]"],
    [-1, {}, {}, "[u:s a:n1 u:r]", "[u:s a:n1 u:r a:n2 u:r]"],
    [1, {}, {}, "[u:s a:n1 u:r]", "[u:r a:n2 u:r]"],
    [2, {}, {}, "[u:s a:n1 u:r]", "[a:n1 u:r a:n2 u:r]"],
    [2, { keep_message: true }, {}, "[u:s a:n1 u:r]", "[u:s u:r a:n2 u:r]"],
    [-1, { keep_message: true }, { clear_context: true }, "[u:s u:r]", "[u:s u:r]"],
    [-1, { keep_message: true }, { clear_kept_context: true }, "[a:n1 u:r]", "[a:n1 u:r a:n2 u:r]"],
  ])("context_window %i, with %j and %j", async (context_window, first, back, ...later) => {
    const nodes = [literal("S"), agent("W", "count", {}, { context_window }), literal("R"), counter("G", 3), pass("Z")];
    expect(await runWorkflow(graph(nodes, edges("S>W", first, "W>R R>W", back, "R>G G>W G>Z")))).toMatchObject({
      order: "S W R G W R G W R G Z",
      output: "Loop limit reached (3)",
      requests: ["[u:s]", ...later],
    });
  });

  test("the result is the first of end that has an output, or else the first node that leads nowhere", async () => {
    const flow = (end) =>
      graph([literal("S"), pass("X"), literal("Y"), literal("V")], edges("S>X", { condition: false }, "S>Y Y>V"), {
        end,
      });
    expect(await runWorkflow(flow([]))).toMatchObject({
      order: "S Y V",
      output: "",
      warned: expect.stringContaining('final node "X"'),
    });
    expect(await runWorkflow(flow(["X", "Y", "V"]))).toMatchObject({ order: "S Y V", output: "y" });
    await expect(runWorkflow(flow(undefined))).rejects.toThrow(/no edge leads on from "X", "V". Name it under "end"/);
  });

  test("with no final node at all, the result is the last output", async () => {
    const flow = graph([agent("A", "count"), pass("B")], edges("A>B B>A", none("n2")), { end: [] });
    expect(await runWorkflow(flow)).toMatchObject({ reason: "done", output: "n2", warned: "" });
  });

  test("a map runs once for each match, with the static messages before it", async () => {
    const nodes = [literal("S", "ctx"), literal("D", "q=1 q=2 q=3"), agent("M"), passAll("Z"), pass("Y")];
    const units = ["[u:ctx u:q=1]", "[u:ctx u:q=2]", "[u:ctx u:q=3]"];
    expect(await runWorkflow(graph(nodes, edges("S>D S>M D>M", map(byRegex("q=(\\d)")), "M>Z Z>Y")))).toMatchObject({
      order: "S D M Z Y",
      outputs: { M: units, Z: units, Y: [units[2]] },
    });
  });

  test("a tree merges in groups, and passes a lone unit on with a warning", async () => {
    const flow = (xs) =>
      graph(
        [literal("S", "ctx"), literal("D", JSON.stringify({ xs })), agent("T")],
        edges("S>D S>T D>T", tree(byPath("xs"), { group_size: 2 })),
      );
    const three = await runWorkflow(flow(["a", "b", "c"]));
    expect([three.order, three.output, three.requests.length]).toEqual([
      "S D T",
      "[u:[u:ctx u:a u:b] u:[u:ctx u:c]]",
      3,
    ]);
    expect(await runWorkflow(flow(["a"]))).toMatchObject({
      order: "S D T",
      output: "a",
      requests: [],
      warned: expect.stringContaining("only one unit"),
    });
  });

  test("the most frequent output wins a vote, and a tie goes to the first node", async () => {
    const nodes = [...["x", "y", "y", "x", "X"].map((text, index) => literal("ABCDF"[index], text)), counter("G", 2)];
    const flow = graph(nodes, edges("A>B", { condition: false }), { is_majority_voting: true });
    expect(await runWorkflow(flow)).toMatchObject({ order: "A B C D F G", output: "x" });
  });

  test("a repeated edge replaces the first, a dropped message lights nothing, and an unknown condition is refused", async () => {
    const extract = (config) => ({ process: { type: "regex_extract", config } });
    const flow = (condition) =>
      graph(
        [literal("S", "id=7"), pass("A"), pass("B"), agent("J")],
        edges(
          "S>A",
          { condition: false },
          "S>A",
          extract({ pattern: "id=(\\d)", group: 1, template: "<{match}>" }),
          "S>B",
          extract({ pattern: "zzz", on_no_match: "drop" }),
          "A>J",
          { condition },
          "B>J",
        ),
      );
    expect(await runWorkflow(flow("true"))).toMatchObject({
      order: "S A J",
      output: "[u:<7>]",
      warned: expect.stringContaining("replaces the edge"),
    });
    await expect(runWorkflow(flow("no_such_function"))).rejects.toThrow('there is no condition "no_such_function"');
  });

  test("keep survives a passthrough, and a self-edge delivers as the assistant", async () => {
    const nodes = [literal("S"), pass("P"), agent("W", "count"), counter("G", 2), pass("Z")];
    expect(await runWorkflow(graph(nodes, edges("S>P", { keep_message: true }, "P>W W>W W>G G>W G>Z")))).toMatchObject({
      order: "S P W G W G Z",
      output: "Loop limit reached (2)",
      requests: ["[u:s]", "[u:s a:n1]"],
    });
  });

  test("a self-edge on a member that is not the entry is an inner loop", async () => {
    const never = { condition: false };
    expect(
      await runWorkflow(graph([literal("A"), pass("B"), pass("Z")], edges("A>B B>B", never, "B>A", never, "B>Z"))),
    ).toMatchObject({ order: "A B Z", output: "a" });
    const inner = graph(
      [literal("A"), agent("B", "count"), pass("Z")],
      edges("A>B B>B B>A", any("n2"), "B>Z", any("n3")),
    );
    expect((await runWorkflow(inner)).order).toBe("A B B A B Z");
  });

  test("a model's failure fails its node with one request, and no edge sees it", async () => {
    const server = await startServer((_, response) => sendJson(response, 400, { error: { message: "no" } }));
    const nodes = [
      agent("A", "fail", { provider: "openai", base_url: server.url, api_key: "k" }),
      literal("Z", "approved"),
    ];
    const { order, error } = await runWorkflow(graph(nodes, edges("A>Z", none("REJECT"))), { model: null });
    expect([order, error.node, error.code, server.requests.length]).toEqual(["A", "A", "MODEL_REFUSED", 1]);
  });

  test("two edges with no condition both deliver", async () => {
    expect(
      (await runWorkflow(graph([literal("S"), pass("Yes"), pass("No")], edges("S>Yes S>No"), { end: "No" }))).order,
    ).toBe("S Yes No");
  });

  test("ids are opaque, and digits keep their place in the file", async () => {
    const ids = ["node_z", "2", "1", "a/b#1", "__proto__"];
    const flow = graph(
      [...ids.map((id) => pass(id)), counter("G", 2)],
      edges("node_z>2 2>node_z 2>G G>node_z G>1 G>a/b#1 G>__proto__"),
      { end: [] },
    );
    const { order, outputs } = await runWorkflow(flow);
    expect(order).toBe("node_z 2 G node_z 2 G 1 a/b#1 __proto__");
    expect(Object.keys(outputs)).toContain("__proto__");
  });
});

describe("timing", () => {
  test.each([
    ["the top level", ""],
    ["a loop", " J>S"],
  ])("at %s, a node does not wait for a slow one that it does not depend on", async (_, back) => {
    const gate = {};
    const opened = new Promise((resolve) => Object.assign(gate, { resolve }));
    const model = scriptedModel(async ({ role, messages }) => {
      if (role === "Slow") await opened;
      if (role === "Second") gate.resolve();
      return role === "J" ? shown(messages) : role;
    });
    const links = edges(`S>Slow S>First First>Second Second>J Slow>J${back}`, back ? any("never") : {});
    const flow = graph([literal("S"), ...["Slow", "First", "Second", "J"].map((id) => agent(id))], links, { end: "J" });
    expect((await runWorkflow(flow, { model })).output).toBe("[u:Slow u:Second]");
  });

  test("a map runs max_parallel units at once, and lists them in their order", async () => {
    let [running, most] = [0, 0];
    const model = scriptedModel(async ({ prompt }) => {
      most = Math.max(most, ++running);
      await sleep(40 - 4 * Number(prompt));
      running--;
      return prompt;
    });
    const flow = graph(
      [literal("S", "1 2 3 4 5 6 7"), agent("M")],
      edges("S>M", map(byRegex("\\d"), { max_parallel: 3 })),
    );
    expect([(await runWorkflow(flow, { model })).outputs.M.join(""), most]).toEqual(["1234567", 3]);
  });

  const ids = ["A", "B", "C", "D", "E", "F"];
  const sometimes = fc.constantFrom(false, false, false, true);
  const randomFlow = fc
    .record({
      windows: fc.array(fc.constantFrom(0, 0, -1, 2), { minLength: 6, maxLength: 6 }),
      links: fc.array(
        fc.record({
          from: fc.constantFrom(...ids),
          to: fc.constantFrom(...ids.slice(1)),
          trigger: sometimes.map((is) => !is),
          keep_message: sometimes,
          clear_context: sometimes,
          condition: fc.constantFrom(null, null, any("YES").condition),
        }),
        { minLength: 5, maxLength: 10 },
      ),
    })
    .map(({ windows, links }) =>
      graph(
        ids.map((id, at) =>
          agent(id, id, at % 2 ? { memories: [{ name: "board", write: at > 1 }] } : {}, {
            context_window: windows[at],
          }),
        ),
        [...edges("A>B A>C"), ...links],
        { end: [], memory: [{ name: "board", type: "blackboard" }] },
      ),
    );
  const hashing = (delays) => {
    let count = 0;
    return scriptedModel(async ({ role, messages }) => {
      await sleep(delays[count++ % delays.length]);
      const hash = hashOf(role + shown(messages));
      return `${role}-${hash.slice(0, 6)}-${hash[6] >= "8" ? "NO" : "YES"}`;
    });
  };

  test("any workflow gives the same outputs however long its calls take, and after a stop at any call", async () => {
    const delays = fc.array(fc.constantFrom(0, 1, 4), { minLength: 7, maxLength: 7 });
    const property = fc.asyncProperty(randomFlow, delays, fc.integer({ min: 1, max: 6 }), async (flow, slow, calls) => {
      const plain = await runWorkflow(flow, { model: hashing([0]), n_round: 3 });
      fc.pre(!plain.error);
      const stopped = await runWorkflow(flow, { model: hashing(slow), n_round: 3, storage: "run", budget: { calls } });
      const resumed = await runWorkflow(flow, { model: hashing(slow), recoverPath: "run", budget: { calls: 1000 } });
      expect([resumed.reason, resumed.output, resumed.outputs]).toEqual([plain.reason, plain.output, plain.outputs]);
      expect([...stopped.requests, ...resumed.requests].sort()).toEqual(plain.requests.sort());
    });
    await fc.assert(property, { seed: 8, numRuns: Number(process.env.TROUPE_FUZZ ?? 15) });
  });
});

describe("edges", () => {
  const across = async (text, edge, options = {}) => {
    const { outputs, error } = await runWorkflow(
      graph([literal("S", text), passAll("Z")], edges("S>Z", edge)),
      options,
    );
    return error ?? outputs.Z;
  };
  const keyword = (config) => ({ type: "keyword", config });

  test.each([
    ["ACCEPT it", keyword({ any: "accept" }), false],
    ["ACCEPT it", keyword({ any: "accept", case_sensitive: false }), true],
    ["ACCEPT, not REJECT", keyword({ any: "ACCEPT", none: "REJECT" }), false],
    ["score: 9", keyword({ any: [""], regex: ["(?P<n>[89])\\Z"] }), true],
    ["one\nSCORE", keyword({ regex: "^score", case_sensitive: false }), false],
    ["any text", keyword({ none: ["", "x y"] }), true],
    ["any text", "false", false],
    ["any text", "always_false", false],
    ["A TRIGGER", "contains_keyword", true],
    ["A TRIGGER", "not_contains_keyword", false],
    ["😀😀😀😀😀", "length_greater_than_5", false],
    ["sixsix", { type: "function", config: { name: "length_greater_than_5" } }, true],
    ["==CODE EXECUTION FAILED==", "code_fail", true],
    ["==CODE EXECUTION FAILED==", "code_pass", false],
    ["verdict : done", "should_stop_loop", true],
    ["Verdict: CONTINUE. Verdict: STOP", "should_stop_loop", false],
    ["no word on it", "need_reflection_loop", true],
  ])("%j under %j passes: %s", async (text, condition, passes) => {
    expect(await across(text, { condition })).toEqual(passes ? [text] : []);
  });

  test.each([
    [{ pattern: "(?P<k>\\w)=(\\d)", group: "k", multiple: true }, "a\nb"],
    [{ pattern: "(a)=1|(b)=2", group: "2" }, "b"],
    [{ pattern: "\\$&", template: "{match} {match} $1" }, "$& $& $1"],
    [{ pattern: "^B.*", case_sensitive: false, multiline: true, dotall: true }, "b=2\n$&"],
    [{ pattern: "z", group: "" }, "a=1\nb=2\n$&"],
    [{ pattern: "z", on_no_match: "default", default_value: "none" }, "none"],
  ])("regex_extract with %j gives %j", async (config, expected) => {
    expect(await across("a=1\nb=2\n$&", { process: { type: "regex_extract", config } })).toEqual([expected]);
  });

  test.each([
    [
      '{"a": [{"b": [1.0, true, null, "é", 12345678901234567890]}]}',
      byPath("a.0.b"),
      ["1.0", "True", "None", "é", "12345678901234567890"],
    ],
    ['{"a": [{"2": "é\\"", "1": [1.50, null]}]}', byPath("$.a[*]"), ['{"2": "é\\"", "1": [1.5, null]}']],
    ['{"a": {"b": 7}}', { type: "json_path", json_path: "a.b" }, ["7"]],
    ['{"a": 1}', byPath("other"), ['{"a": 1}']],
    ["```json\n[1]\n```", byPath("0"), ["```json\n[1]\n```"]],
    ["q=1 q=2", byRegex("q=(\\d)", { group: 1 }), ["1", "2"]],
    ["q=1 q=2", { type: "regex", pattern: "\\d" }, ["1", "2"]],
    ["nothing", byRegex("\\d"), ["nothing"]],
    ["nothing", byRegex("\\d", { on_no_match: "empty" }), [""]],
  ])("%s split by %j gives %j", async (text, split, units) => {
    expect(await across(text, map(split))).toEqual(units);
  });

  test("after the file is fixed, no unit is taken for another, and a node of another type is named", async () => {
    const flow = (pattern, first = literal("S", "a b 1 2")) =>
      graph([first, agent("M")], edges("S>M", map(byRegex(pattern), { max_parallel: 1 })));
    await runWorkflow(flow("[a-z]"), { storage: "run", budget: { calls: 1 } });
    expect((await runWorkflow(flow("\\d", agent("S")), { recoverPath: "run" })).error.message).toContain(
      "give it a new id",
    );
    expect((await runWorkflow(flow("\\d"), { recoverPath: "run", budget: { calls: 9 } })).outputs.M).toEqual([
      "[u:1]",
      "[u:2]",
    ]);
  });

  test("a pattern that would hang fails the run, and is named by its line", async () => {
    const error = await across(`${"a".repeat(60)}!`, { condition: keyword({ regex: "^(a+)+$" }) });
    expect(error).toMatchObject({ code: "PATTERN_TIMEOUT", node: "S" });
    expect(error.message).toMatch(/condition of the edge "S" -> "Z" \(flow.yaml:\d+\)/);
  });

  test("the user's conditions and processors run once, however often the run is resumed", async () => {
    const load = {
      conditions: { long: vi.fn((text) => text.length > 2) },
      processors: { back: vi.fn(async (text) => [...text].reverse().join("")) },
    };
    const process = (name) => ({ process: { type: "function", config: { name } } });
    const flow = graph(
      [literal("S", "abc"), pass("P"), agent("A")],
      edges("S>P", { condition: "long", ...process("back") }, "P>A", process("uppercase_payload")),
    );
    expect((await runWorkflow(flow, { load, storage: "run", budget: { calls: 0 } })).reason).toBe("budget");
    expect((await runWorkflow(flow, { load, recoverPath: "run", budget: { calls: 1 } })).output).toBe("[u:CBA]");
    expect([load.conditions.long.mock.calls.length, load.processors.back.mock.calls.length]).toEqual([1, 1]);
  });

  test.each([
    [() => Promise.reject(new Error("boom")), "failed: boom"],
    [() => "yes", "expected true or false"],
  ])("a condition that fails, fails the run", async (mine, message) => {
    expect((await across("x", { condition: "mine" }, { load: { conditions: { mine } } })).message).toContain(message);
  });

  test("a queue that doubles each round is stopped at its limit", async () => {
    const flow = graph([{ ...passAll("A"), context_window: -1 }], edges("A>A"), { end: "A" });
    expect((await runWorkflow(flow)).error.message).toContain("over the limit of 100000 messages");
  });
});

describe("timers", () => {
  /** Each call of W takes 4 seconds. */
  const timed = (config, links) => {
    let now = 0;
    vi.spyOn(Date, "now").mockImplementation(() => now);
    const model = scriptedModel(() => {
      now += 4000;
      return `t${now / 1000}`;
    });
    return runWorkflow(graph([agent("W"), node("loop_timer", "T", config), pass("Z")], links), { model });
  };

  test("a timer starts at its first execution, and is silent until its time is up", async () => {
    expect(await timed({ max_duration: 10 }, edges("W>W W>T T>W T>Z"))).toMatchObject({
      order: "W T W T W T W T Z",
      output: "Time limit reached (10.0 seconds)",
    });
  });

  test("with passthrough it forwards, emits once, and forwards again", async () => {
    const config = { max_duration: 0.1, duration_unit: "minutes", passthrough: true, message: "late" };
    expect((await timed(config, edges("W>T T>W T>Z", any("t24")))).outputs.T).toEqual([
      "t4",
      "t8",
      "late",
      "t16",
      "t20",
      "t24",
    ]);
  });

  test.each([
    [true, 2],
    [false, 4],
    [null, 4],
  ])("a counter with reset_on_emit %s emits %i times in five executions", async (reset_on_emit, times) => {
    const flow = graph(
      [agent("W", "count"), counter("G", 2, { reset_on_emit }), pass("Z")],
      edges("W>W W>G G>W W>Z", any("n6")),
    );
    expect((await runWorkflow(flow)).outputs.G).toHaveLength(times);
  });
});

describe("subgraphs", () => {
  const inline = (id, config) => node("subgraph", id, { type: "config", config });
  const fromFile = (id, path) => node("subgraph", id, { type: "file", config: { path } });

  test("each execution is a fresh copy, which is given the whole queue and gives all that its final node gave", async () => {
    const inner = graph([agent("I"), counter("G", 2), pass("Out")], edges("I>I I>G G>I G>Out"), { end: "I" });
    const links = edges(
      "S>Sub",
      { keep_message: true },
      "Sub>Sub",
      { carry_data: false },
      "Sub>Again Again>Sub Again>Z",
    );
    const { outputs, order } = await runWorkflow(
      graph([literal("S"), inline("Sub", inner), counter("Again", 2), pass("Z")], links),
    );
    expect(outputs.Sub).toEqual(Array(2).fill(["[u:s]", "[u:s a:[u:s]]"]).flat());
    expect(order).toBe(`S ${"Sub Sub.I Sub.G Sub.I Sub.G Sub.Out Again ".repeat(2)}Z`);
  });

  test("a file is found beside the one that names it, may be a bare graph, and sees its own vars over its parent's", async () => {
    save(
      `vars: {B: inner}\nstart: L\nnodes: {id: L, type: literal, config: {content: "\${A} \${B}"}}`,
      "parts/leaf.yaml",
    );
    save(graph([fromFile("Leaf", "leaf.yaml")]), "parts/middle.yaml");
    save(graph([literal("Wrong")]), "leaf.yaml");
    const flow = { vars: { A: "outer", B: "outer" }, graph: graph([fromFile("Middle", "parts\\middle.yaml")]) };
    expect(await runWorkflow(flow)).toMatchObject({ output: "outer inner", order: "Middle Middle.Leaf Middle.Leaf.L" });
  });

  test("one that has no start begins where no edge leads, and one that gives nothing gives empty text", async () => {
    const flow = graph([inline("Sub", { nodes: [counter("G", 2)], edges: [] }), agent("A")], edges("Sub>A"));
    expect(await runWorkflow(flow)).toMatchObject({
      output: "[u:]",
      warned: expect.stringContaining('it starts at "G"'),
    });
  });

  test("the units of a map over a subgraph keep apart across a stop, and share the run's budget", async () => {
    const flow = graph(
      [literal("S", "x x y"), inline("Sub", graph([agent("A"), agent("B")], edges("A>B")))],
      edges("S>Sub", map(byRegex("\\w"), { max_parallel: 1 })),
    );
    const stopped = await runWorkflow(flow, { storage: "run", budget: { calls: 3 } });
    const resumed = await runWorkflow(flow, { recoverPath: "run", budget: { calls: 9 } });
    expect([stopped.reason, stopped.requests.length, resumed.requests.length]).toEqual(["budget", 3, 3]);
    expect([resumed.outputs.Sub, resumed.warned]).toEqual([["[u:[u:x]]", "[u:[u:x]]", "[u:[u:y]]"], ""]);
  });

  test("a failure names the node within, starts no further unit, and keeps the work beside it", async () => {
    const nodes = [literal("S", "1 2 3"), inline("Sub", graph([agent("In")])), agent("Side"), agent("After")];
    const flow = graph(nodes, edges("S>Sub", map(byRegex("\\d"), { max_parallel: 1 }), "S>Side Side>After"), {
      end: "Sub",
    });
    const model = scriptedModel({ In: ["one", new Error("down")], Side: [() => sleep(100, "side")] });
    expect((await runWorkflow(flow, { model, storage: "run" })).error).toMatchObject({ node: "Sub.In" });
    model.assertDone();
    expect((await runWorkflow(flow, { recoverPath: "run" })).requests.sort()).toEqual(["[u:2]", "[u:3]", "[u:side]"]);
  });
});
