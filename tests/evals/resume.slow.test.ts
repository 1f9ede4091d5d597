import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { asTool, Team, TroupeError, tool } from "troupe";
import { evaluate, exact, judge, readReport } from "troupe/evals";
import { StateGraph } from "troupe/graph";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { asker, column, knowing, numbered, numberIn, rowsOf, sampling } from "../support/evals.js";
import { sendJson, startServer } from "../support/server.js";
import { role } from "../support/teams.js";

const base = { cases: numbered(2), storage: "eval", concurrency: 1 };

/** Runs the first case, and stops. */
function interrupted(target, options) {
  const controller = new AbortController();
  return evaluate(target, { ...base, ...options, signal: controller.signal, onRow: () => controller.abort() });
}

describe("one budget", () => {
  test("holds over concurrent cases and a resume, and what it left is not scored", async () => {
    const server = await startServer(({ prompt }) => `a${numberIn(prompt)}`);
    const config = server.config({ input_price: 10_000, output_price: 0 });
    const run = (budget) =>
      evaluate(asker(), { ...base, cases: numbered(8), concurrency: 4, scorers: { exact: exact() }, config, budget });
    const stopped = await run(0.3);
    expect(stopped).toMatchObject({
      reason: "budget",
      passed: false,
      scores: { exact: 1 },
      counts: { done: 3, failed: 0 },
    });
    expect([stopped.usage.cost, rowsOf(stopped).length]).toEqual([0.3, 8]);
    expect([(await run(0.3)).counts.done, server.requests.length]).toEqual([3, 3]);
    expect(await run(1)).toMatchObject({ reason: "done", kept: 3, usage: { calls: 8 }, reused: { calls: 0 } });
    expect(server.requests).toHaveLength(8);
  });

  test("is $3 by default", async () => {
    const server = await startServer(() => "a");
    const config = server.config({ input_price: 150_000, output_price: 0 });
    expect(await evaluate(asker(), { cases: numbered(5), config })).toMatchObject({
      reason: "budget",
      usage: { cost: 3 },
    });
  });

  test("binds a judge, even one that catches the error, and a run that an action starts", async () => {
    const model = scriptedModel(({ role }) => (role === "Scorer" ? { reason: "", pass: true } : "a1"));
    const scorers = { good: (run) => Promise.resolve(judge("Good.")(run)).catch(() => false) };
    const nesting = role(
      "Bob",
      async () => (await new Team({ config: model.config, storage: false }).hire(asker()).run({ idea: "q" })).output,
    );
    const run = (calls) =>
      evaluate(nesting, { ...base, cases: numbered(1), scorers, config: model.config, budget: { calls } });
    for (const calls of [0, 1]) expect(rowsOf(await run(calls))).toMatchObject([{ status: "unfinished", scores: {} }]);
    expect([(await run(2)).scores.good, model.calls.length]).toEqual([1, 2]);
  });
});

