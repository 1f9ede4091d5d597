import { setTimeout as sleep } from "node:timers/promises";
import { Role } from "troupe";
import { Graph } from "troupe/graph";
import { GeneratorVerifier, OrchestratorWorkers, RoundTable } from "troupe/patterns";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { deferred, runGraph } from "../support/graphs.js";
import { hasSandbox } from "../support/sandbox.js";
import { adder } from "../support/tools.js";

const verdict = (approved, n = "") => ({ approved, comments: `comments${n}`, feedback: `feedback${n}` });

describe("generator and verifier", () => {
  test.each([
    [3, 1, "GV", true],
    [3, 3, "GVGVGV", true],
    [3, 9, "GVGVGVGV", false],
    [0, 9, "GV", false],
  ])("with %i revisions and approval at review %i: %s", async (maxRevisions, approvedAt, order, passed) => {
    const model = scriptedModel(({ role }) => {
      const n = Math.ceil(model.calls.length / 2);
      return role === "generator" ? `Here:\n\`\`\`python\nv${n}\n\`\`\`` : verdict(n === approvedAt, n);
    });
    const { output, calls } = await runGraph(new GeneratorVerifier({ maxRevisions }), "task", model);
    const reviews = order.length / 2;
    expect(calls.map(({ role }) => role[0].toUpperCase()).join("")).toBe(order);
    expect(output).toMatchObject({
      passed,
      iterations: reviews,
      solution: `v${reviews}\n`,
      reviewComments: `${passed ? "comments" : "feedback"}${reviews}`,
    });
    expect([output.revisions.length, calls[0].temperature]).toEqual([reviews, 0.2]);
  });

  test('a verdict of "false" is no approval, and a config\'s temperature wins', async () => {
    const model = scriptedModel(["code", verdict("false"), verdict(false)], { temperature: 1 });
    const { output, calls } = await runGraph(new GeneratorVerifier({ maxRevisions: 0 }), "task", model);
    expect([output.passed, calls[0].temperature]).toEqual([false, 1]);
  });

  test.skipIf(!hasSandbox)("delivers the version that passed the most cases, with its own review", async () => {
    const versions = ["def solve(n): return 1\n", "def solve(n): return 0\n"];
    const model = scriptedModel(versions.flatMap((code, n) => [code, verdict(false, n)]));
    const testCases = [1, 2].map((n) => ({ input: n, expected: n }));
    const { output } = await runGraph(new GeneratorVerifier({ maxRevisions: 1 }), { task: "Echo", testCases }, model);
    expect(output).toMatchObject({
      solution: versions[0],
      passed: false,
      reviewComments: expect.stringContaining("feedback0"),
      tests: [{ passed: true }, { passed: false }],
      revisions: versions,
      iterations: 2,
    });
  });

  const testCases = [
    { input: [1, 2], expected: { sum: 3 } },
    { args: [[], 5], expected: { sum: 5 } },
  ];
  test.skipIf(!hasSandbox).each([
    [
      "python",
      "def solve(xs): return {'sum': 4}",
      "def solve(xs, start=0):\n    print('noise')\n    return {'sum': sum(xs, start)}\nif __name__ == '__main__': input()",
    ],
    [
      "javascript",
      "export const solve = (xs, start) => ({ sum: start ? xs.no.such : 4 });",
      "function solve(xs, start = 0) { console.log('noise'); return { sum: xs.reduce((a, b) => a + b, start) }; }\nmodule.exports = solve;",
    ],
  ])("really runs %s, and no approval outweighs a failing test", async (language, wrong, right) => {
    const { output, calls } = await runGraph(
      new GeneratorVerifier({ language }),
      { task: "Sum", testCases },
      scriptedModel([wrong, verdict(true), right, verdict(true)]),
    );
    expect(calls[2].prompt).toMatch(
      /solve\(\[1,2\]\) should return \{"sum":3\}, but returned \{"sum":4\}\nsolve\(\[\], 5\).*failed: TypeError/,
    );
    expect(output).toMatchObject({
      passed: true,
      iterations: 2,
      tests: [{ passed: true, actual: { sum: 3 } }, { passed: true }],
    });
  });

  test.skipIf(!hasSandbox).each([
    [
      "javascript",
      "const exported = NaN; module.exports = { g: () => exported, solve: () => module.exports.g() }",
      null,
      /not JSON/,
    ],
    ["python", "def solve(x): return 2 ** 53 + 1", 1, /too large/],
  ])("as an action it gets the test cases, and %s cannot pass by rounding", async (language, code, expected, error) => {
    const coder = new Role({ actions: [new GeneratorVerifier({ language, maxRevisions: 0 })] });
    const { data } = await coder.run(
      { data: { task: "t", testCases: [{ input: 1, expected }] } },
      { config: scriptedModel([code, verdict(true)]).config },
    );
    expect(data).toMatchObject({ passed: false, tests: [{ error: expect.stringMatching(error) }] });
  });

  test.skipIf(!hasSandbox)("many long results are all compared", async () => {
    const many = Array(25).fill({ input: 5000, expected: "x".repeat(5000) });
    const { output } = await runGraph(
      new GeneratorVerifier(),
      { task: "t", testCases: many },
      scriptedModel(["def solve(n): return 'x' * n", verdict(true)]),
    );
    expect(output.passed).toBe(true);
  });

  test.skipIf(!hasSandbox).each([
    ["def solve(:", /SyntaxError/],
    ["import sys; sys.exit(0)", /missing/],
    ["def solve(xs):\n    while True: pass", /limit on time/],
  ])("%s does not pass", async (code, error) => {
    const { output } = await runGraph(
      new GeneratorVerifier({ maxRevisions: 0, timeout: code.includes("while") ? 0.5 : 20 }),
      { task: "Sum", testCases },
      scriptedModel([code, verdict(true)]),
    );
    expect([output.passed, output.tests[0].error]).toEqual([false, expect.stringMatching(error)]);
  });
});

