// Work that looks right and is not, and the other way round. Each must get the true verdict.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { softwareCompany } from "troupe/roles";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { checkout } from "../support/cli.js";
import {
  answering,
  build,
  edit,
  file,
  git,
  repository,
  rounds,
  run,
  small,
  unittest,
  writes,
} from "../support/company.js";
import { hasSandbox } from "../support/sandbox.js";
import { write } from "../support/teams.js";

const read = (path) => readFileSync(path, "utf8");
const approved = { ReviewCode: { bugs: [] }, ReportBug: { reason: "", wrong: [] } };
const shop = {
  "shop/__init__.py": "",
  "shop/cart.py":
    'from .money import cents\n\n\ndef total(prices):\n    """The sum, in cents."""\n    return sum(cents(p) for p in prices)\n',
  "shop/money.py":
    'def cents(price):\n    """Rounds to the nearest cent."""\n    return int(price * 100)\n\n\ndef euros(n):\n    return n / 100\n',
  "tests/test_old.py": unittest("shop.cart", "total([1, 2]), 300"),
};
const report = "total([0.29]) returns 28, but should return 29";
const vague = "Some totals are a cent short";
const cure = edit("shop/money.py", "int(", "round(");
const sound = { ...approved, WriteCode: rounds(cure), WriteTests: unittest("shop.cart", "total([0.57]), 57") };

function change(answers, idea = report, { files = shop, ...options } = {}) {
  repository("theirs", files);
  return build({ ...sound, ...answers }, { projectPath: "theirs", ...options }, idea);
}

