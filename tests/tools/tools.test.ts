import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Action, Role, registerTool, Team, ToolRegistry, tool } from "troupe";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { deferred } from "../support/graphs.js";
import { askOnce, eventsOf, role, team } from "../support/teams.js";
import { adder, resultsIn, toolOf } from "../support/tools.js";

describe("choosing tools", () => {
  const [f1, f2, f3] = [toolOf("f1", null, { tags: ["math"] }), toolOf("f2", null, { tags: ["math"] }), toolOf("f3")];
  const registry = new ToolRegistry([f1, f2, f3]);
  async function offered(tools, options = { registry }, prompt = "Hello") {
    const model = scriptedModel(["ok"]);
    const { error } = await askOnce(model.config, { tools }, { ...options, prompt });
    return error ?? model.calls[0].tools;
  }

  test.each([
    [
      ["f3", "math"],
      ["f3", "f1", "f2"],
    ],
    [["<all>"], ["f1", "f2", "f3"]],
    [
      ["f2", "<all>", f1, "read_file"],
      ["f2", "f1", "f3", "read_file"],
    ],
    [[], []],
    [["workspace"], ["read_file", "write_file", "edit_file", "list_files", "search_files"]],
  ])("by %j", async (choices, names) => {
    expect(await offered(choices)).toEqual(names);
  });

  test("an unknown name lists the valid ones, before any role is paid", async () => {
    const model = scriptedModel([]);
    const late = new Role({
      name: "Bob",
      watch: ["AnnWork"],
      actions: [new Action({ name: "Use", instruction: "x", tools: ["maths"] })],
    });
    const both = team([role("Ann", (ctx) => ctx.ask("x")), late], { config: model.config, registry });
    await expect(both.run({ idea: "go" })).rejects.toMatchObject({
      code: "UNKNOWN_TOOL",
      message: expect.stringMatching(/^Bob \(Use\).*"maths". Did you mean "math"\?.*f1, f2, f3\. Tags: .*math/),
    });
    expect(model.calls).toEqual([]);
    expect(both.validate()).toMatchObject([{ code: "UNKNOWN_TOOL", role: "Bob" }]);
  });

  test("the default registry serves teams that bring none, and keeps the first of a name", async () => {
    const first = registerTool(toolOf("shared"));
    registerTool(first);
    expect(() => registerTool(toolOf("shared"))).toThrow(/already registered as "shared"/);
    expect(await offered(["shared"], {})).toEqual(["shared"]);
    expect(await offered(["shared"])).toMatchObject({ code: "UNKNOWN_TOOL" });
    expect((await offered([first, toolOf("shared")])).message).toMatch(/Two of the chosen tools/);
  });

  test.each([
    [{ name: "a b" }, /name: expected a letter/],
    [{ input: z.string() }, /input must be an object/],
    [{ description: " " }, /description/],
    [{ aproval: true }, /Did you mean "approval"/],
  ])("tool() refuses %j", (options, message) => {
    expect(() => tool({ name: "t", description: "d", run() {}, ...options })).toThrow(message);
  });

  describe("of many", () => {
    const filler = Array.from({ length: 200 }, (_, n) =>
      toolOf(`report_${n}`, null, { description: `Prints report ${n}.` }),
    );
    const many = new ToolRegistry([
      ...filler,
      toolOf("getWeather", () => "fog", { description: "Tells the forecast for a city." }),
      toolOf("fanyi", null, { description: "把文字翻译成英语" }),
    ]);

    test("the relevant ones are offered, with those that are named", async () => {
      expect(await offered(["<all>", "report_7"], { registry: many }, "What is the weather?")).toEqual([
        "report_7",
        "getWeather",
        "find_tools",
      ]);
      expect(await offered(["<all>"], { registry: many }, "请翻译这句话")).toEqual(["fanyi", "find_tools"]);
      expect(await offered(["<all>"], { registry: many }, "All reports")).toHaveLength(21);
    });

    test("the model can search for one that was missed", async () => {
      const model = scriptedModel([toolCall("find_tools", { query: "forecasts" }), toolCall("getWeather"), "ok"]);
      await askOnce(model.config, { tools: ["<all>"] }, { registry: many, prompt: "Umbrella?" });
      expect(model.calls.map(({ tools }) => tools.join())).toEqual([
        "find_tools",
        "find_tools,getWeather",
        "find_tools,getWeather",
      ]);
      expect(resultsIn(model)).toEqual(["getWeather: Tells the forecast for a city.", "fog"]);
    });
  });
});