describe("orchestrator and workers", () => {
  const split = (count) =>
    `Sure:\n\`\`\`json\n${JSON.stringify({ subtasks: Array.from({ length: count }, (_, n) => `part${n}`) })}\n\`\`\``;
  const partOf = ({ prompt }) => /part\d$/m.exec(prompt)[0];

  test("five subtasks, the first slowest: seven calls, four at once, and results in order", async () => {
    const [lastStarted, fourStarted] = [deferred(), deferred()];
    let [running, peak] = [0, 0];
    async function work(request) {
      peak = Math.max(peak, ++running);
      if (running === 4) fourStarted.resolve();
      if (partOf(request) === "part4") lastStarted.resolve();
      await (partOf(request) === "part0" ? lastStarted : fourStarted).promise.then(() => sleep(1));
      running--;
      return `did ${partOf(request)}`;
    }
    const model = scriptedModel({ orchestrator: [split(5), "whole"], worker: Array(5).fill(work) });
    const { output, calls } = await runGraph(new OrchestratorWorkers(), "the goal", model);
    expect([calls.length, peak, output.answer, calls[0].temperature, calls[6].temperature]).toEqual([
      7,
      4,
      "whole",
      0.1,
      0.3,
    ]);
    expect([calls[6].prompt.match(/did part\d/g), calls[1].prompt]).toEqual([
      output.results.map((_, n) => `did part${n}`),
      expect.stringContaining("the goal"),
    ]);
  });

  test("workers have tools, and one that fails does not lose the rest", async () => {
    const work = (request) =>
      partOf(request) === "part0"
        ? new Error("down")
        : (request.messages.at(-1).toolCalls?.[0].result ?? toolCall("add", { a: 1, b: 2 }));
    const model = scriptedModel({ orchestrator: [split(2), "whole"], worker: Array(3).fill(work) });
    const { output, warnings } = await runGraph(new OrchestratorWorkers({ tools: [adder] }), "goal", model);
    expect([output.results, warnings]).toMatchObject([
      [
        { subtask: "part0", error: expect.stringContaining("down") },
        { subtask: "part1", result: "3" },
      ],
      [{ code: "TASK_DROPPED" }],
    ]);
  });

  test("a spent budget is no failure of a worker, and if all fail the run does", async () => {
    const pattern = new OrchestratorWorkers({ maxConcurrency: 1 });
    const model = scriptedModel([split(2), new Error("down"), new Error("down"), "a", "b", "whole"]);
    const run = (input, options) => pattern.run(input, { config: model.config, ...options });
    await expect(run("goal")).rejects.toMatchObject({ node: "workers.1" });
    const recoverPath = "storage/OrchestratorWorkers";
    expect((await run(undefined, { recoverPath, budget: { calls: 2 } })).reason).toBe("budget");
    expect(
      (await run(undefined, { recoverPath, budget: { calls: 9 } })).output.results.map(({ result }) => result),
    ).toEqual(["a", "b"]);
  });
});

describe("round table", () => {
  const members = ["Pm", "Architect", "Dev", "Qa"].map((name) => ({ name, role: `the ${name}` }));
  function counting() {
    const model = scriptedModel(() => `speech${model.calls.length};`);
    return model;
  }

  test("four members for three rounds make 13 calls, and each sees all earlier speeches, in this run alone", async () => {
    const table = new RoundTable({ members });
    await runGraph(table, "earlier", counting());
    const { output, calls } = await runGraph(table, "topic", counting());
    expect([output.summary, output.history.length, output.history[4], calls[0].temperature]).toEqual([
      "speech13;",
      12,
      { round: 2, speaker: "Pm", content: "speech5;" },
      0.7,
    ]);
    expect(calls.map(({ prompt }) => prompt.split(/speech\d+;/).length - 1)).toEqual([...Array(13).keys()]);
  });

  test("can stop early, show only the latest speeches, and include a person", async () => {
    const table = new RoundTable({
      members: [...members, { name: "Me", role: "owner", is_human: true }],
      topK: 1,
      terminateCondition: (history) => history.at(-1).content === "enough",
    });
    const { output, calls } = await runGraph(table, "topic", counting(), { human: () => "enough" });
    expect([output.history.length, calls[3].prompt.match(/speech\d/g)]).toEqual([5, ["speech3"]]);
  });

  test.each([[[]], [[members[0], members[0]]]])("refuses the members %j", (given) => {
    expect(() => new RoundTable({ members: given })).toThrow(/members/);
  });

  test("is an action, and a node whose fields are checked", async () => {
    const table = new RoundTable({ members: members.slice(0, 1), rounds: 1 });
    expect(await new Role({ actions: [table] }).run("topic", { config: counting().config })).toMatchObject({
      content: "speech2;",
      cause_by: "RoundTable",
      data: { history: [{ speaker: "Pm" }] },
    });
    const graph = (keys) =>
      new Graph({
        nodes: [table],
        edges: [
          ["entry", table],
          [table, "exit", keys],
        ],
      });
    expect((await runGraph(graph(["summary", "message"]), "topic", counting())).output).toEqual({
      summary: "speech2;",
      message: "speech2;",
    });
    expect(graph(["sumary"]).validate()[0].message).toMatch(/Did you mean "summary"/);
  });
});