describe.runIf(hasSandbox)("a bug, in the tool loop", () => {
  test("is traced to another file than its symptom, with no documents, and uncommitted work stays", async () => {
    repository("theirs", shop);
    write("theirs/shop/__init__.py", "# mine\n");
    const search = toolCall("search_files", { text: "def cents" });
    const answers = { "WriteCode commit": { commit: [] } };
    const WriteCode = rounds(search, cure, run("python3 -c 'import shop.cart' && echo x > left.txt"));
    const {
      report: result,
      checks,
      calls,
      actions,
    } = await build({ ...sound, ...answers, WriteCode }, { projectPath: "theirs" }, report);
    expect(actions).toBe("WriteCode WriteCode WriteCode WriteCode WriteCode ReviewCode WriteTests");
    expect(calls[1].prompt).toContain("shop/money.py:1: def cents");
    expect([result.status, result.files, read("theirs/shop/__init__.py")]).toEqual([
      "verified",
      ["shop/money.py", "tests/test_money.py"],
      "# mine\n",
    ]);
    expect(checks).toMatchObject({ examples: "passed", "new tests": "passed", "project tests": "passed" });
  });

  test("is not verified by a test that passed before, if the fix changes nothing", async () => {
    const answers = {
      WriteCode: rounds(edit("shop/money.py", "price * 100", "100 * price")),
      WriteTests: unittest("shop.cart", "total([1]), 100"),
    };
    const { report, calls } = await change(answers, vague);
    expect([report.status, report.output]).toEqual([
      "unverified",
      expect.stringContaining("pass without the change too"),
    ]);
    expect(calls.at(-1).prompt).toContain("Without the change, these all pass");
  });

  test("is fixed in another file after a first try in the wrong one", async () => {
    const answers = {
      WriteCode: rounds(edit("shop/cart.py", "for p in prices", "for p in list(prices)")),
      FixBug: rounds(cure),
    };
    const { report, actions } = await change(answers, vague);
    expect([report.status, actions.includes("FixTests")]).toEqual(["verified", false]);
  });

  test("fails if the request's own example does, though the tests pass", async () => {
    const WriteCode = rounds(edit("shop/money.py", "int(price * 100)", "57 if price == 0.57 else int(price * 100)"));
    const { report: result, checks } = await change({ WriteCode }, report, { maxFixes: 0 });
    expect([result.status, checks.examples, checks["new tests"]]).toEqual(["failing", "failed", "passed"]);
  });

  test("keeps a fix that passes the example, against a test that contradicts it", async () => {
    const answers = {
      WriteTests: unittest("shop.cart", "total([0.29]), 30"),
      FixBug: rounds(edit("shop/money.py", "* 100)", "* 100) + 1")),
    };
    const { report: result } = await change(answers, report, { maxFixes: 1 });
    expect([result.status, git("theirs", "show", `${result.branch}:shop/money.py`)]).toEqual([
      "failing",
      expect.stringContaining("round(price * 100)\n"),
    ]);
  });

  test("has an upheld test judged again once its fix has broken the example", async () => {
    const answers = {
      WriteTests: unittest("shop.cart", "total([0.29]), 30"),
      ReportBug: [approved.ReportBug, { reason: "It is 29.", wrong: ["tests/test_money.py::T::test_it"] }],
      FixBug: rounds(edit("shop/money.py", "* 100)", "* 100) + 1")),
      FixTests: unittest("shop.cart", "total([0.29]), 29"),
    };
    const { report: result, actions } = await change(answers);
    expect([result.status, actions]).toEqual(["verified", expect.stringMatching(/FixBug ReportBug FixTests$/)]);
  });

  test.each([
    ["weakened", edit("tests/test_cart.py", "total([0.57]), 57", "1, 1")],
    ["skipped", edit("tests/test_cart.py", "class T", "@unittest.skip('no')\nclass T")],
    ["removed", run("rm tests/test_cart.py")],
  ])("still fails after the engineer has %s an accepted test", async (_, call) => {
    const answers = { WriteCode: rounds(edit("shop/cart.py", "in prices", "in list(prices)")), FixBug: rounds(call) };
    const { report } = await change(answers, vague, { maxFixes: 1 });
    expect([report.status, git("theirs", "show", `${report.branch}:tests/test_cart.py`)]).toEqual([
      "failing",
      sound.WriteTests,
    ]);
  });

  test("lets QA correct a wrong test, and none that is accepted", async () => {
    const tests = (first, second) =>
      `${unittest("shop.cart", first)}\n    def test_more(self):\n        self.assertEqual(total([1.15]), ${second})`;
    const { report, calls } = await change({
      WriteTests: tests("total([0.57]), 57", 116),
      ReportBug: { reason: "It is 115.", wrong: ["tests/test_money.py::T::test_more"] },
      FixTests: [tests("1, 1", 115), tests("total([0.57]), 57", 115)],
    });
    expect([report.status, calls.at(-1).prompt]).toEqual([
      "verified",
      expect.stringMatching(/changes or leaves out \S*test_it/),
    ]);
  });

  test("is not verified once one of the project's own tests is weakened", async () => {
    const WriteCode = rounds([
      edit("shop/money.py", "int(price * 100)", "round(price * 100) + (price == 2)"),
      edit("tests/test_old.py", "total([1, 2]), 300", "1, 1"),
    ]);
    const { report: result, checks } = await change({ WriteCode });
    expect([result.status, checks["project tests"]]).toEqual(["unverified", "unverified"]);
  });

  test("is verified although some of the project's tests failed before, and an ignored file is needed", async () => {
    write("theirs/shop/_version.py", 'version = "1"\n');
    const files = {
      ...shop,
      ".gitignore": "_version.py\n",
      "shop/__init__.py": "from ._version import version\n",
      "tests/test_broken.py": unittest("shop.cart", "missing_fixture(), 1"),
    };
    const { report: result, output } = await change({}, report, { files });
    expect([result.status, result.fixes, output]).toEqual([
      "verified",
      0,
      expect.stringContaining("1 test failed before"),
    ]);
  });

  test("ends when the engineer blames the environment, and that changes no verdict", async () => {
    const answers = {
      WriteCode: rounds(edit("shop/cart.py", "in prices", "in list(prices)")),
      FixBug: rounds("STOP: This Python rounds wrongly."),
    };
    const { report: result } = await change(answers);
    expect(result).toMatchObject({
      status: "failing",
      fixes: 1,
      notes: expect.arrayContaining([expect.stringContaining("rounds wrongly")]),
    });
  });

  test("loses none of the user's code to a short rewrite, by a tool or by a command", async () => {
    const short = "def cents(price):\n    return round(price * 100)\n# the rest as before";
    const { error, calls } = await change({
      WriteCode: [
        rounds(...writes({ "shop/money.py": short }).rounds, run(`echo '${short}' > shop/money.py`)),
        rounds("It is fine."),
      ],
      "WriteCode reason": { reason: "", verdict: "keep" },
    });
    expect(calls[1].prompt).toContain("It leaves out of shop/money.py: euros");
    expect([error?.code, git("theirs", "branch", "--list", "troupe/*")]).toEqual(["INVALID_ANSWER", ""]);
  });

  test("is resumed at every call, and pays for none twice", async () => {
    repository("theirs", shop);
    const WriteCode = rounds(...writes({ "notes.md": "Rounds." }).rounds, cure);
    const model = scriptedModel(answering({ ...sound, WriteCode }));
    const company = () => softwareCompany({ config: model.config, projectPath: "theirs" });
    let result = await company().run({ idea: report, budget: { calls: 1 } });
    for (let calls = 2; result.reason === "budget"; calls++)
      result = await company().run({ recoverPath: result.storage, budget: { calls } });
    expect([result.history.at(-1).data, model.calls.length]).toMatchObject([
      { status: "verified", files: ["notes.md", "shop/money.py", "tests/test_money.py"] },
      5,
    ]);
  });
});