describe("a resume", () => {
  test("repeats no call, tool or file change of a finished case, and scorers still see them", async () => {
    let runs = 0;
    const send = tool({ name: "send", description: "Sends.", input: z.object({}), run: () => `sent ${++runs}` });
    const target = role("Ann", (ctx) => {
      appendFileSync(join(ctx.workspace, "log"), "x");
      return ctx.ask(`At ${ctx.now()} ${ctx.random()}, in ${ctx.workspace}.`, { tools: [send] });
    });
    const model = scriptedModel(({ messages }) => messages.at(-1).toolCalls?.[0].result ?? toolCall("send"));
    expect(await interrupted(target, { config: model.config })).toMatchObject({
      reason: "aborted",
      counts: { notRun: 1 },
    });
    const scorers = {
      added: ({ toolCalls, workspace, history }) =>
        toolCalls[0].result === history[1].content && readFileSync(join(workspace, "log"), "utf8") === "x",
    };
    const report = await evaluate(target, { ...base, scorers, config: model.config });
    expect(report).toMatchObject({ reason: "done", kept: 1, scores: { added: 1 }, warnings: [] });
    expect([runs, model.calls.length]).toEqual([2, 4]);
  });

  test("carries on in the middle of a case, where equal calls stay two samples", async () => {
    let steps = 0;
    const target = role("Ann", async (ctx) =>
      [await ctx.ask("q"), await ctx.step("count", () => ++steps), await ctx.ask("q")].join(),
    );
    const { config } = sampling();
    const options = { ...base, cases: numbered(1), config };
    await evaluate(target, { ...options, budget: { calls: 1 } });
    expect(rowsOf(await evaluate(target, options))).toMatchObject([{ output: "s1,1,s2", usage: { calls: 2 } }]);
  });

  test.each([
    ["the same", "old", {}, "old", 1],
    ["another result of a finished action", "new", {}, "new", 2],
    ["middleware that is gone", "old", { use: [{ call: (request, next) => next(request) }] }, "old", 2],
  ])("of a case that stopped between two roles, with %s", async (_, word, before, output, wanted) => {
    let steps = 0;
    const target = (said) => () =>
      new Team().hire([
        role("Ann", async (ctx) => {
          ctx.role.state.seen = await ctx.step("count", () => ++steps);
          await ctx.ask("q1");
          return said;
        }),
        role("Bob", async (ctx) => (await ctx.ask("q2")) && ctx.news[0].content, { watch: ["AnnWork"] }),
      ]);
    const options = { ...base, cases: numbered(1), config: knowing().config };
    await evaluate(target("old"), { ...options, ...before, budget: { calls: 1 } });
    const report = await evaluate(target(word), options);
    expect([column(report, "output"), steps, report.usage.calls]).toEqual([[output], wanted, 2]);
  });

  test("carries on a graph after its finished nodes", async () => {
    let steps = 0;
    const graph = new StateGraph()
      .addNode("a", async ({ q }, ctx) => ({ a: await ctx.ask(q), n: await ctx.step("count", () => ++steps) }))
      .addNode("b", async (_, ctx) => ({ b: await ctx.ask("q2") }))
      .addEdge("a", "b")
      .setEntry("a");
    const options = { ...base, cases: [{ input: { q: "q1" } }], config: knowing().config };
    await evaluate(graph, { ...options, budget: { calls: 1 } });
    expect(column(await evaluate(graph, options), "data")).toEqual([{ q: "q1", a: "a1", n: 1, b: "a2" }]);
  });

  test("with a mistake in the config drops no finished case", async () => {
    const { config } = knowing();
    await interrupted(asker(), { config });
    const mistaken = evaluate(asker(), { ...base, config: { llm: { api_type: "nobody" } } });
    await expect(mistaken).rejects.toMatchObject({ code: "INVALID_CONFIG" });
    expect((await evaluate(asker(), { ...base, config })).kept).toBe(1);
  });

  test("gives a failed case no second try", async () => {
    const target = role("Ann", (ctx) => ctx.ask("q", { schema: z.object({ n: z.number() }) }).then(String));
    const model = sampling();
    await interrupted(target, { config: model.config });
    expect((await evaluate(target, { ...base, config: model.config })).counts.failed).toBe(2);
    expect(model.calls).toHaveLength(6);
  });

  test("keeps a case that the fallback answered", async () => {
    const server = await startServer(({ body }, response) =>
      body.model === "main" ? sendJson(response, 503, {}) : "a",
    );
    const config = {
      ...server.config({ model: "main", fallback: "spare", max_retries: 0 }),
      models: { spare: server.config().llm },
    };
    await interrupted(asker(), { config });
    expect([(await evaluate(asker(), { ...base, config })).kept, server.requests.length]).toEqual([1, 4]);
  });

  const delegating = (instruction) =>
    role("Bob", (ctx) =>
      ctx.ask("Go.", { tools: [asTool(asker(instruction), { name: "ann", description: "Asks." })] }),
    );
  const echo = (llm) =>
    scriptedModel(
      ({ messages, tools, prompt, temperature }) =>
        tools.length === 0
          ? `${prompt} ${temperature}`
          : (messages.at(-1).toolCalls?.[0].result ?? toolCall("ann", { task: "q" })),
      llm,
    ).config;

  test.each([
    ["prompt", asker("Old."), asker("New."), {}],
    ["setting", asker(), asker(), { config: echo({ temperature: 0.5 }) }, "0.5"],
    ["case", asker(), asker(), { cases: [{ id: "c1", input: "New." }] }],
    [
      "code after the call",
      role("Ann", (ctx) => ctx.ask("q")),
      role("Ann", async (ctx) => `${await ctx.ask("q")} New.`),
      {},
    ],
    ["prompt of a delegate", delegating("Old."), delegating("New."), {}],
  ])("runs a finished case again after a change of its %s", async (_, before, after, options, sign = "New.") => {
    await interrupted(before, { config: echo() });
    const report = await evaluate(after, { ...base, cases: numbered(1), config: echo(), ...options });
    expect(column(report, "output")).toEqual([expect.stringContaining(sign)]);
    expect(report).toMatchObject({ kept: 0, warnings: [{ code: "REQUEST_CHANGED" }] });
  });

  test("keeps a case whose delegate is the same", async () => {
    await interrupted(delegating("Old."), { config: echo() });
    expect((await evaluate(delegating("Old."), { ...base, config: echo() })).kept).toBe(1);
  });

  test("asks a person for a case that waited", async () => {
    const target = role("Pat", (ctx) => ctx.ask("What now?"), { is_human: true });
    const options = { ...base, cases: numbered(1), scorers: { exact: exact() } };
    expect(await evaluate(target, options)).toMatchObject({
      reason: "waiting",
      scores: { exact: Number.NaN },
      passed: false,
    });
    expect(await evaluate(target, { ...options, human: () => "a1" })).toMatchObject({
      scores: { exact: 1 },
      passed: true,
    });
  });
});

