import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { readCases } from "../../bench/eval/cases.js";
import { checkTasks } from "../../bench/eval/check-tasks.js";
import { company } from "../../bench/eval/company.js";
import { commitAll, git } from "../../bench/eval/git.js";
import { tablesOf } from "../../bench/eval/print.js";
import { changesIn } from "../../bench/eval/reply-changes.js";
import { singleCall } from "../../bench/eval/single-call.js";
import { summarize } from "../../bench/eval/summary.js";
import { toolLoop } from "../../bench/eval/tool-loop.js";
import { attempt } from "../support/attempt.js";
import { checkout, tsx } from "../support/cli.js";
import { hasSandbox } from "../support/sandbox.js";
import { sendJson, startServer } from "../support/server.js";
import { write } from "../support/teams.js";

const block = (code) => `\`\`\`python\n${code}\n\`\`\`\n`;
const problem = {
  task_id: "Mine/1",
  prompt: `from typing import List\n\ndef twice(n):\n    return 2 * n\n\ndef doubled(ns: List[int]):\n    """Each one twice, für 🙂. '\\\\'"""\n`,
  entry_point: "doubled",
  test: "def check(candidate):\n    assert candidate([1, 4]) == [twice(1), twice(4)]\n",
};
const right = "def doubled(ns: List[int]):\n    return [twice(n) for n in ns]";
const lines = (...problems) => problems.map((one) => `${JSON.stringify(one)}\n`).join("");
const casesOf = (name, content) => readCases(write(name, content));
const run = (arm, task, ...replies) => attempt(arm, task, resolve("attempt"), scriptedModel(replies).config);

describe("a file of cases", () => {
  test("is the same zipped, or with a BOM and CRLF", () => {
    const clean = casesOf("a.jsonl", lines(problem));
    expect(clean).toMatchObject([
      { name: "mine-1", idea: `Write solution.py with this function:\n\n${block(problem.prompt.trim()).trim()}` },
    ]);
    expect(casesOf("b.jsonl.gz", gzipSync(lines(problem)))).toEqual(clean);
    expect(casesOf("c.jsonl", `\uFEFF${lines(problem).trim()}\r\n\r\n`)).toEqual(clean);
  });

  test.each([
    ["a.jsonl", lines(problem, { task_id: "b" }), /Line 2.*prompt/s],
    ["a.jsonl", lines(problem, problem), /Two cases are named mine-1/],
    ["a.jsonl", JSON.stringify([problem], null, 2), /one object on each line/],
    ["a.jsonl", block(lines(problem)), /Take out the ``` lines/],
    ["a.yaml", Buffer.from("- idea: café", "latin1"), /not UTF-8/],
    ["a.yaml", "- name: a\n  language:\u00a0python\n  idea: b", /Line 2 has .* non-breaking space/],
    ["a.yaml", "- name: a\n\tlanguage: python\n  idea: b", /Line 2 has a tab/],
    ["a.yaml", "", /no cases/],
    ["a.yaml", "- {name: a, language: python, idea: b, tests: c, repository: gone}", /gone, is not a folder/],
    ["a.yaml", "- {name: a, language: python, idea: b, tests: c, repository: {../x.py: d}}", /repository/],
  ])("is refused with the reason: %#", (name, content, reason) => {
    expect(() => casesOf(name, content)).toThrow(reason);
  });

  test("is the same with CR line ends", () => {
    const yaml = "# Mine\n- name: a\n  language: python\n  idea: b\n  tests: |\n    c\n    d\n";
    expect(casesOf("a.yaml", yaml.replaceAll("\n", "\r"))).toEqual(casesOf("b.yaml", yaml));
  });

  test.runIf(hasSandbox).each([
    ["a.jsonl", lines({ ...problem, prompt: "def\u00a0doubled(ns): pass" }), /the prompt of mine-1: .*U\+00A0/],
    ["a.yaml", "- {name: a, language: javascript, idea: b, tests: same(1))}", /the tests of a: .*SyntaxError/s],
  ])("whose code does not parse is refused before any attempt: %s", async (name, content, reason) => {
    await expect(checkTasks(casesOf(name, content))).rejects.toThrow(reason);
  });
});

describe.skipIf(!hasSandbox)("a single call on a problem in HumanEval's form", () => {
  test.each([
    ["leaves out the prompt's import and helper", block(right), true],
    ["has a longer example", `${block(right)}Test solution.py:\n${block("print(doubled([1]))\n".repeat(9))}`, true],
    ["is a body alone", block("    return [n + n for n in ns]"), true],
    ["is cut off after the function", `\`\`\`python\n${right}\n\nprint(doubled([1,`, true],
    ["bends the test's helper", block(`def twice(n): return n\n${right}`), false],
  ])("that %s", async (_, reply, passed) => {
    const [task] = casesOf("a.jsonl", lines(problem));
    expect(await run(singleCall, task, reply)).toMatchObject({ passed, usage: { calls: 1 } });
  });
});