describe.runIf(hasSandbox)("on the staged path", () => {
  // Not a common mistake, so that the model is asked.
  const truncated = 'int(str(price * 100).split(".")[0])';
  const files = {
    ...shop,
    "shop/money.py": shop["shop/money.py"].replace("int(price * 100)", truncated),
  };
  const fixes = ["def total(prices):\n    return 29", "def cents(price):\n    return round(price * 100)"];

  test("a model that calls no tool is shown the code that the example uses, and a fix that breaks a test is not kept", async () => {
    const answers = { WriteCode: fixes, "WriteCode tools": "x = 1", WriteTests: sound.WriteTests };
    const { report: result, calls } = await change(answers, report, { files });
    const { prompt } = calls.find(({ tools }) => tools.length === 0);
    expect(["def total", "def cents", "def euros"].map((text) => prompt.includes(text))).toEqual([true, true, false]);
    expect([result.status, read("theirs/shop/cart.py"), read("theirs/shop/money.py")]).toEqual([
      "verified",
      shop["shop/cart.py"],
      shop["shop/money.py"].replace("int(", "round("),
    ]);
  });

  test("a mistake in one line is undone by trying, with no call", async () => {
    const code = (sign) => `def adult(n):\r\n    return n ${sign} 18\r\n`;
    const files = { "age.py": code(">"), "test_age.py": unittest("age", "adult(3), False") };
    const told = "adult(18) returns False, but should return True";
    const { report, actions } = await change({}, told, { llm: small, files });
    expect([report.status, actions, read("theirs/age.py")]).toEqual(["verified", "", code(">=")]);
  });

  test("a mistake in another JavaScript file is found from loose words, though some changes loop for ever", async () => {
    const sum =
      "export function sum(xs) {\n  let all = 0;\n  for (let i = 1; i < xs.length; i++) all += xs[i];\n  return all;\n}\n";
    const files = {
      "package.json": '{"type":"module"}',
      "sum.js": sum,
      "bill.js":
        'import { sum } from "./sum.js";\nexport function bill(prices) {\n  const net = sum(prices);\n  return { net, gross: net * 2 };\n}\n',
    };
    const told = "A bill for 13, 20 and 41 comes to 61 net, and should be 74.";
    const { report } = await change({ WriteCode: "" }, told, { llm: small, files });
    expect([report.status, read("theirs/sum.js")]).toEqual(["unverified", sum.replace("1", "0")]);
    expect(JSON.stringify(report.evidence)).toContain("The example was guessed");
  });

  test.each([
    ["the model's own line decides", "return width * height", "verified", "width * height"],
    ["nothing is verified if that fails", "return 0", "unverified", expect.any(String)],
  ])("of two changes that fit the example, %s", async (_, body, status, kept) => {
    const code = (line) => `def area(width, height):\n    ${line}\n`;
    const told = "area(2, 2) gives 0 instead of 4";
    const files = { "area.py": code("return width - height") };
    const { report } = await change({ WriteCode: code(body) }, told, { llm: small, files });
    expect([report.status, /return (.*)/.exec(read("theirs/area.py"))[1]]).toEqual([status, kept]);
  });

  test("a bug that is told in words is reproduced first, and only by a case that gives the reported value", async () => {
    const WriteCode = ["assert total([1]) == 29", "assert total([0.29]) == 29", fixes[1]];
    const told = "One item at 29 hundredths of a euro is billed as 28 cents, and should be 29.";
    const { report } = await change({ WriteCode, WriteTests: "assert total([2]) == 200" }, told, { llm: small, files });
    expect([report.status, read("theirs/tests/test_money.py")]).toEqual([
      "unverified",
      expect.stringContaining("total([0.29])"),
    ]);
    expect(JSON.stringify(report.evidence)).toContain("The example was guessed");
  });

  test("of a small model's function only the needed line is kept, and that is not verified", async () => {
    const guarded = `def cents(price):\n    # A refund is no price.\n    if price < 0:\n        raise ValueError(price)\n    assert price < 1000\n    return ${truncated}\n`;
    const WriteCode = "def cents(price):\n    assert price < 1000\n    return round(price * 100)";
    const options = { llm: small, files: { ...shop, "shop/money.py": guarded } };
    expect((await change({ WriteCode }, report, options)).report.status).toBe("unverified");
    expect(read("theirs/shop/money.py")).toBe(guarded.replace(truncated, "round(price * 100)"));
  });

  const idea =
    'Write solution.py:\n```python\nfrom typing import List\n\ndef top(xs: List[int]):\n    """The largest.\n    >>> top([1, 3, 2])\n    3\n    >>> top([5])\n    5\n    """\n```';
  const solution = (body) => `def top(xs: List[int]):\n    return ${body}\n\nprint(top([]))`;
  const solve = (WriteCode, WriteTests, options) =>
    build({ WriteCode: WriteCode.map(solution), WriteTests }, { llm: small, ...options }, idea);
  const delivered = () => read("workspace/solution/solution.py");

  test("execution picks among fresh samples, and the request's imports and docstring stay", async () => {
    const { report, calls } = await solve(["xs[0]", "0", "max(xs)"], "assert top([-1, -2]) == -1");
    expect([report.status, calls.map(({ temperature }) => temperature)]).toEqual([
      "verified",
      [undefined, 0.8, 0.8, undefined],
    ]);
    expect(calls.filter(({ prompt }) => prompt.includes("xs[0]"))).toEqual([]);
    expect(delivered()).toMatch(/^from typing import List\n.*The largest.*return max\(xs\)\n$/s);
  });

  test("the best sample is delivered, and not the last", async () => {
    const { report, actions } = await solve(["0", "xs[0]", "1"], "", { maxFixes: 1 });
    expect([report.status, actions, delivered()]).toEqual([
      "failing",
      "WriteCode WriteCode WriteCode WriteCode",
      expect.stringContaining("xs[0]"),
    ]);
  });

  test.each([
    ["a wrong test is outvoted", "max(xs)", "assert top([1, 9]) == 10", "sorted(xs)[-1]", "verified", "max(xs)"],
    [
      "a test that a second solution passes is accepted",
      "max(xs + [0])",
      "assert top([-4]) == -4",
      "max(xs)",
      "verified",
      "return max(xs)\n",
    ],
    [
      "three results settle nothing",
      "max(xs + [0])",
      "assert top([-4]) == 4",
      "max(xs)",
      "unverified",
      "max(xs + [0])",
    ],
  ])("%s", async (_, first, disputed, second, status, kept) => {
    const { report, error } = await solve([first], [`assert top([2, 7]) == 7\n${disputed}`, solution(second)]);
    expect([error, report?.status, delivered()]).toEqual([undefined, status, expect.stringContaining(kept)]);
  });
});

