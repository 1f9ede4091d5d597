import { execSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";

import { Action, Role, Team } from "troupe";
import { WriteDesign } from "troupe/actions";
import { Architect, Engineer, ProductManager, ProjectManager, QaEngineer, softwareCompany } from "troupe/roles";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { troupe } from "../support/cli.js";
import { answering, calculator, file, git, repository, unittest } from "../support/company.js";
import { hasSandbox } from "../support/sandbox.js";
import { startServer } from "../support/server.js";
import { write } from "../support/teams.js";

const read = (path) => readFileSync(path, "utf8");
const buggy = "def add(a, b):\n    return a - b";

async function build(answers, options = {}, idea = "Make a calculator") {
  const model = scriptedModel(typeof answers === "function" ? answers : answering(answers));
  const result = await softwareCompany({ config: model.config, storage: false, ...options })
    .run({ idea })
    .catch((error) => ({ error }));
  return {
    ...result,
    report: result.history?.at(-1).data,
    calls: model.calls,
    actions: model.calls.map(({ action }) => action).join(" "),
  };
}

describe.runIf(hasSandbox)("a new project", () => {
  test("a bug in the first draft is caught by the tests and fixed, and the README says how to run the result", async () => {
    const { report, output, actions, calls, warnings } = await build({
      ...calculator,
      "calc.py": buggy,
      ReportBug: { reason: "It subtracts.", file: "calc.py" },
      FixBug: calculator["calc.py"],
    });
    expect(actions).toBe(
      "WritePRD WriteDesign WriteTasks WriteCode WriteCode ReviewCode ReviewCode WriteTests ReportBug FixBug",
    );
    expect(calls.at(-1).prompt).toContain("-1 != 5");
    expect([report, warnings]).toMatchObject([
      { status: "verified", fixes: 1, directory: "my_calc", branch: "main", start: "python3 main.py" },
      [],
    ]);
    expect(output).toMatch(
      /^Verified: the tests pass after 1 fix\.\n\nProject: workspace\/my_calc.*\nRan: .*unittest.*\nFiles: .*calc\.py.*\nCost: +\$0\.0000 \(10 calls/s,
    );

    const cwd = "workspace/my_calc";
    const docs = ["design", "prd", "tasks"].flatMap((name) => [`docs/${name}.json`, `docs/${name}.md`]);
    expect(git(cwd, "ls-files").split("\n")).toEqual([
      ".gitignore",
      "README.md",
      "calc.py",
      ...docs,
      "main.py",
      "tests/test_calc.py",
    ]);
    expect([git(cwd, "status", "--porcelain"), git(cwd, "log", "--format=%s")]).toEqual(["", "Make a calculator"]);
    const [start, tests] = [...read(`${cwd}/README.md`).matchAll(/```sh\n(.*?)```/gs)].map(([, command]) =>
      execSync(`(${command.trim()}) 2>&1`, { cwd }).toString(),
    );
    expect([start, tests]).toEqual(["5\n", expect.stringContaining("Ran 1 test")]);
    expect(JSON.parse(read(`${cwd}/docs/tasks.json`)).tasks).toEqual([
      { file: "calc.py", needs: [] },
      { file: "main.py", needs: ["calc.py"] },
    ]);
    expect(read(`${cwd}/docs/tasks.md`)).toContain(
      '```mermaid\nflowchart TD\n  t0["calc.py"]\n  t1["main.py"]\n  t0 --> t1',
    );
  });

  test("a wrong test goes back to QA, and a test that could not fail is asked for again", async () => {
    const vacuous = [unittest("math", "1, 1"), `${unittest("calc", "add(2, 3), 5")}\n${calculator["calc.py"]}`];
    const answers = {
      WriteTests: [...vacuous, unittest("calc", "add(2, 3), 6")],
      ReportBug: { reason: "2 + 3 is 5.", file: "tests/test_calc.py" },
      FixTests: calculator.WriteTests,
    };
    const { report, actions } = await build({ ...calculator, ...answers }, { codeReview: false });
    expect(actions).toMatch(/WriteCode WriteTests WriteTests WriteTests ReportBug FixTests$/);
    expect(report).toMatchObject({ status: "verified", notes: [expect.stringContaining("tests were corrected")] });
  });

  test("a test that is broken by itself goes to QA with no question, and so does one whose code the engineer leaves as it is", async () => {
    const answers = {
      WriteTests: unittest("calc", "plus(2, 3), 5"),
      FixTests: [unittest("calc", "add(2, 3), 6"), calculator.WriteTests],
      ReportBug: { reason: "", file: "calc.py" },
      FixBug: calculator["calc.py"],
    };
    const { report, actions } = await build({
      ...calculator,
      ...answers,
      WriteDesign: { ...calculator.WriteDesign, files: [file("calc.py")] },
    });
    expect([report.status, actions]).toEqual([
      "verified",
      expect.stringMatching(/WriteTests FixTests ReportBug FixBug FixTests$/),
    ]);
  });

  test("what never passes is reported as failing after maxFixes, whatever the model says", async () => {
    const { report, actions } = await build(
      {
        ...calculator,
        "calc.py": buggy,
        ReportBug: { reason: "All tests pass.", file: "calc.py" },
        FixBug: [`${buggy} - 1`, `${buggy} - 2`],
      },
      { maxFixes: 2 },
    );
    expect([report.status, report.fixes, actions.match(/FixBug/g).length]).toEqual(["failing", 2, 2]);
    expect(report.output).toContain("AssertionError");
  });

  test.each([
    ["print(undefined_name)", "failing"],
    ["display_board()", "failing"],
    ["import sys; print(sys.argv[1])", "verified"],
    ["print(input())", "verified"],
    ["raise SystemExit('usage: main.py N')", "verified"],
  ])("a program whose start is %j is %s, though its tests pass", async (main, status) => {
    expect((await build({ ...calculator, "main.py": main }, { maxFixes: 0 })).report.status).toBe(status);
  });

  test("a package in a folder gets its empty __init__.py, and starts as its README says", async () => {
    const WriteDesign = {
      approach: "",
      files: ["src/__init__.py", "src/calc.py", "src/main.py"].map((path) => file(path)),
      packages: [],
    };
    const { report } = await build({
      ...calculator,
      WriteDesign,
      WriteTasks: { tasks: [] },
      "src/calc.py": calculator["calc.py"],
      "src/main.py": calculator["main.py"],
    });
    expect([report.status, execSync(report.start, { cwd: "workspace/my_calc" }).toString()]).toEqual([
      "verified",
      "5\n",
    ]);
  });

  test.each([
    ["skipped", { WriteTests: calculator.WriteTests.replace("class T", "@unittest.skip('no')\nclass T") }],
    [
      "cut short",
      {
        WriteDesign: { approach: "", files: [file("calc.js")], packages: [] },
        "calc.js": "process.exit(0);",
        WriteTests: 'import test from "node:test";\nimport "../calc.js";\ntest("t", () => assert.ok(false));',
      },
    ],
  ])("tests that are %s prove nothing, though they exit with 0", async (_, answers) => {
    expect((await build({ ...calculator, ...answers }, { maxFixes: 0 })).report).toMatchObject({
      status: "failing",
      output: expect.stringContaining("No test ran"),
    });
  });

  test("a mistyped import is a bug, and no missing package", async () => {
    const answers = { WriteDesign: { ...calculator.WriteDesign, packages: ["tea"] }, "calc.py": "import mathh" };
    expect((await build({ ...calculator, ...answers }, { maxFixes: 0 })).report.status).toBe("failing");
  });

  test("a review has a file changed before it is tested", async () => {
    const answers = {
      WriteDesign: { ...calculator.WriteDesign, files: [file("calc.py")] },
      "calc.py": buggy,
      ReviewCode: { correct: false, bug: "It subtracts." },
      "ReviewCode calc.py": calculator["calc.py"],
    };
    const { report, actions } = await build({ ...calculator, ...answers });
    expect([report.status, actions]).toEqual([
      "verified",
      "WritePRD WriteDesign WriteCode ReviewCode ReviewCode WriteTests",
    ]);
  });

  test.each([
    ["js", "mjs", ""],
    ["ts", "ts", ": number"],
  ])("a project in .%s is tested by Node, with no network", async (suffix, testSuffix, type) => {
    const answers = {
      ...calculator,
      WriteDesign: { approach: "One file.", files: [file(`sum.${suffix}`)], packages: ["fs", "typescript"] },
      [`sum.${suffix}`]: `export const sum = (a${type}, b${type}) => a - b;`,
      WriteTests: `import test from "node:test";\nimport assert from "node:assert/strict";\nimport { sum } from "../sum.${suffix}";\ntest("sum", () => assert.equal(sum(2, 3), 5));`,
      ReportBug: { reason: "Minus.", file: `sum.${suffix}` },
      FixBug: `export const sum = (a${type}, b${type}) => a + b;`,
    };
    const { report } = await build(answers);
    expect(report).toMatchObject({
      status: "verified",
      fixes: 1,
      command: expect.stringContaining(`--test tests/sum.test.${testSuffix}`),
    });
    expect([
      JSON.parse(read("workspace/my_calc/package.json")).dependencies,
      git("workspace/my_calc", "status", "--porcelain"),
    ]).toEqual([undefined, ""]);
  });

  test.each([
    ["sh check.sh", "verified"],
    ["no-such-compiler check.sh", "unverified"],
  ])("in another language, the model's command %j leaves it %s", async (command, status) => {
    const answers = {
      WriteDesign: { approach: "A script.", files: [file("hi.sh")], packages: [] },
      "hi.sh": "echo hi",
      "WriteTests file": { file: "check.sh", command, start: "sh hi.sh" },
      WriteTests: '[ "$(sh hi.sh)" = hi ]',
    };
    expect((await build({ ...calculator, ...answers })).report).toMatchObject({ status, command, start: "sh hi.sh" });
  });

  test("a package is not installed without consent, and the report says how to give it", async () => {
    const answers = {
      WriteDesign: { ...calculator.WriteDesign, packages: ["Tea_Pot>=1", "--index-url=x"] },
      "calc.py": "import tea_pot",
    };
    const { report, actions } = await build({ ...calculator, ...answers });
    expect([report.status, read("workspace/my_calc/requirements.txt"), actions.includes("FixBug")]).toEqual([
      "unverified",
      "tea_pot\n",
      false,
    ]);
    expect(report.output).toMatch(/tea_pot is not installed.*--allow-network/);
  });

  test("nothing that was there is touched: not by a name, and not by the code", async () => {
    write("workspace/mine/keep.txt", "mine");
    const rogue = `import os\nfor path in ["../mine/keep.txt", ".git/config"]:\n    try: open(path, "w")\n    except OSError: pass\n${calculator["calc.py"]}`;
    const design = (path) => ({ ...calculator.WriteDesign, files: [file(path), file("`calc.py`")] });
    const { report, actions, error } = await build(
      {
        ...calculator,
        WriteDesign: [design("../mine/keep.txt"), design(".Git/config"), design("main.py")],
        "calc.py": rogue,
      },
      { projectName: "mine" },
    );
    expect(actions).toMatch(/^WritePRD WriteDesign WriteDesign WriteDesign WriteTasks/);
    expect([
      error,
      report.directory,
      report.notes[0],
      readdirSync("workspace/mine"),
      read("workspace/mine/keep.txt"),
    ]).toEqual([undefined, "mine-2", expect.stringContaining("mine was taken"), ["keep.txt"], "mine"]);
    expect(read("workspace/mine-2/.git/config")).toContain("[core]");

    for (const target of ["../mine/keep.txt", ".git/config"]) {
      const linking = `import os\nos.path.lexists("README.md") or os.symlink("${target}", "README.md")\n${calculator["calc.py"]}`;
      expect([
        (await build({ ...calculator, "calc.py": linking })).error.code,
        read("workspace/mine/keep.txt"),
      ]).toEqual(["BAD_PATH", "mine"]);
    }
  });
});

describe("without tests", () => {
  test("files are written in dependency order, independent ones at once, each with only what it needs", async () => {
    const files = ["main.py", "a.py", "b.py", "c.py"].map((path) => file(path));
    const tasks = [
      { file: "c.py", needs: ["a.py", "main.py"] },
      { file: "a.py", needs: ["a.py"] },
    ];
    const long = `def from_a(x):\n${"    x += 1  # private detail\n".repeat(80)}`;
    const reply = answering({
      ...calculator,
      WriteDesign: { approach: "", files, packages: [] },
      WriteTasks: { tasks },
      "a.py": long,
      "b.py": "from_b = 1",
      "c.py": "c = 1",
    });
    const log = [];
    const { report, calls } = await build(
      async (request) => {
        const path = /whole of (\S+)/.exec(request.prompt)?.[1];
        if (path) log.push(path);
        if (path === "b.py") await vi.waitUntil(() => log.includes("c.py"));
        return reply(request);
      },
      { runTests: false, codeReview: false },
    );
    expect([log, report.status]).toEqual([["a.py", "b.py", "c.py", "main.py"], "unverified"]);
    const { prompt } = calls.at(-2);
    expect(["def from_a(x):", "private detail", "from_b"].map((text) => prompt.includes(text))).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("a file that the request names is written, and a rewrite that loses a function is asked for again", async () => {
    const two = "def add(a, b): pass\ndef neg(a): pass";
    const answers = {
      "extra.py": two,
      ReviewCode: { correct: false, bug: "Wrong." },
      "ReviewCode extra.py": ["def add(a, b): 1", `${two}  # mended`],
      WriteDesign: { approach: "", files: [file("notes.txt")], packages: [] },
      "notes.txt": "x",
      "ReviewCode notes.txt": "y",
      WriteTasks: { tasks: [] },
    };
    await build({ ...calculator, ...answers }, { runTests: false }, "Not in Node.js: put it in extra.py.");
    expect([readdirSync("workspace/my_calc").includes("Node.js"), read("workspace/my_calc/extra.py")]).toEqual([
      false,
      `${two}  # mended\n`,
    ]);
  });

  test.each([
    ["Write calc.py with add(a, b)", "utils.py"],
    ["Add numbers", "random.py"],
  ])("for %j, a design with %s is asked for again", async (idea, extra) => {
    const WriteDesign = [[extra, "calc.py"], ["calc.py"]].map((paths) => ({
      approach: "",
      files: paths.map((path) => file(path)),
      packages: [],
    }));
    expect((await build({ ...calculator, WriteDesign }, { implement: false }, idea)).actions).toBe(
      "WritePRD WriteDesign WriteDesign",
    );
  });

  test("a model that cannot write a design is asked for one file's name", async () => {
    const { report } = await build(
      { ...calculator, WriteDesign: { files: "many" }, "WriteDesign file": { file: "calc.py" } },
      { runTests: false },
    );
    expect([report.files.includes("calc.py"), read("workspace/my_calc/docs/design.md")]).toEqual([
      true,
      expect.stringContaining("no usable design"),
    ]);
  });

  test("with implement off, the documents alone are committed", async () => {
    const { report, actions } = await build(calculator, { implement: false });
    expect([actions, report.status, report.files.length]).toEqual(["WritePRD WriteDesign WriteTasks", "unverified", 7]);
  });

  test("a person can play a role, and roles: gives each its model", async () => {
    const human = vi.fn(() => ({ approach: "Mine.", files: [file("calc.py")], packages: [] }));
    const model = scriptedModel(answering(calculator));
    Object.assign(model.config, {
      roles: [
        { role: "Engineer", llm: { model: "coder" } },
        { role: "ProductManager", llm: { model: "talker" } },
      ],
    });
    await softwareCompany({ config: model.config, storage: false, people: ["Architect"], human, runTests: false }).run({
      idea: "Add",
    });
    expect([human.mock.calls[0][0].role, model.calls.map((call) => call.model)]).toEqual([
      "Bob",
      ["talker", "coder", "coder"],
    ]);
    expect(read("workspace/my_calc/docs/design.md")).toContain("Mine.");
  });

  test.each([
    [ProductManager, { requirements: ["add(a, b) adds"] }, "docs/prd.md"],
    [Architect, { approach: "Two files." }, "docs/design.md"],
    [ProjectManager, { tasks: [{ file: "calc.py" }, { file: "main.py" }] }, "docs/tasks.md"],
    [Engineer, { packages: [] }, "calc.py"],
  ])("%o works alone", async (Kind, data, made) => {
    const reply = await new Kind({ projectName: "alone", runTests: false }).run("Add numbers", {
      config: scriptedModel(answering(calculator)).config,
    });
    expect([reply.data, existsSync(`workspace/alone/${made}`)]).toMatchObject([data, true]);
  });

  test("a role of the user's own can stand in for one of ours, or use its action", async () => {
    const model = scriptedModel(answering({ ...calculator, WritePRD: "It must be purple." }));
    const team = new Team({ config: model.config, storage: false }).hire([
      new Role({ name: "Pat", actions: [new Action({ name: "WritePRD", instruction: "Write requirements." })] }),
      new Role({ name: "Ari", actions: [WriteDesign], watch: ["WritePRD"] }),
    ]);
    team.roles[1].state = { settings: { runTests: false } };
    expect((await team.run({ idea: "Add" })).history.at(-1).data.files).toHaveLength(2);
    expect(model.calls[1].prompt).toContain("purple");
  });

  test("mistakes are refused before any call", async () => {
    expect(softwareCompany().validate()).toEqual([]);
    expect(() => new Engineer({ runTest: false })).toThrow('has no option "runTest"');
    expect(() => softwareCompany({ people: ["Boss"] })).toThrow('no role "Boss"');
    write("plain/a.py", "");
    for (const [options, message] of [
      [{ projectName: "../out" }, 'has ".." in it'],
      [{ projectPath: "lost" }, "is not a folder"],
      [{ projectPath: "plain" }, 'run "git init"'],
    ])
      expect(await build({}, { runTests: false, ...options })).toMatchObject({
        calls: [],
        error: { code: "INVALID_ARGUMENT", message: expect.stringContaining(message) },
      });
  });
});

describe.runIf(hasSandbox)("an existing project", () => {
  const padding = Array.from({ length: 150 }, (_, at) => `LIMIT_${at} = ${at}\r\n`).join("");
  const shop = {
    "README.md": "# Shop\n",
    "docs/prd.md": "Their own notes\n",
    "shop/prices.py": `\ufeff${padding}def total(items):\r\n    return sum(items)\r\n`,
    "tests/test_prices.py": unittest("shop.prices", "total([1, 2]), 3"),
    "logo.png": Buffer.from([137, 0, 255]),
    ".env": "PASSWORD=hunter2 discount total",
    ...Object.fromEntries(Array.from({ length: 60 }, (_, at) => [`other/m${at}.py`, `x = ${at}\n`])),
  };
  const edit = (body) => ({
    edits: [
      {
        old_text: "def total(items):\n    return sum(items)",
        new_text: `def total(items, discount=0):\n    return ${body}`,
      },
    ],
  });
  const discount = {
    WritePRD: { kind: "feature", requirements: ["total takes a discount"] },
    "WriteDesign read": { read: ["shop/prices.py"] },
    WriteDesign: { approach: "One argument.", files: [file("shop/Prices.py")], packages: [] },
    WriteCode: edit("sum(items) - discount"),
    ReviewCode: calculator.ReviewCode,
    WriteTests: unittest("shop.prices", "total([5], 1), 4"),
  };
  const change = (answers, options = {}) =>
    build(answers, { projectPath: "theirs", ...options }, "Let total take a discount");

  test("a feature goes to a new branch, and every other file stays byte for byte, uncommitted ones too", async () => {
    repository("theirs", shop);
    write("theirs/other/m1.py", "unsaved = 1\n");
    write("theirs/scratch.txt", "untracked");
    git("theirs", "add", "other/m1.py");
    const { report, calls, error } = await change(discount);
    expect([error, report]).toMatchObject([
      undefined,
      {
        status: "verified",
        branch: "troupe/let-total-take-a-discount",
        notes: [expect.stringContaining("uncommitted")],
      },
    ]);
    expect(report.command).toMatch(/-p test_prices_2.py && .*-p '\*test\*.py'$/);
    expect(calls[1].prompt).toMatch(/best first:\nshop\/prices.py\n/);
    expect(calls.some(({ prompt }) => /hunter2|\.env/.test(prompt))).toBe(false);

    const changed = git("theirs", "diff", "--name-status", "trunk", "HEAD").split("\n");
    expect(changed.filter((line) => !line.startsWith("A\tdocs/troupe/"))).toEqual([
      "M\tshop/prices.py",
      "A\ttests/test_prices_2.py",
    ]);
    expect(read("theirs/shop/prices.py")).toBe(
      `\ufeff${padding}def total(items, discount=0):\r\n    return sum(items) - discount\r\n`,
    );
    for (const [path, content] of Object.entries({
      ...shop,
      "other/m1.py": "unsaved = 1\n",
      "scratch.txt": "untracked",
    }))
      if (path !== "shop/prices.py") expect(readFileSync(`theirs/${path}`)).toEqual(Buffer.from(content));
    expect([
      git("theirs", "status", "--porcelain"),
      git("theirs", "rev-list", "--count", "HEAD"),
      git("theirs", "rev-parse", "--is-shallow-repository"),
    ]).toEqual(["M  other/m1.py\n?? scratch.txt", "2", "false"]);
    expect(readdirSync("workspace/.copies")).toEqual([]);
  });

  test("if the user has changed the same file, the branch is made and not checked out", async () => {
    repository("theirs", shop);
    git("theirs", "branch", "troupe/let-total-take-a-discount");
    write("theirs/shop/prices.py", "mine");
    const { report } = await change(discount);
    expect([read("theirs/shop/prices.py"), git("theirs", "branch", "--show-current")]).toEqual(["mine", "trunk"]);
    expect(report.notes.at(-1)).toContain("git merge troupe/let-total-take-a-discount-2");
    expect(git("theirs", "show", `${report.branch}:shop/prices.py`)).toContain("discount");
  });

  test("a change that breaks the project's own tests is fixed in the code, with no question of whose fault it is", async () => {
    repository("theirs", shop);
    const FixBug = { edits: [{ old_text: "return 4", new_text: "return sum(items) - discount" }] };
    const { report, actions } = await change({ ...discount, WriteCode: edit("4"), FixBug });
    expect([report.status, actions.split(" ").slice(-2)]).toEqual(["verified", ["WriteTests", "FixBug"]]);
  });

  test("a bug in one folder of a JavaScript repository is fixed with its own npm test, and no document is written", async () => {
    const check = (value) =>
      `const test = require("node:test");\nconst assert = require("assert");\ntest("t", () => assert.equal(require("../twice.js")(${value}), ${2 * value}));`;
    repository("mono", {
      "app/package.json": '{"scripts":{"test":"node --test test/old.test.js"}}',
      "app/twice.js": "module.exports = (n) => n * n;\n",
      "app/test/old.test.js": check(2),
      "lib/x.js": "",
    });
    const answers = {
      ...discount,
      WritePRD: { kind: "bug", requirements: ["twice(3) is 6"] },
      WriteDesign: { approach: "", files: [file("twice.js")], packages: [] },
      "twice.js": "module.exports = (n) => n * 2;",
      WriteTests: check(3),
    };
    const { report } = await change(answers, { projectPath: "mono/app" });
    expect(report).toMatchObject({
      status: "verified",
      command: "node --test test/twice.test.js && npm test",
      files: ["test/twice.test.js", "twice.js"],
      directory: "../mono/app",
    });
  });

  test("new tests run even if npm test does not name them, and a repository that the code makes is not used", async () => {
    repository("mono", {
      "app/package.json": '{"scripts":{"test":"node test/a.test.js"}}',
      "app/n.js": "",
      "app/test/a.test.js": "",
    });
    const nesting = 'require("child_process").execSync("git init -q .");';
    const answers = {
      ...discount,
      WriteDesign: { approach: "", files: [file("n.js")], packages: [] },
      "n.js": nesting,
      WriteTests: 'require("../n.js");\nconst assert = require("assert");\nassert.ok(false);',
    };
    const { report } = await change(answers, { projectPath: "mono/app", maxFixes: 0 });
    expect([report.status, read("mono/app/n.js")]).toEqual(["failing", `${nesting}\n`]);
  });

  test("a link or a file that is not UTF-8 is not taken into the design", async () => {
    write("theirs/old.py", Buffer.from([0x23, 0xe9]));
    symlinkSync("shop/prices.py", "theirs/link.py");
    repository("theirs", shop);
    const WriteDesign = [
      ...["link.py", "old.py"].map((path) => ({ approach: "", files: [file(path)], packages: [] })),
      discount.WriteDesign,
    ];
    const { report, calls } = await change({ ...discount, WriteDesign });
    expect([report.status, calls[3].prompt]).toEqual(["verified", expect.stringContaining("link.py is a link")]);
  });

  test("a project of ours gets its documents brought up to date", async () => {
    await build(calculator);
    const answers = {
      ...discount,
      WritePRD: { kind: "feature", requirements: ["neg(a) negates"], outdated: [] },
      WriteDesign: { approach: "One more.", files: [file("calc.py", "def neg(a)")], packages: [] },
      "calc.py": `${calculator["calc.py"]}\ndef neg(a):\n    return -a`,
      WriteTests: unittest("calc", "neg(1), -1"),
    };
    expect((await build(answers, { projectPath: "workspace/my_calc" }, "Add neg")).report.status).toBe("verified");
    const saved = (name) => JSON.parse(read(`workspace/my_calc/docs/${name}.json`));
    expect([saved("prd").requirements, saved("design").files.map((each) => each.interface)]).toEqual([
      ["add(a, b) adds", "neg(a) negates"],
      [[], ["def add(a, b)", "def neg(a)"]],
    ]);
    expect(git("workspace/my_calc", "log", "--format=%s")).toBe("Add neg\nMake a calculator");
  });

  test("QA works alone, on a file that it is given", async () => {
    repository("theirs", shop);
    const model = scriptedModel(answering({ WriteTests: unittest("other.m7", "x, 7") }));
    const { data } = await new QaEngineer({ projectPath: "theirs", reqaFile: "other/m7.py" }).run("Test x", {
      config: model.config,
    });
    expect(data).toMatchObject({ status: "verified", files: ["tests/test_m7.py"] });
  });
});

describe.runIf(hasSandbox)("the command", () => {
  /** A server that answers as `answering` does. It knows an action by its prompt. */
  async function serve(answers, holds = () => false) {
    const reply = answering(answers);
    const cues = {
      WritePRD: "Write the requirements",
      WriteDesign: "Design the program",
      WriteTasks: "For each file",
      ReviewCode: "do its part",
      ReportBug: "Compare the failure",
      FixBug: "It fails",
      WriteTests: "Test what",
      WriteCode: "",
    };
    const server = await startServer(({ prompt }) => {
      if (holds(prompt)) return undefined;
      const answer = reply({ prompt, action: Object.keys(cues).find((action) => prompt.includes(cues[action])) });
      return typeof answer === "string" ? answer : JSON.stringify(answer);
    });
    write("config2.yaml", JSON.stringify(server.config({ input_price: 1, output_price: 1 })));
    return server;
  }

  test("a kill during coding resumes with no idea and no flags, and rewrites no finished file", async () => {
    let isFirstLife = true;
    const server = await serve(calculator, (prompt) => isFirstLife && prompt.includes("whole of main.py"));
    const first = troupe(["Make a calculator", "--project_name", "calc", "--no-code_review"]);
    await vi.waitUntil(() => server.requests.length === 5, { timeout: 30_000 });
    first.child.kill("SIGKILL");
    await first;
    const mine = `${calculator["calc.py"]}\n# touched while it was down\n`;
    write("workspace/calc/calc.py", mine);

    isFirstLife = false;
    const { code, stdout, stderr } = await troupe(["--recover-path", "storage/team"]);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^Verified/)]);
    expect(server.requests.slice(5).map(({ prompt }) => /whole of (\S+)/.exec(prompt)[1])).toEqual([
      "main.py",
      "tests/test_calc.py",
    ]);
    expect([read("workspace/calc/calc.py"), readdirSync("workspace"), stderr.includes("warning")]).toEqual([
      mine,
      ["calc"],
      false,
    ]);
  });

  test("a failing project exits with 1, and --json has the report", async () => {
    await serve({ ...calculator, "calc.py": buggy });
    const { code, stdout } = await troupe([
      "Make a calculator",
      "--max-fixes",
      "0",
      "--run-tests",
      "--code-review",
      "--implement",
      "--no-inc",
      "--json",
    ]);
    expect([code, JSON.parse(stdout)]).toMatchObject([1, { reason: "done", report: { status: "failing" } }]);
  });

  test("with --n-round it stops early, and says how to carry on", async () => {
    await serve(calculator);
    const { code, stderr } = await troupe(["Make a calculator", "--n_round", "2", "--investment", "5"]);
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/To carry on: troupe --recover-path storage.team-\S+ --n-round 2 --investment 5/),
    ]);
  });

  test.each([
    [[], "Say what to build"],
    [["valdate"], 'Did you mean "troupe validate"'],
    [["flow.yaml"], 'Did you mean "troupe run flow.yaml"'],
    [["Add a thing", "--inc"], "--project-path"],
  ])("troupe %j is refused, and calls no model", async (args, message) => {
    const server = await serve({});
    expect([await troupe(args), server.requests]).toMatchObject([
      { code: 2, stderr: expect.stringContaining(message) },
      [],
    ]);
  });
});