describe.skipIf(!hasSandbox)("a bug in a repository", () => {
  const source = "import math\n\n\ndef half(n):\n    return n / 2\n\n\ndef up(n):\n    return math.ceil(half(n))\n";
  const bug = () => {
    write("mine/lib/sums.py", source);
    const plant = { "lib/sums.py": [{ old: "n / 2", new: "n / 3" }] };
    const tests = "from lib.sums import up\nsame(up(9), 5)";
    const task = { name: "a", language: "python", idea: "up(4) is odd.", repository: "mine", plant, tests };
    return casesOf("a.yaml", JSON.stringify([task]))[0];
  };

  test("is shown whole to the single call, which may answer with one function", async () => {
    const model = scriptedModel([block("def half(n):\n    return n * 0.5")]);
    expect(await attempt(singleCall, bug(), resolve("attempt"), model.config)).toMatchObject({ passed: true });
    expect(model.calls[0].prompt).toMatch(/lib\/sums.py\n```\nimport math.*n \/ 3.*up\(4\) is odd/s);
    expect(readFileSync("mine/lib/sums.py", "utf8")).toBe(source);
  });

  test("is what the docs' example holds", async () => {
    const [, example] = /```yml\n(.*?)```/s.exec(readFileSync(join(checkout, "docs/company-benchmark.md"), "utf8"));
    const [task] = casesOf("a.yaml", example);
    expect(await run(singleCall, task, "I see no bug.")).toMatchObject({ failure: expect.stringContaining("[3.0,") });
  });

  test("is fixed by the tool loop, whose files count even if it then fails", async () => {
    const edit = toolCall("edit_file", { path: "lib/sums.py", old_text: "/ 3", new_text: "/ 2" });
    expect(await run(toolLoop, bug(), edit, "", "", "")).toMatchObject({ passed: true, error: "EMPTY_ANSWER" });
  });

  test("is graded on the company's branch, although that is not checked out", async () => {
    const project = resolve("project");
    write("project/a.py", "before");
    await commitAll(project);
    await git(project, "switch", "--create", "troupe/fix");
    write("project/a.py", "after");
    await git(project, "commit", "--all", "--message", "Fix");
    await git(project, "switch", "main");
    const history = [{ data: { status: "failing", directory: "project", branch: "troupe/fix" } }];
    const { folder, verdict } = await company.delivered(history, { project, workspace: "." });
    expect([readFileSync(join(folder, "a.py"), "utf8"), verdict]).toEqual(["after", "failing"]);
  });
});

test.each([
  ["a whole file", "src/a.js\n```js\nexport class A {}\n```", "export class A {}\n"],
  [
    "a method",
    "In a.js:\n```js\nsize() {\n  return 2;\n}\n```\nNow:\n```js\nconst a = new A();\n```",
    "export class A {\n  size() {\n    return 2;\n  }\n\n  other() {\n  }\n}\n",
  ],
])("a reply changes a repository by %s", (_, reply, after) => {
  const before = new Map([["src/a.js", "export class A {\n  size() {\n    return 1;\n  }\n\n  other() {\n  }\n}\n"]]);
  expect([...changesIn(reply, { language: "javascript" }, before)]).toEqual([["src/a.js", after]]);
});

test("the summary compares arms on the tasks that both have done, and verdicts with the truth", () => {
  const result = (task, arm, passed, inputTokens, verdict) => {
    return { task, arm, passed, verdict, models: ["m"], usage: { calls: 1, inputTokens, outputTokens: 0 }, seconds: 1 };
  };
  const results = [
    ...[result("a", "single", false, 10), result("a", "company", true, 50, "verified")],
    ...[result("b", "single", false, 10), result("b", "company", false, 20, "verified")],
    ...[result("c", "single", true, 999), result("d", "company", true, 999, "unverified")],
  ];
  const tables = tablesOf(summarize(results, 5)).replace(/ +/g, " ");
  expect(tables).toContain("Ran 4 of 5 tasks on m.");
  expect(tables).toContain("| Company | 2 | 1 | 0 | +50.0 | 3.5× |");
  expect(tables).toContain('"Verified" was wrong 1 of 2 times.');
});

test.runIf(hasSandbox)("--results keeps what is finished, and no attempt that met an outage", async () => {
  let isDown = true;
  const server = await startServer(({ body }, response) =>
    body.tools && isDown ? sendJson(response, 503, {}) : block(right),
  );
  write("config2.yaml", JSON.stringify(server.config({ max_retries: 0 })));
  write("a.jsonl", lines(problem));
  const flags = ["--cases", "a.jsonl", "--results", "out/results.jsonl", "--keep", "kept", "--json", "--arms"];
  const evaluate = (arms) => tsx([join(checkout, "bench/eval/main.ts"), ...flags, arms]);
  expect((await evaluate("single,loop")).code).toBe(2);
  isDown = false;
  appendFileSync("out/results.jsonl", '{"task":"mine-1","ar');
  const { code, stdout, stderr } = await evaluate("single,loop");
  expect([code, server.requests.length, stderr]).toEqual([0, 3, expect.stringMatching(/Line 2 .* is unfinished/)]);
  expect(JSON.parse(stdout).arms).toMatchObject({ single: { passed: 1 }, loop: { againstSingle: { lost: 1 } } });
  expect(readFileSync("kept/mine-1/single/workspace/solution.py", "utf8")).toContain(right);
  expect([readdirSync("kept"), readdirSync("kept/mine-1/loop/run")]).toEqual([
    ["mine-1"],
    ["journal.jsonl", "team.json"],
  ]);
});
