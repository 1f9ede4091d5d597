import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { Team } from "troupe";
import { contains, evaluate, exact, matchesSchema, readReport } from "troupe/evals";
import { StateGraph } from "troupe/graph";
import { scriptedModel } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { asker, column, knowing, numbered, numberIn, rowsOf } from "../support/evals.js";
import { role, write } from "../support/teams.js";

const scorers = { exact: exact() };
const echo = () => role("Ann", (ctx) => ctx.news[0].content);

describe("what can be evaluated", () => {
  const [sharedRole, sharedTeam] = [asker(), new Team().hire(asker())];

  test.each([
    ["a role", asker()],
    ["a function that gives one role", () => sharedRole],
    ["a team", new Team().hire(asker())],
    ["a function that gives one team", async () => sharedTeam],
    ["a role for each case", { forCase: ({ id }) => asker(`Answer ${id}.`) }],
  ])("%s, with no case seeing another", async (_, target) => {
    const model = knowing();
    const report = await evaluate(target, { cases: numbered(2), scorers, config: model.config, concurrency: 1 });
    expect([report.scores.exact, model.calls[1].prompt.includes("q1")]).toEqual([1, false]);
    expect(readReport(report.storage)).toEqual(report);
  });

  test("a graph with two inputs, whose scorers get its fields", async () => {
    const graph = new StateGraph({ state: z.object({ a: z.string(), b: z.string(), both: z.string().default("") }) })
      .addNode("join", ({ a, b }) => ({ both: a + b }))
      .setEntry("join");
    const cases = write("cases.csv", "input.a,input.b,expected\n0,07,007\n");
    const report = await evaluate(graph, {
      cases,
      scorers: { both: ({ output, expected }) => output.both === expected },
    });
    expect(report.scores.both).toBe(1);
    await expect(evaluate(graph, { cases: numbered(1) })).rejects.toThrow(/The case c1: .*fields a, b/);
  });

  test("a workflow, which a resume keeps", async () => {
    const node = "{ id: A, type: agent, config: { role: Answer. } }";
    const workflow = await loadWorkflow(write("w.yaml", `graph: { id: w, nodes: [${node}], edges: [], start: [A] }`));
    const options = { cases: numbered(2), scorers, config: knowing().config, storage: "eval" };
    await evaluate(workflow, { ...options, budget: { calls: 1 } });
    expect(await evaluate(workflow, options)).toMatchObject({ scores: { exact: 1 }, kept: 1, usage: { calls: 2 } });
  });
});

test("each case has its own folder, workspace and context, whatever its id", async () => {
  const ids = ["a", "A", "../../b", "CON", "团"];
  const target = role("Ann", async (ctx) => `${await ctx.files.read("id")} ${ctx.context.shared}${ctx.context.own}`);
  const report = await evaluate(target, {
    cases: ids.map((id, own) => ({ id, input: "q", context: { own } })),
    context: { shared: "s" },
    storage: "eval",
    setup: ({ id, workspace }) => writeFileSync(join(workspace, "id"), id),
  });
  expect(column(report, "output")).toEqual(ids.map((id, own) => `${id} s${own}`));
  expect(readdirSync("eval/cases")).toEqual(ids.map(() => expect.stringMatching(/^[a-z]+-[\da-f]{12}$/)));
  const saved = await new Team().hire(target).deserialize(join("eval", column(report, "run")[1]));
  expect(saved.history.at(-1).content).toBe("A s1");
});

test("a failed case and a failed scorer count as 0, and a run that says nothing does not echo its input", async () => {
  const target = role("Ann", ({ news: [{ content }] }) => {
    if (content === "q1") throw new Error("Broken.");
    return content === "q2" ? undefined : content;
  });
  const odd = ({ id }) => (id === "c2" ? JSON.parse("{") : id === "c3" ? Number.NaN : true);
  const report = await evaluate(target, { cases: numbered(4), scorers: { said: ({ output }) => output !== "", odd } });
  expect(report).toMatchObject({
    reason: "done",
    passed: false,
    scores: { said: 0.5, odd: 0.25 },
    counts: { failed: 1 },
  });
  expect(report.failures).toEqual(["The scorer odd failed on 2 of 4 runs, which count as 0."]);
  expect(rowsOf(report)[2].scorerErrors.odd).toMatch(/^It gave NaN/);
});