describe("the loop", () => {
  async function loop(replies, tools, options = {}, llm = {}, compact = true) {
    const model = scriptedModel(replies, llm);
    const outcome = await askOnce(model.config, { tools, ...options }, { compact });
    return { ...outcome, model, results: resultsIn(model) };
  }

  test("runs calls at once, and gives their results in the order of the calls", async () => {
    const fast = deferred();
    const tools = [
      toolOf("slow", () => fast.promise.then(() => "second")),
      toolOf("fast", () => fast.resolve() ?? { n: 1n }),
    ];
    const { value, results, of, usage } = await loop([[toolCall("slow"), toolCall("fast")], "done"], tools);
    expect([value, results, usage.calls]).toEqual(["done", ["second", '{"n":"1"}'], 2]);
    expect(
      of("toolEnd")
        .map(({ tool, role, failed }) => [tool, role, failed])
        .sort(),
    ).toEqual([
      ["fast", "Ann", false],
      ["slow", "Ann", false],
    ]);
  });

  test.each([
    [
      "a wrong type",
      toolCall("add", { a: "x", b: 1 }),
      /^Error: the arguments do not fit \(a: .*Call add again with \{"a": <number>/,
    ],
    ["half an object", toolCall("add", '{"a": 1, "b": 2'), /^Error: the arguments are not one whole JSON object/],
    ["two objects", toolCall("add", '{"a":1,"b":2}{"a":3,"b":4}'), /not one whole JSON object/],
    ["an unknown tool", toolCall("ad"), /^Error: there is no tool "ad". Did you mean "add"\?/],
    ["nearly JSON", toolCall("add", "{A: 1, 'b': 2,}"), /^3$/],
    ["JSON encoded twice", toolCall("add", JSON.stringify('{"a":1,"b":2}')), /^3$/],
  ])("tells the model of %s", async (_, call, result) => {
    const { value, results, warnings, model } = await loop([call, "ok"], [adder]);
    expect([value, results, warnings]).toEqual(["ok", [expect.stringMatching(result)], []]);
    expect(JSON.parse(model.calls[1].messages.at(-1).toolCalls[0].arguments)).toBeTypeOf("object");
  });

  test("a tool's error goes to the model, and is a warning too", async () => {
    const { value, results, warnings } = await loop(
      [toolCall("bad"), "ok"],
      [toolOf("bad", () => Promise.reject(new Error("no disk")))],
    );
    expect([value, results, warnings]).toMatchObject(["ok", ["Error: no disk"], [{ code: "TOOL_FAILED" }]]);
  });

  test("a timeout aborts the tool's signal, and does not wait for it", async () => {
    let signal: AbortSignal;
    const stuck = toolOf("stuck", (_, ctx) => new Promise(() => ({ signal } = ctx)), { timeout: 0.02 });
    const { results } = await loop([toolCall("stuck"), "ok"], [stuck]);
    expect([results[0], signal.aborted]).toEqual([expect.stringContaining("did not finish within 0.02 s"), true]);
  });

  test("a cancel reaches the tool, and records nothing", async () => {
    const controller = new AbortController();
    const run = vi.fn((_, { signal }) =>
      run.mock.calls.length > 1 ? "fine" : (controller.abort() ?? sleep(1e6, 0, { signal })),
    );
    const model = scriptedModel([toolCall("t"), "ok"]);
    const one = team(
      role("Ann", (ctx) => ctx.ask("x", { tools: [toolOf("t", run)] })),
      { config: model.config },
    );
    expect((await one.run({ idea: "go", signal: controller.signal })).reason).toBe("aborted");
    expect([(await one.run()).output, resultsIn(model)]).toEqual(["ok", ["fine"]]);
    expect(run.mock.calls[1][1].key).toBe(run.mock.calls[0][1].key);
  });

  test("long output is cut in the middle, with a mark", async () => {
    const long = toolOf("long", () => `start${"😀".repeat(50_000)}end`, { maxOutput: 1000 });
    const [result] = (await loop([toolCall("long"), "ok"], [long])).results;
    expect(result).toMatch(/^start(😀)+\n\[\.\.\. 99\d{3} characters cut \.\.\.\]\n(😀)+end$/u);
  });

  test("with compact: false, a full window drops a call and its results together, and keeps the task", async () => {
    const page = toolOf("page", ({ n }) => `page ${n} ${"x".repeat(1500)}`, { input: z.object({ n: z.int() }) });
    const calls = Array.from({ length: 12 }, (_, n) => toolCall("page", { n }));
    const { value, model, results } = await loop([...calls, "ok"], [page], {}, { context_length: 2500 }, false);
    const [system, task] = model.calls.at(-1).messages;
    expect([value, system.role, task.content]).toEqual(["ok", "system", expect.stringMatching(/^Hello/)]);
    expect([results.length < 6, results.at(-1).slice(0, 7)]).toEqual([true, "page 11"]);
  });

  test("one result that is larger than the window is cut to fit", async () => {
    const { value, results } = await loop(
      [toolCall("big"), "ok"],
      [toolOf("big", () => "x".repeat(19_000))],
      {},
      { context_length: 2000 },
    );
    expect([value, results[0].length < 6000, results[0]]).toEqual([
      "ok",
      true,
      expect.stringContaining("characters cut"),
    ]);
  });

  test("the cap is hard, with one last call that has no tools", async () => {
    let count = 0;
    const { error, model } = await loop(() => toolCall("next"), [toolOf("next", () => ++count)], { maxToolRounds: 3 });
    expect([count, error.code, model.calls.map(({ tools }) => tools.length)]).toEqual([3, "TOOL_LIMIT", [1, 1, 1, 0]]);
    expect(error.message).toContain("raise maxToolRounds");
  });

  test("a repeated call is noticed, unless the tool is for polling", async () => {
    const script = ({ tools }) => (tools.length > 0 ? toolCall("poll") : "gave up");
    const stuck = await loop(script, [toolOf("poll", () => "not yet")], { maxToolRounds: 6 });
    expect([stuck.value, stuck.usage.calls, stuck.warnings[0].message]).toEqual([
      "gave up",
      4,
      expect.stringContaining("mark the tool repeatable"),
    ]);
    expect(stuck.model.calls[2].prompt).toContain("Do not repeat it");
    expect(
      (await loop(script, [toolOf("poll", () => "not yet", { repeatable: true })], { maxToolRounds: 6 })).usage.calls,
    ).toBe(7);
  });

  test("ends in a typed answer, and holds the server to the schema on the last try", async () => {
    const { value, model } = await loop([toolCall("add", { a: 1, b: 2 }), "three", "3!", { sum: 3 }], [adder], {
      schema: z.object({ sum: z.int() }),
    });
    expect(value).toEqual({ sum: 3 });
    expect(model.calls.map(({ tools, schema }) => [tools.length, Boolean(schema)])).toEqual([
      [1, false],
      [1, false],
      [1, false],
      [0, true],
    ]);
  });

  test.each([
    ['{"name": "add", "arguments": {"a": 1, "b": 2}}', true],
    ['```json\n[{"name": "add", "parameters": {"a": 1, "b": 2}}]\n```', true],
    ['<tool_call>{"name": "add", "arguments": {"a": 1, "b": 2}}</tool_call>', true],
    ['You could send {"name": "add", "arguments": {"a": 1, "b": 2}}', false],
    ['{"name": "subtract", "arguments": {}}', false],
    ['{"name": "add", "age": 3}', false],
    ['{"name": "add"}', false],
    ['<tool_call>{"name": "add", "arguments": {"a": 1, "b": 2, "note": "a <tool_call>"}}</tool_call>', true],
  ])("takes the text %s for a call: %s", async (text, isCall) => {
    const { value, results } = await loop([text, "ok"], [adder]);
    expect([value, results]).toEqual(isCall ? ["ok", ["3"]] : [text, []]);
  });

  test("has a prompt form", async () => {
    const call =
      'Let me see.\n<tool_call>{"name": "add", "arguments": {"a": 1, "b": 2}}</tool_call>\n<tool_call>{"name": </tool_call>';
    const { value, model } = await loop([call, "ok"], [adder], {}, { native_tools: false });
    const { tools, messages } = model.calls[1];
    expect([value, tools, messages.map(({ role }) => role)]).toEqual([
      "ok",
      [],
      ["system", "user", "assistant", "user"],
    ]);
    expect(messages[0].content).toContain('"name":"add"');
    expect(messages[2].content).toMatch(/^Let me see.\n<tool_call>\{"name": "add", "arguments": \{"a":1,"b":2\}\}/);
    expect(messages[3].content).toMatch(/^Result of add:\n3\n.*could not be read/s);
  });

  test("in the prompt form, makes no call that follows a guessed result, and streams no call", async () => {
    const add = (a) => `<tool_call>{"name": "add", "arguments": {"a": ${a}, "b": 2}}</tool_call>`;
    const model = scriptedModel([`${add(1)}\n\n${add(2)}\n\nThat gives 9, so:\n${add(9)}`, "<tool"], {
      native_tools: false,
    });
    const { of } = await askOnce(model.config, { tools: [adder] });
    expect(of("toolEnd").map(({ result }) => result)).toEqual(["3", "4"]);
    expect(of("token").map(({ text }) => text)).toEqual(["<tool"]);
  });

  test("an action's tools serve its asks, but not those inside a tool", async () => {
    const model = scriptedModel([toolCall("consult"), "advice", "answer", "plain"]);
    let context: unknown;
    const consult = toolOf("consult", () => context.ask("Advise"));
    class Work extends Action {
      tools = [consult];
      async run(ctx) {
        context = ctx;
        return `${await ctx.ask("x")} ${await ctx.ask("y", { tools: [] })}`;
      }
    }
    expect((await new Role({ actions: [Work] }).run("go", { config: model.config })).content).toBe("answer plain");
    expect(model.calls.map(({ tools }) => tools.length)).toEqual([1, 0, 1, 0]);
  });

  test("a key in a result reaches neither the model nor the disk", async () => {
    const model = scriptedModel([toolCall("leak"), "ok"], { api_key: "sk-abcdefghijklmnop" });
    await askOnce(model.config, { tools: [toolOf("leak", () => "KEY=sk-abcdefghijklmnop")] }, { storage: "run" });
    expect(resultsIn(model)).toEqual(["KEY=[redacted]"]);
    expect(readFileSync("run/journal.jsonl", "utf8")).not.toContain("abcdefghijklmnop");
  });

  test("a resume gives each conversation its own result of an identical call, also with a key in it", async () => {
    let [count, tries] = [0, 0];
    const next = toolOf("next", () => ++count, { input: z.object({ key: z.string() }) });
    const model = scriptedModel(
      async ({ messages }) => messages.at(-1).toolCalls?.[0].result ?? toolCall("next", { key: "sk-abcdefghijklmnop" }),
      { api_key: "sk-abcdefghijklmnop" },
    );
    async function work(ctx) {
      const ask = (text, wait) => sleep(wait).then(() => ctx.ask(text, { tools: [next] }));
      const both = await Promise.all([ask("A", tries * 50), ask("B", 50 - tries * 50)]);
      return ++tries === 1 ? undefined.fails : both.join();
    }
    const make = () => team(role("Ann", work), { config: model.config, storage: "run" });
    await expect(make().run({ idea: "go" })).rejects.toThrow("fails");
    expect([(await make().run({ recoverPath: "run" })).output, count, model.calls.length]).toEqual(["1,2", 2, 4]);
  });

  test("a resume after unusable answers keeps the tool calls between them", async () => {
    const run = vi.fn();
    const model = scriptedModel(["prose", toolCall("pay"), "prose", "prose", { ok: true }]);
    const one = team(
      role("Ann", async (ctx) => ({
        data: await ctx.ask("x", { tools: [toolOf("pay", run)], schema: z.object({ ok: z.boolean() }) }),
      })),
      { config: model.config },
    );
    await expect(one.run({ idea: "go" })).rejects.toMatchObject({ code: "INVALID_ANSWER" });
    expect([(await one.run()).output, run.mock.calls.length, resultsIn(model)]).toEqual(['{"ok":true}', 1, ["Done."]]);
  });

  test("the journal grows with the rounds, not with their square", async () => {
    async function sizeFor(rounds) {
      const model = scriptedModel([...Array.from({ length: rounds }, (_, a) => toolCall("add", { a, b: 1 })), "ok"]);
      await askOnce(model.config, { tools: [adder], maxToolRounds: 999 }, { storage: `run${rounds}` });
      return readFileSync(`run${rounds}/journal.jsonl`).length;
    }
    expect(await sizeFor(100)).toBeLessThan((await sizeFor(10)) * 10);
  });
});

describe("approval", () => {
  function bank(replies, human, storage = "run") {
    const paid = [];
    const pay = toolOf("pay", (args) => void paid.push(args.sum), {
      input: z.object({ sum: z.int(), id: z.number().default(Math.random) }),
      approval: ({ sum }) => sum > 10,
    });
    const model = scriptedModel(replies);
    const work = new Action({ name: "Pay", instruction: "Pay.", tools: [pay] });
    return {
      paid,
      model,
      team: new Team({ config: model.config, human, storage }).hire(new Role({ name: "Ann", actions: [work] })),
    };
  }

  test("is asked for each call that needs it, and a refusal goes to the model", async () => {
    const answers = { 20: true, 30: false, 40: "yes, but only half" };
    const calls = [5, 20, 30, 40].map((sum) => toolCall("pay", { sum, hidden: 1 }));
    const asked = [];
    const { team, paid, model } = bank(
      [calls, "ok"],
      ({ approval }) => answers[asked[asked.push(approval) - 1].arguments.sum],
    );
    await team.run({ idea: "go" });
    expect(asked).toEqual([20, 30, 40].map((sum) => ({ tool: "pay", arguments: { sum } })));
    expect(paid).toEqual([5, 20]);
    expect(resultsIn(model).slice(2)).toEqual([
      expect.stringMatching(/not approve.*: no$/),
      expect.stringMatching(/only half$/),
    ]);
  });

  test("waits across a restart, and holds for that call alone", async () => {
    const first = bank([[toolCall("pay", { sum: 5 }), toolCall("pay", { sum: 20 })]], () => undefined);
    const { reason, questions } = await first.team.run({ idea: "go" });
    expect([reason, first.paid, questions[0].prompt]).toEqual(["waiting", [5], expect.stringContaining('"sum": 20')]);

    const second = bank([toolCall("pay", { sum: 20 })], () => undefined);
    await second.team.deserialize("run");
    const events = eventsOf(second.team, "warning");
    const again = await second.team.answer(true, questions[0].id).run();
    expect([again.reason, second.paid, events]).toEqual(["waiting", [20], []]);
    expect(again.questions[0].id).not.toBe(questions[0].id);
  });

  test("a saved file alone grants no tool", async () => {
    await bank(["ok"]).team.run({ idea: "go" });
    await expect(new Team().deserialize("run")).rejects.toThrow(/Ann, which needs the tools of its action Pay/);
  });
});