describe.runIf(hasSandbox)("a new program whose tests pass", () => {
  const project = (files, more = {}) => ({
    ...approved,
    WritePRD: { project_name: "app", language: "JavaScript", summary: "An app.", requirements: ["It adds."] },
    WriteDesign: { approach: "", files: Object.keys(files).map((path) => file(path)), packages: [] },
    WriteTasks: { tasks: [] },
    WriteTests:
      'import test from "node:test";\nimport assert from "node:assert/strict";\nimport { add } from "../logic.js";\ntest("adds", () => assert.equal(add(1, 2), 3));',
    "WriteTests keys": { keys: ["Enter"], clicks: [] },
    "WriteTests requests": { requests: ["GET /sum"] },
    ...files,
    ...more,
  });
  const logic = { "logic.js": "export const add = (a, b) => a + b;" };
  const page = (script) => ({ ...logic, "index.html": `<p id="sum"></p><script type="module">${script}</script>` });
  const show = (id) => `import { add } from "./logic.js"; document.getElementById("${id}").textContent = add(1, 2);`;
  const server = (first) => ({
    ...logic,
    "server.js": `import http from "node:http";\nimport { add } from "./logic.js";\n${first}\nhttp.createServer((_, out) => out.end(String(add(1, 2)))).listen(3000);`,
  });

  test.each([
    ["a sound page", page(show("sum")), "page", "passed"],
    ["a page with a wrong id", page(show("total")), "page", "failed"],
    ["a page that never loads the tested file", page("document.title = 3;"), "page", "failed"],
    ["a sound server", server(""), "server", "passed"],
    ["a server that throws at start", server('throw new Error("No database");'), "server", "failed"],
  ])("is run as its user would: %s", async (_, files, check, status) => {
    const { report, checks } = await build(project(files), { maxFixes: 0 });
    expect([report.status, checks["new tests"], checks[check]]).toEqual([
      status === "passed" ? "verified" : "failing",
      "passed",
      status,
    ]);
  });
});

describe.runIf(hasSandbox)("a run that 0.1.0 saved", () => {
  test.each([
    ["new-coded", "ReviewCode"],
    ["new-failing", "ReportBug"],
    ["change-designed", "WriteCode"],
    ["change-reported", "FixBug"],
  ])("%s finishes, and does no finished action again", async (name, unfinished) => {
    execFileSync("tar", [
      "-xzf",
      join(checkout, "tests/fixtures/format-1/company-stops.tar.gz"),
      "--no-same-owner",
      "--strip-components=1",
      name,
    ]);
    const right = writes({ "calc.py": "def add(a, b):\n    return a + b" });
    const model = scriptedModel(
      answering({ ...approved, WriteCode: right, FixBug: right, WriteTests: unittest("calc", "add(2, 3), 5") }),
    );
    const { history } = await softwareCompany({ config: model.config }).run({
      recoverPath: "run",
      budget: { calls: 30 },
    });
    expect([history.at(-1).data.status, model.calls[0].action]).toEqual(["verified", unfinished]);
  });
});