test("the comparison pairs only cases that are the same, and thresholds decide", async () => {
  const wrongUpTo = (last) => scriptedModel(({ prompt }) => (numberIn(prompt) <= last ? "no" : `a${numberIn(prompt)}`));
  const all = numbered(10);
  await evaluate(asker(), { cases: all.slice(0, 9), scorers, config: knowing().config, storage: "old" });
  const cases = [...all.slice(0, 7), { ...all[7], expected: "other" }, all[9]];
  const options = { cases, scorers, baseline: "old", failIfWorse: true, thresholds: { exact: 0.3 } };
  const report = await evaluate(asker("Guess."), { ...options, config: wrongUpTo(6).config });
  expect(report.comparison).toMatchObject({ cases: 7, changed: ["c8"], onlyInBaseline: ["c9"], onlyHere: ["c10"] });
  expect(report.comparison.scores.exact).toEqual({
    ...{ cases: 7, mean: 1 / 7, baselineMean: 1, p: 1 / 32, verdict: "worse" },
    ...{ better: [], worse: ["c1", "c2", "c3", "c4", "c5", "c6"] },
  });
  expect(report.failures).toEqual([
    "exact is 0.222222, below its threshold of 0.3.",
    "exact is worse than in the baseline.",
  ]);
});

test("a scorer that has changed since the baseline is pointed out", async () => {
  await evaluate(echo(), { cases: numbered(1), scorers: { s: () => 0 }, storage: "old" });
  const { warnings } = await evaluate(echo(), { cases: numbered(1), scorers: { s: () => 1 }, baseline: "old" });
  expect(warnings).toEqual([{ code: "BASELINE", message: expect.stringContaining("although the output is the same") }]);
});

test("repetitions that agree do not narrow the interval", async () => {
  const run = (repeat) => evaluate(echo(), { cases: numbered(2), repeat, scorers: { s: ({ id }) => id === "c1" } });
  expect((await run(3)).summaries).toEqual((await run(1)).summaries);
});

test("a batch run is written as CSV, in which no text is a formula or holds a key", async () => {
  const api_key = "sk-secret-0123456789";
  const texts = ["=1+1", " @SUM(A1)", 'a;=2,"b"\nc', `é ${api_key}`];
  const cases = texts.map((input) => ({ input, note: "-x" }));
  const config = { llm: { api_type: "openai", base_url: "http://127.0.0.1:1/v1", model: "unused", api_key } };
  await evaluate(echo(), { cases, config, output: "out/rows.csv" });
  const rows = parse(readFileSync("out/rows.csv"), { columns: true, bom: true });
  expect(rows.map(({ output }) => output)).toEqual(["'=1+1", "' @SUM(A1)", texts[2], "é [redacted]"]);
  expect(rows[3]).toMatchObject({ input: "é [redacted]", status: "done", "metadata.note": "'-x" });
});

test.each([
  [exact(), " 007\n", "007", 1],
  [exact(), "7", "007", 0],
  [exact(), "1.10", 1.1, 1],
  [exact(), "paris", "Paris", 0],
  [exact({ ignoreCase: true }), "paris", "Paris", 1],
  [exact(), '```json\n{"b": 1, "a": [2]}\n```', { a: [2], b: 1 }, 1],
  [contains(), "It is 12.", 12, 1],
  [contains(), "It is 112, 12.5 or 3.12", "12", 0],
  [contains(), "a (b) c", ["(b)", "c"], 1],
  [contains(), "a (b)", ["(b)", "c"], 0],
  [matchesSchema(z.object({ n: z.number() })), '{"n": 1}', undefined, 1],
  [matchesSchema(z.object({ n: z.number() })), '{"n": "1"}', undefined, 0],
])("a built-in scorer: %#", async (scorer, text, expected, wanted) => {
  const result = await scorer({ text, expected });
  expect(Number(result.score ?? result)).toBe(wanted);
});

test.each([
  [{ scorers, cases: [{ id: "a", input: "q", answer: "x" }] }, /exact needs "expected".*: a\..*answer/],
  [{ scorers, thresholds: { exakt: 1 } }, /Did you mean "exact"/],
  [{ scorers, failIfWorse: true }, /needs a baseline/],
  [{ baseline: "nowhere" }, /no eval in nowhere/],
  [{ baseline: "a", storage: "./a/" }, /both the storage and the baseline/],
  [{ cases: "a.csv", output: "./a.csv" }, /would overwrite/],
  [{ storage: "mine" }, /not the report of an eval/],
  [{ repeats: 2 }, /Did you mean "repeat"/],
])("a mistake is refused before any call: %#", async (options, message) => {
  write("mine/report.json", "{}");
  const model = knowing();
  await expect(evaluate(asker(), { cases: numbered(1), config: model.config, ...options })).rejects.toThrow(message);
  expect([model.calls, readFileSync("mine/report.json", "utf8")]).toEqual([[], "{}"]);
});

test("two evals cannot share a folder", async () => {
  const options = { cases: numbered(1), storage: "eval" };
  const onRow = () => expect(evaluate(echo(), options)).rejects.toMatchObject({ code: "STORAGE_IN_USE" });
  expect((await evaluate(echo(), { ...options, onRow })).passed).toBe(true);
});
