import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { TroupeError } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { grade } from "../../bench/eval/hidden-tests.js";
import { layOut } from "../../bench/eval/lay-out.js";
import { filesIn } from "../../bench/eval/reply-files.js";
import { singleCall } from "../../bench/eval/single-call.js";
import { tasks as all } from "../../bench/eval/tasks.js";
import { attempt } from "../support/attempt.js";
import { checkout, tsx } from "../support/cli.js";
import { fence, small } from "../support/company.js";
import { hasSandbox } from "../support/sandbox.js";
import { startServer } from "../support/server.js";
import { write } from "../support/teams.js";

const tasks = all.filter(({ repository }) => !repository);
const named = (name) => tasks.find((task) => task.name === name);
const block = (code, info = "python") => `\`\`\`${info}\n${code}\`\`\`\n`;

function project(files) {
  mkdirSync("project");
  for (const [name, code] of Object.entries(files)) writeFileSync(join("project", name), code);
  return resolve("project");
}

test("there are twenty new projects, and each idea names its files", () => {
  expect(new Set(tasks.map((task) => task.name)).size).toBe(20);
  for (const { idea, solution } of tasks) for (const name of Object.keys(solution)) expect(idea).toContain(name);
});

test.each([
  ["headings", `### rain.py\nIt is used by main.py.\n${block("a\n")}**main.py**\n${block("b\n")}`],
  ["comments", `${block("# main.py\nb\n")}${block("# rain.py\na\n")}`],
  ["fences", `${block("b\n", "python main.py")}${block("a\n", "rain.py")}`],
  ["order alone", `${block("a\n")}${block("b\n")}Run main.py:\n${block("python3 main.py log\n", "bash")}`],
  ["first lines, with the last fence left open", `${block("rain.py\na\n")}\`\`\`\nmain.py\nb\n`],
])("the files of a reply are found by %s", (_, reply) => {
  expect(Object.fromEntries(filesIn(reply, named("rain-gauge")))).toEqual({
    "rain.py": expect.stringMatching(/^(#.*\n)?a\n$/),
    "main.py": expect.stringMatching(/^(#.*\n)?b\n$/),
  });
});

describe.skipIf(!hasSandbox)("the hidden tests", () => {
  test.each(tasks)("of $name pass on its solution and fail on an empty project", async (task) => {
    const [solved, empty] = await Promise.all([grade(task, project(task.solution)), grade(task)]);
    expect(solved).toEqual({ passed: true });
    expect(empty.passed).toBe(false);
  });

  test("fail on a module that exits with 0 before they end", async () => {
    const result = await grade(named("shelf-label"), project({ "shelf.py": "raise SystemExit(0)" }));
    expect(result).toEqual({ passed: false, failure: "The tests did not run to their end." });
  });
});

describe.skipIf(!hasSandbox)("the tasks in repositories", () => {
  const changes = all.filter(({ repository }) => repository);
  const ownTests = {
    python: 'same(run("-m", "unittest")[0], 0)',
    javascript: 'for (const name of (await import("node:fs")).readdirSync("test")) same(run("test/" + name)[0], 0);',
  };

  test("are fifty-three bugs of one line, reported with no source file's name, and four features", () => {
    const bugs = changes.filter(({ plant }) => plant);
    expect([bugs.length, changes.length]).toEqual([53, 57]);
    for (const { idea, plant, repository } of bugs) {
      expect(Object.values(plant)).toEqual([
        [{ old: expect.stringMatching(/^.+$/), new: expect.stringMatching(/^.+$/) }],
      ]);
      // A command may start the program's entry script.
      expect(idea.replace("node bin/subs.js", "")).not.toMatch(/\.(py|js)\b/);
      expect(Object.keys(repository).length).toBeGreaterThanOrEqual(6);
    }
  });

  // Each takes a second, so of the bugs that were used for tuning, and give no score, one in four is tried.
  const isTried = ({ name, plant }, number = Number(name.split("-")[1])) => !plant || number > 43 || number % 4 === 1;
  test.each(changes.filter((task) => isTried(task)))(
    "$name: the hidden tests fail before and pass after, and its own tests pass",
    async (task) => {
      const { language, tests } = task;
      const said =
        language === "python" ? 'print("own tests passed", file=sys.stderr)' : 'console.error("own tests passed");';
      const both = { language, tests: `${ownTests[language]}\n${said}\n${tests}` };
      const [before, after] = await Promise.all(
        ["before", "solved"].map((state) => grade(both, layOut(task, resolve(state), state))),
      );
      expect(before).toEqual({ passed: false, failure: expect.stringContaining("own tests passed") });
      expect(after).toEqual({ passed: true });
    },
  );
});

describe.skipIf(!hasSandbox)("the single call", () => {
  const answer = (task, model) => attempt(singleCall, task, resolve("single"), model.config);

  test("passes with a solution's files, and never sees the tests", async () => {
    const task = named("shift-pay");
    const files = Object.entries(task.solution).map(([name, code]) => `${name}\n${block(code, "js")}`);
    const model = scriptedModel([files.join("\n")]);
    expect(await answer(task, model)).toMatchObject({
      passed: true,
      usage: { calls: 1 },
      models: [expect.any(String)],
    });
    expect(model.calls[0].prompt).toContain(task.idea);
    expect(model.calls[0].prompt).not.toContain("same(");
  });

  test("may leave a task's only file unnamed", async () => {
    const [task] = tasks;
    expect(await answer(task, scriptedModel([block(task.solution["shelf.py"])]))).toMatchObject({ passed: true });
  });

  test("fails with the code of an error, and with its usage", async () => {
    const result = await answer(tasks[0], scriptedModel([block("")]));
    expect(result).toMatchObject({ passed: false, error: "INVALID_ANSWER", usage: { calls: 1 } });
  });

  test("ends the eval at a mistake in the config", async () => {
    const model = scriptedModel([new TroupeError("INVALID_CONFIG", "No such model.")]);
    await expect(answer(tasks[0], model)).rejects.toMatchObject({ code: "INVALID_CONFIG" });
  });
});

test.runIf(hasSandbox)("the command grades both arms, and the company's own verdict", async () => {
  const code = 'def shelf_label(a, n): return f"{a.upper()}-{n:03d}"';
  const server = await startServer(({ prompt }) =>
    fence(
      prompt.includes("4 tests")
        ? 'assert shelf_label("x", 12) == "X-012"'
        : prompt.includes("whole of")
          ? code
          : "pass",
    ),
  );
  write("config2.yaml", JSON.stringify(server.config(small)));
  const { code: exitCode, stdout } = await tsx([
    join(checkout, "bench/eval/main.ts"),
    "--only",
    "shelf-label",
    "--arms",
    "single,company",
  ]);
  expect([exitCode, stdout]).toEqual([
    0,
    expect.stringMatching(/single call: failed.*company: passed \(verified\), 2 calls/s),
  ]);
});
