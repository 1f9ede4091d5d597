import { execSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";

import { Action, Role, Team } from "troupe";
import { WriteDesign } from "troupe/actions";
import { Architect, Engineer, ProductManager, ProjectManager, QaEngineer, softwareCompany } from "troupe/roles";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { troupe } from "../support/cli.js";
import {
  answering,
  build,
  calculator,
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
import { startServer } from "../support/server.js";
import { write } from "../support/teams.js";

const read = (path) => readFileSync(path, "utf8");
const buggy = "def add(a, b):\n    return a - b";

const upheld = { reason: "2 + 3 is 5.", wrong: [] };

describe.runIf(hasSandbox)("a new project", () => {
  test("a bug in the first draft is caught by the tests and fixed, and the README says how to run the result", async () => {
    const { report, output, actions, calls, warnings } = await build({
      ...calculator,
      "calc.py": buggy,
      ReportBug: upheld,
      FixBug: rounds(edit("calc.py", "a - b", "a + b")),
    });
    expect(actions).toBe(
      "WritePRD WriteDesign WriteTasks WriteCode WriteCode ReviewCode WriteTests ReportBug FixBug FixBug",
    );
    expect(calls.at(-1).prompt).toMatch(/The design:.*def add\(a, b\).*WriteCode: Done.*-1 != 5/s);
    expect(calls.filter(({ role, prompt }) => role === "Edward" && prompt.includes("a - b"))).toEqual([]);
    expect([report, warnings]).toMatchObject([
      { status: "verified", fixes: 1, directory: "my_calc", branch: "main", start: "python3 main.py" },
      [],
    ]);
    expect(output).toMatch(
      /^Verified after 1 fix\.\n\n\[passed\] +new tests: 1 of 1 pass\.\n +\$ .*unittest.*\[passed\] +command: .*Project: workspace\/my_calc.*\nFiles: .*calc\.py.*\nCost: +\$0\.0000 \(10 calls/s,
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
      ReportBug: { reason: "2 + 3 is 5.", wrong: ["tests/test_calc.py::T::test_it"] },
      FixTests: calculator.WriteTests,
    };
    const { report, actions } = await build({ ...calculator, ...answers }, { codeReview: false });
    expect(actions).toMatch(/WriteCode WriteTests WriteTests WriteTests ReportBug FixTests$/);
    expect(report).toMatchObject({ status: "verified", notes: [expect.stringContaining("tests were corrected")] });
  });

  test("what never passes is reported as failing after maxFixes, whatever the model says", async () => {
    const { report, actions } = await build(
      {
        ...calculator,
        "calc.py": buggy,
        ReportBug: upheld,
        FixBug: [1, 2].map((n) => rounds(edit("calc.py", "a - b", `a - b - ${n}`), "All tests pass.")),
      },
      { maxFixes: 2 },
    );
    expect([report.status, report.fixes, actions.match(/ReportBug/g).length]).toEqual(["failing", 2, 1]);
    expect(report.output).toContain("AssertionError");
  });

  test.each([
    ["print(undefined_name)", "failing"],
    ["import sys; print(int(sys.argv[1]) + 1)", "verified"],
    ["import sys; print(sys.argv[1] + 1)", "failing"],
  ])("a program whose start is %j is %s, though its tests pass", async (main, status) => {
    const usage = { "WriteTests commands": { commands: ["python3 main.py 4"], input: "", files: [] } };
    expect((await build({ ...calculator, ...usage, "main.py": main }, { maxFixes: 0 })).report.status).toBe(status);
  });

  test("a package in a folder starts as its README says", async () => {
    const WriteDesign = {
      approach: "",
      files: ["src/__init__.py", "src/calc.py", "src/main.py"].map((path) => file(path)),
      packages: [],
    };
    const { report } = await build({
      ...calculator,
      WriteDesign,
      WriteTasks: { tasks: [] },
      "src/__init__.py": "",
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
      output: expect.stringMatching(/No test ran|did not run to their end/),
    });
  });

  test("a mistyped import is a bug, and no missing package", async () => {
    const answers = { WriteDesign: { ...calculator.WriteDesign, packages: ["tea"] }, "calc.py": "import mathh" };
    expect((await build({ ...calculator, ...answers }, { maxFixes: 0 })).report.status).toBe("failing");
  });

  test("the diff is reviewed once, by a call that knows only the request, and the engineer checks each finding", async () => {
    const answers = {
      "calc.py": buggy,
      ReviewCode: { bugs: ["add(2, 3) gives -1."] },
      "ReviewCode tools": rounds(run("python3 main.py"), edit("calc.py", "a - b", "a + b")),
    };
    const { report, calls } = await build({ ...calculator, ...answers });
    const [review, ...checking] = calls.filter(({ action }) => action === "ReviewCode");
    expect([report.status, report.fixes, review.tools, review.prompt.includes("Done.")]).toEqual([
      "verified",
      0,
      [],
      false,
    ]);
    expect(review.prompt).toContain("+    return a - b");
    expect(checking[1].prompt).toContain("Exit code 0.\n\n-1");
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
      ReportBug: upheld,
      FixBug: rounds(edit(`sum.${suffix}`, "a - b", "a + b")),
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
    expect(report.output).toMatch(/tea.pot.*--allow-network/s);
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
        "WriteCode tools": rounds(...writes({ "calc.py": rogue }).rounds, run("python3 calc.py")),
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

    const running = (code) => rounds(...writes({ "calc.py": code }).rounds, run("python3 calc.py"));
    for (const target of ["../mine/keep.txt", ".git/config"]) {
      const linking = `import os\nos.path.lexists("README.md") or os.symlink("${target}", "README.md")\n${calculator["calc.py"]}`;
      expect([
        (await build({ ...calculator, "WriteCode tools": running(linking), "WriteCode commit": { commit: [] } })).error
          .code,
        read("workspace/mine/keep.txt"),
      ]).toEqual(["BAD_PATH", "mine"]);
    }
  });
});

describe("without tests", () => {
  test("a small model writes files in dependency order, independent ones at once, each with only what it needs", async () => {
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
      { runTests: false, llm: small },
    );
    expect([log, report.status]).toEqual([["a.py", "b.py", "c.py", "main.py"], "unverified"]);
    const { prompt } = calls.at(-2);
    expect(["def from_a(x):", "private detail", "from_b"].map((text) => prompt.includes(text))).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("a file that the request names is written", async () => {
    const answers = {
      "extra.py": "x = 1",
      WriteDesign: { approach: "", files: [file("notes.txt")], packages: [] },
      "notes.txt": "x",
      WriteTasks: { tasks: [] },
    };
    await build({ ...calculator, ...answers }, { runTests: false }, "Not in Node.js: put it in extra.py.");
    expect([readdirSync("workspace/my_calc").includes("Node.js"), read("workspace/my_calc/extra.py")]).toEqual([
      false,
      "x = 1\n",
    ]);
  });

  test.each([
    ["Write calc.py with add(a, b)", {}, "WriteCode"],
    ['def add(a, b):\n    """The sum."""', {}, "WriteCode"],
    ["Write a function that adds", {}, "WriteDesign WriteCode"],
    ["Write calc.py with add(a, b), and its PRD", {}, "WritePRD WriteDesign WriteCode"],
    ["Write calc.py with add(a, b)", { planning: "always" }, "WritePRD WriteDesign WriteCode"],
    ["Make a spreadsheet in which a function can name cells", {}, "WritePRD WriteDesign WriteCode"],
  ])("%j with %j takes the calls %j", async (idea, options, calls) => {
    const answers = {
      WriteDesign: { approach: "", files: [file("calc.py")], packages: [] },
      WriteCode: calculator["calc.py"],
    };
    const { actions, report } = await build(
      { ...calculator, ...answers },
      { runTests: false, llm: small, ...options },
      idea,
    );
    expect([actions, report.files.includes("docs/prd.md")]).toEqual([calls, calls.includes("PRD")]);
  });

  test("a commit's subject is cut between words", async () => {
    await build(calculator, { implement: false }, `Make a calculator ${"with many buttons ".repeat(5)}`);
    expect(git("workspace/my_calc", "log", "--format=%s")).toMatch(/^.{50,71}(with|many|buttons)…$/);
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

  test("a person can take a role, and roles: gives each its model", async () => {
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
      ["talker", "coder", "coder", "coder"],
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
  const changed = (body) =>
    edit(
      "shop/prices.py",
      "def total(items):\n    return sum(items)",
      `def total(items, discount=0):\n    return ${body}`,
    );
  const discount = {
    WriteCode: rounds(changed("sum(items) - discount")),
    ReviewCode: calculator.ReviewCode,
    WriteTests: unittest("shop.prices", "total([5], 1), 4"),
  };
  const inStages = {
    "WriteCode read": { read: ["shop/prices.py"] },
    "WriteCode approach": { approach: "One argument.", files: [file("shop/Prices.py")], packages: [] },
    "WriteCode edits": {
      edits: [
        {
          old_text: "(items):\n    return sum(items)",
          new_text: "(items, discount=0):\n    return sum(items) - discount",
        },
      ],
    },
    WriteTests: "assert total([5], 1) == 4",
  };
  const change = (answers, options = {}) =>
    build(answers, { projectPath: "theirs", ...options }, "Let total take a discount");

  test.each([
    ["the tool loop", discount, {}],
    ["stages", inStages, small],
  ])(
    "by %s, a feature goes to a new branch, and every other file stays byte for byte, uncommitted ones too",
    async (_, answers, llm) => {
      repository("theirs", shop);
      write("theirs/other/m1.py", "unsaved = 1\n");
      write("theirs/scratch.txt", "untracked");
      git("theirs", "add", "other/m1.py");
      const { report, calls, error } = await change(answers, { llm });
      expect([error, report]).toMatchObject([
        undefined,
        {
          status: "verified",
          branch: "troupe/let-total-take-a-discount",
          notes: [expect.stringContaining("uncommitted")],
        },
      ]);
      expect(calls.some(({ prompt }) => /hunter2/.test(prompt))).toBe(false);

      expect(git("theirs", "diff", "--name-status", "trunk", "HEAD").split("\n")).toEqual([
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
    },
  );

  test("if the user has changed the same file, the branch is made and not checked out", async () => {
    repository("theirs", shop);
    git("theirs", "branch", "troupe/let-total-take-a-discount");
    write("theirs/shop/prices.py", "mine");
    const { report } = await change(discount);
    expect([read("theirs/shop/prices.py"), git("theirs", "branch", "--show-current")]).toEqual(["mine", "trunk"]);
    expect(report.notes.at(-1)).toContain("git merge troupe/let-total-take-a-discount-2");
    expect(git("theirs", "show", `${report.branch}:shop/prices.py`)).toContain("discount");
  });

  test("a change that breaks the project's own tests is fixed in the code, without asking whether the code or the test is wrong", async () => {
    repository("theirs", shop);
    const FixBug = rounds(edit("shop/prices.py", "return 4", "return sum(items) - discount"));
    const { report, actions } = await change({ ...discount, WriteCode: rounds(changed("4")), FixBug });
    expect([report.status, actions.split(" ").slice(-3)]).toEqual(["verified", ["WriteTests", "FixBug", "FixBug"]]);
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
      WriteCode: rounds(edit("twice.js", "n * n", "n * 2")),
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

  test("new tests run even if npm test does not name them, and a branch that fails is not checked out", async () => {
    repository("mono", {
      "app/package.json": '{"scripts":{"test":"node test/a.test.js"}}',
      "app/n.js": "",
      "app/test/a.test.js": "",
    });
    const nesting = 'require("child_process").execSync("git init -q .");';
    const answers = {
      ...discount,
      WriteCode: rounds(...writes({ "n.js": nesting }).rounds, run("node n.js")),
      WriteTests: 'require("../n.js");\nconst assert = require("assert");\nassert.ok(false);',
    };
    const { report } = await change(answers, { projectPath: "mono/app", maxFixes: 0 });
    expect([
      report.status,
      git("mono", "branch", "--show-current"),
      git("mono", "show", `${report.branch}:app/n.js`),
    ]).toEqual(["failing", "trunk", nesting]);
  });

  test("a link or a file that is not UTF-8 is not taken into the design", async () => {
    write("theirs/old.py", Buffer.from([0x23, 0xe9]));
    symlinkSync("shop/prices.py", "theirs/link.py");
    repository("theirs", shop);
    const WriteDesign = [
      ...["link.py", "old.py"].map((path) => ({ approach: "", files: [file(path)], packages: [] })),
      inStages["WriteCode approach"],
    ];
    const { report, calls } = await change({ ...inStages, "WriteCode approach": WriteDesign }, { llm: small });
    expect([report.status, calls[2].prompt]).toEqual(["verified", expect.stringContaining("link.py is a link")]);
  });

  test("a project of ours gets its documents brought up to date", async () => {
    await build(calculator);
    const answers = {
      ...discount,
      WritePRD: { kind: "feature", requirements: ["neg(a) negates"], outdated: [] },
      WriteDesign: { approach: "One more.", files: [file("calc.py", "def neg(a)")], packages: [] },
      "WriteDesign read": { read: ["calc.py"] },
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
    const reply = answering({ ...answers, WriteTests: "assert add(2, 3) == 5" });
    const cues = {
      WritePRD: "Write the requirements",
      WriteDesign: "Design the program",
      WriteTasks: "For each file",
      WriteTests: "Do not write the code",
      WriteCode: "",
    };
    const server = await startServer(({ prompt }) => {
      if (holds(prompt)) return undefined;
      const answer = reply({ prompt, action: Object.keys(cues).find((action) => prompt.includes(cues[action])) });
      return typeof answer === "string" ? answer : JSON.stringify(answer);
    });
    write("config2.yaml", JSON.stringify(server.config({ ...small, input_price: 1, output_price: 1 })));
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
    expect(server.requests.slice(5).map(({ prompt }) => /whole of \S+|4 tests/.exec(prompt)[0])).toEqual([
      "whole of main.py",
      "4 tests",
    ]);
    expect(`${stdout}${stderr}`.match(/Verified/g)).toHaveLength(1);
    expect([read("workspace/calc/calc.py"), readdirSync("workspace"), stderr.includes("warning")]).toEqual([
      mine,
      ["calc"],
      false,
    ]);
  });

  test("a failing project exits with 1, and --json has the report", async () => {
    await serve({ ...calculator, "main.py": "print(undefined_name)" });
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

  test("with --n-round it stops early, and says how to resume", async () => {
    await serve(calculator);
    const { code, stderr } = await troupe(["Make a calculator", "--n_round", "2", "--investment", "5"]);
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/To resume: troupe --recover-path storage.team-\S+ --n-round 2 --investment 5/),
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
