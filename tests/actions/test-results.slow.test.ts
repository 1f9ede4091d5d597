import { spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { checkProjectTests, newFailures, runBaseTests } from "../../actions/checks/project-tests.js";
import { runProjectTests, runTestFile } from "../../actions/checks/test-results.js";
import { repository } from "../support/company.js";
import { hasSandbox } from "../support/sandbox.js";
import { app, checked, inApp, messageOf, put, statuses } from "../support/test-results.js";

const hasPytest = spawnSync("python3", ["-c", "import pytest"]).status === 0;
const cases = (...lines) =>
  `import unittest\nfrom calc import *\nclass T(unittest.TestCase):\n    ${lines.join("\n    ")}\n`;
const inNode = (...lines) =>
  `import test, { describe } from "node:test";\nimport assert from "node:assert/strict";\n${lines.join("\n")}\n`;
const calc = "def add(a, b): return a + b\ndef neg(a): return -a\n";
const adds = "def test_add(self): self.assertEqual(add(2, 3), 5)";
const negates = "def test_neg(self): self.assertEqual(neg(2), -2)";

describe.runIf(hasSandbox)("results of each test", () => {
  test("unittest: only a test that ran and held is passed, and a file that exits on import stops no other", async () => {
    put({
      "calc.py": calc,
      "tests/a/test_calc.py": "import sys\nsys.exit(0)",
      "tests/b/test_calc.py": cases(
        adds,
        "def test_wrong(self): self.assertEqual(add(2, 3), 6)",
        "def test_exit(self): raise SystemExit(0)",
        "def test_sub(self):\n        with self.subTest(n=1): self.fail('inner')",
        "async def test_async(self): self.fail()",
        "@unittest.skip('later')\n    def test_skip(self): pass",
        "@unittest.expectedFailure\n    def test_expected(self): self.fail()",
      ),
      "tests/c/test_calc.py": cases("@classmethod\n    def setUpClass(cls): 1 / 0", adds),
    });
    const results = await inApp(runProjectTests);
    expect(statuses(results)).toEqual({
      "tests/a/test_calc.py": "failed",
      "tests/b/test_calc.py::T::test_add": "passed",
      "tests/b/test_calc.py::T::test_wrong": "failed",
      "tests/b/test_calc.py::T::test_exit": "failed",
      "tests/b/test_calc.py::T::test_sub": "failed",
      "tests/b/test_calc.py::T::test_async": "skipped",
      "tests/b/test_calc.py::T::test_skip": "skipped",
      "tests/b/test_calc.py::T::test_expected": "skipped",
      "tests/c/test_calc.py::setUpClass (T)": "failed",
    });
    expect(results.broken).toBe(true);
    expect(messageOf(results, "test_wrong")).toMatch(
      /^AssertionError: 5 != 6\n +File "tests\/b\/test_calc.py", line 5/,
    );
  });

  test.runIf(hasPytest)("pytest: goes on after collection errors and -x, and needs no coverage plugin", async () => {
    put({
      "pytest.ini": "[pytest]\naddopts = -x --cov-report term --cov calc",
      "test_a.py": "import nowhere",
      "test_b.py": "import sys\nsys.exit(0)",
      "test_c.py": [
        "import pytest",
        "def test_fixture(missing): pass",
        "@pytest.mark.parametrize('n', [1, 2])\ndef test_n(n): assert n == 1",
        "@pytest.mark.xfail\ndef test_xfail(): assert False",
        "@pytest.mark.xfail\ndef test_xpass(): pass",
        "def test_leaves(): pytest.exit('bye', returncode=0)",
      ].join("\n"),
    });
    const results = await inApp(runProjectTests);
    expect(statuses(results)).toEqual({
      "test_a.py": "failed",
      "test_b.py": "failed",
      "test_c.py::test_fixture": "failed",
      "test_c.py::test_n[1]": "passed",
      "test_c.py::test_n[2]": "failed",
      "test_c.py::test_xfail": "skipped",
      "test_c.py::test_xpass": "skipped",
      "test_c.py::test_leaves": "failed",
    });
    expect(results).toMatchObject({ command: "python3 -m pytest", broken: true, unfinished: true });
    expect(messageOf(results, "test_a.py")).toMatch(/^ModuleNotFoundError: No module named 'nowhere'/);
  });

  test("node --test, through a script that calls another", async () => {
    put({
      "package.json": JSON.stringify({ scripts: { test: "npm run unit", unit: "node --test --test-reporter=dot" } }),
      "a.test.mjs": inNode(
        'describe("group", () => { test("same", () => {}); test("same", () => assert.equal(1, 2)); });',
        'test("todo", { todo: true }, () => {}); test("skip", { skip: true }, () => {});',
      ),
      "b.test.mjs": inNode('test("leaves", () => process.exit(0));'),
      "c.test.mjs": inNode('import "./nowhere.mjs";'),
      "d.test.mjs": inNode(),
    });
    const results = await inApp(runProjectTests);
    expect(statuses(results)).toEqual({
      "a.test.mjs > group > same": "passed",
      "a.test.mjs > group > same (2)": "failed",
      "a.test.mjs > todo": "skipped",
      "a.test.mjs > skip": "skipped",
      "b.test.mjs": "failed",
      "c.test.mjs": "failed",
    });
    expect([results.command, messageOf(results, "c.test")]).toEqual([
      "npm test",
      expect.stringContaining("nowhere.mjs"),
    ]);
  });

  test("one file: TypeScript, a name that needs quotes, no tests, and a command", async () => {
    put({
      "calc.ts": "export const add = (a: number, b: number): number => a + b;",
      "it's $HOME.test.ts": inNode(
        'import { add } from "./calc.ts";',
        'test("adds", () => assert.equal(add(2, 3), 5));',
      ),
      "empty.test.mjs": 'import assert from "node:assert";\nfunction never() { assert(false); }',
      "test_empty.py": "import unittest",
    });
    cpSync(new URL("../../node_modules/jiti", import.meta.url), `${app}/node_modules/jiti`, { recursive: true });
    const [typed, emptyJs, emptyPy, good, bad, absent] = await inApp(async (folder) => [
      await runTestFile(folder, "it's $HOME.test.ts"),
      await runTestFile(folder, "empty.test.mjs"),
      await runTestFile(folder, "test_empty.py"),
      await runTestFile(folder, "t.sh", "true"),
      await runTestFile(folder, "t.sh", "echo wrong; exit 3"),
      await runTestFile(folder, "t.rb", "no-such-runner t.rb"),
    ]);
    expect([typed, emptyJs, emptyPy, good, bad].map(statuses)).toEqual([
      { "it's $HOME.test.ts > adds": "passed" },
      { "empty.test.mjs": "failed" },
      { "test_empty.py": "failed" },
      { true: "passed" },
      { "echo wrong; exit 3": "failed" },
    ]);
    expect([emptyJs.broken, emptyPy.broken, bad.output]).toEqual([
      true,
      true,
      expect.stringMatching(/code 3.\s+wrong/),
    ]);
    expect(absent).toMatchObject({ tests: [], lacks: expect.stringMatching(/^no-such-runner was not found/) });
  });

  test("a test that hangs is named", async () => {
    put({
      "calc.py": calc,
      "test_calc.py": cases(adds, "def test_hang(self): import time; time.sleep(99)"),
      "a.test.mjs": inNode('test("blocks", () => { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); });'),
    });
    const [python, node] = await inApp((folder) =>
      Promise.all(["test_calc.py", "a.test.mjs"].map((file) => runTestFile(folder, file, undefined, 5))),
    );
    expect([python, node].map(statuses)).toEqual([
      { "test_calc.py::T::test_add": "passed", "test_calc.py::T::test_hang": "failed" },
      { "a.test.mjs > blocks": "failed" },
    ]);
    expect(python.output).toContain("stopped at the limit on time");
  });

  test("10,000 tests add little to a saved run", async () => {
    const many = "for n in range(10000): setattr(T, f'test_that_a_number_is_read_{n}', lambda self: None)";
    put({ "calc.py": calc, "test_calc.py": `${cases(adds)}${many}` });
    const { tests } = await inApp(runProjectTests, {}, { storage: "saved" });
    const files = readdirSync("saved", { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const size = files.reduce((sum, { parentPath, name }) => sum + readFileSync(`${parentPath}/${name}`).length, 0);
    expect([tests.length, files.length > 0]).toEqual([10_001, true]);
    expect(size).toBeLessThan(150_000);
  });
});

describe.runIf(hasSandbox)("the project's tests, against the base commit", () => {
  const base = { "calc.py": calc, "test_calc.py": cases(adds, negates) };
  const subtracts = calc.replace("a + b", "a - b");

  test("old failures are only mentioned, QA's file is left out, and a new failure fails", async () => {
    const old = Array.from({ length: 15 }, (_, n) => `def test_${n}(self): fixture()`);
    repository(app, { ...base, "test_old.py": cases(...old) });
    const harmless = { "calc.py": `${calc}x = 1`, "test_qa.py": cases("def test_no(self): self.fail()") };
    expect(await checked(harmless, { ignore: ["test_qa.py"] })).toMatchObject({
      status: "passed",
      summary: "2 tests pass, with no new failure. 15 tests failed before the change too.",
    });
    put({ "calc.py": subtracts });
    const [before, after, evidence] = await inApp(async (folder) => {
      const results = await runBaseTests(folder);
      return [results, await runProjectTests(folder), await checkProjectTests(folder, ["calc.py"], [], results)];
    });
    expect(newFailures(before, after).map(({ name }) => name)).toEqual([
      "test_calc.py::T::test_add",
      "test_qa.py::T::test_no",
    ]);
    expect(evidence).toMatchObject({ status: "failed", summary: expect.stringMatching(/^1 new failure: .*test_add/) });
    expect(evidence.output).toContain("-1 != 5");
    expect(evidence.output).not.toContain("fixture");
  });

  test.each([
    [
      "skipped",
      { "test_calc.py": cases(`@unittest.skip("")\n    ${adds}`, negates) },
      "unverified",
      /skipped or gone: .*test_add/,
    ],
    ["deleted with its file", { "test_calc.py": null }, "unverified", /skipped or gone/],
    [
      "weakened",
      { "calc.py": subtracts, "test_calc.py": cases("def test_add(self): add(2, 3)", negates) },
      "unverified",
      /as they were before, these fail.*test_add/,
    ],
    [
      "edited and still failing",
      { "calc.py": subtracts, "test_calc.py": `${cases(adds, negates)}# x` },
      "failed",
      /test_add/,
    ],
    [
      "added and passing",
      { "test_calc.py": cases(adds, negates, "def test_new(self): pass") },
      "passed",
      /^3 tests pass/,
    ],
    [
      "added and skipped",
      { "test_new.py": cases(`@unittest.skip("")\n    ${adds}`) },
      "unverified",
      /Added, but skipped/,
    ],
    ["ended by the code's import", { "calc.py": `${calc}import os; os._exit(0)` }, "failed", /test_calc.py/],
    [
      "short of a listed package",
      { "calc.py": `import absent\n${calc}`, "requirements.txt": "absent==1.0" },
      "unverified",
      /No module named 'absent'.*requirements.txt lists/,
    ],
    ["short of a package that is not listed", { "calc.py": `import absent\n${calc}` }, "failed", /test_calc.py/],
  ])("a test that is %s", async (_, change, status, summary) => {
    repository(app, base);
    expect(await checked(change)).toMatchObject({ status, summary: expect.stringMatching(summary) });
  });

  test("removing a test that showed the bug does not pass", async () => {
    repository(app, { ...base, "calc.py": subtracts });
    expect(await checked({ "test_calc.py": cases(negates) })).toMatchObject({
      status: "unverified",
      summary: expect.stringMatching(/as they were before, these fail.*test_add/),
    });
  });

  test("a test script that was emptied is run as it was", async () => {
    const manifest = (test) => JSON.stringify({ scripts: { test } });
    repository(app, {
      "package.json": manifest("sh check.sh"),
      "check.sh": "grep -q right value.txt",
      "value.txt": "right",
    });
    expect(await checked({ "value.txt": "wrong", "package.json": manifest("true") })).toMatchObject({
      status: "unverified",
      summary: expect.stringMatching(/as they were before, these fail.*npm test/),
    });
  });

  test("a test that fails once in two runs is flaky", async () => {
    // Installed packages are all that lasts from one copy to the next.
    const once =
      "import os\ndef neg(a):\n    if os.path.exists('.packages/ran'): return -a\n    open('.packages/ran', 'w')\n";
    repository(app, base);
    put({ ".packages/keep": "" });
    expect(await checked({ "calc.py": calc + once })).toMatchObject({
      status: "passed",
      summary: expect.stringContaining("Flaky, failing in one run of two: test_calc.py::T::test_neg"),
    });
  });

  test("tests that load neither before nor after are unverified, with the cause", async () => {
    repository(app, { ...base, "calc.py": `import calc_version\n${calc}` });
    expect(await checked({ "notes.txt": "x" })).toMatchObject({
      status: "unverified",
      summary: "None of the project's tests passes here: ModuleNotFoundError: No module named 'calc_version'.",
    });
  });

  test("in a new project the tests must simply pass, and without any there is no evidence", async () => {
    put({ "calc.py": calc });
    await inApp((folder) => folder.exec("true"));
    expect(await checked({ "calc.py": calc })).toBeUndefined();
    expect((await checked(base)).status).toBe("passed");
    expect((await checked({ ...base, "calc.py": subtracts })).status).toBe("failed");
  });
});