test("a second run into a finished eval runs today's tools, and reuses its calls", async () => {
  const target = (word) => role("Ann", async (ctx) => `${await ctx.ask("q1")} ${await ctx.step("look", () => word)}`);
  const options = { ...base, cases: numbered(1), config: knowing().config };
  await evaluate(target("old"), options);
  const again = await evaluate(target("new"), options);
  expect([column(again, "output"), again.usage.calls, again.reused.calls]).toEqual([["a1 new"], 0, 1]);
});

describe("many cases", () => {
  const failing = (code) => scriptedModel(() => new TroupeError(code, "No."), { max_retries: 0 });

  test.each([
    ["BAD_KEY", 1, 0],
    ["MODEL_UNAVAILABLE", 5, 0],
    ["MODEL_REFUSED", 20, 20],
  ])("are not all tried after %s", async (code, calls, failed) => {
    const model = failing(code);
    await expect(evaluate(asker(), { ...base, cases: numbered(100), config: model.config })).rejects.toMatchObject({
      code,
    });
    expect(model.calls).toHaveLength(calls);
    expect(readReport("eval")).toMatchObject({
      reason: "failed",
      error: { code },
      counts: { failed, notRun: 100 - calls },
    });
  });

  test("go on after one outage, which a resume makes up for", async () => {
    const down = new TroupeError("MODEL_UNAVAILABLE", "Down.");
    const options = {
      ...base,
      scorers: { exact: exact() },
      config: scriptedModel([down, "a2", "a1"], { max_retries: 0 }).config,
    };
    expect(await evaluate(asker(), options)).toMatchObject({
      reason: "unavailable",
      passed: false,
      counts: { unfinished: 1 },
    });
    expect(await evaluate(asker(), options)).toMatchObject({
      reason: "done",
      summaries: { exact: { mean: 1, cases: 2 } },
    });
  });
});
