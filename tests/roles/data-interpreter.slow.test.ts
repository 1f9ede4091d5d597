import { readdirSync, readFileSync } from "node:fs";
import { Team, ToolRegistry } from "troupe";
import { DataInterpreter } from "troupe/roles";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { node } from "../support/cli.js";
import { hasSandbox, inAction, processesWith } from "../support/sandbox.js";
import { startServer } from "../support/server.js";
import { eventsOf, write } from "../support/teams.js";
import { toolOf } from "../support/tools.js";

const py = (code) => `Here:\n\`\`\`python\n${code}\n\`\`\``;
const twoTasks = {
  tasks: [
    { id: 1, instruction: "Load" },
    { id: 2, instruction: "Sum", needs: [1] },
  ],
};
const oneTask = { tasks: [{ id: 1, instruction: "Do it" }] };
const notebook = (name = "analysis") => JSON.parse(readFileSync(`workspace/${name}.ipynb`, "utf8"));

function analyst(replies, options = {}, teamOptions = {}) {
  const model = scriptedModel(replies);
  const david = new DataInterpreter(options);
  const team = new Team({ config: model.config, storage: "run", ...teamOptions }).hire(david);
  const events = eventsOf(team, "toolEnd");
  return { model, david, team, ran: () => events.filter(({ tool }) => tool === "python").map(({ result }) => result) };
}

describe.skipIf(!hasSandbox)("the DataInterpreter", () => {
  test("plans, keeps variables from task to task, answers in prose and leaves a notebook", async () => {
    write("workspace/a.csv", "\ufeffn\r\n1\r\n2\r\n");
    write("workspace/analysis.ipynb", "mine");
    const model = scriptedModel([
      twoTasks,
      py("rows = open('a.csv').read().split()[1:]"),
      py("sum(map(int, rows))"),
      "The sum is 3.",
    ]);
    const david = new DataInterpreter();
    expect(await david.run("Sum a.csv", { config: model.config })).toMatchObject({
      content: "The sum is 3.",
      sent_from: "David",
    });
    expect(model.calls[0].prompt).toContain("- a.csv\n    n\n    1");
    expect(model.calls[3].prompt).toContain("Sum\nOutput:\n3");
    expect(david.plan.tasks.map(({ status }) => status)).toEqual(["done", "done"]);
    expect(readFileSync("workspace/analysis.ipynb", "utf8")).toBe("mine");
    expect(notebook("analysis-2").cells.map(({ source, outputs }) => outputs?.[0]?.text ?? source)).toEqual([
      "# Requirement\n\nSum a.csv",
      "## Load",
      expect.stringContaining("rows ="),
      "## Sum",
      "3\n",
      "# Variables\n\n    rows = ['1', '2']",
      "# Answer\n\nThe sum is 3.",
    ]);
    expect(processesWith(process.cwd())).toEqual([]);
  });

  test("reads its errors and tries again", async () => {
    const { team, model, ran } = analyst([
      twoTasks,
      py("x = 1\n1 / 0"),
      "I cannot.\n```sh\nls\n```",
      py("y = x"),
      py("print(y)"),
      "1",
    ]);
    await team.run({ idea: "go" });
    expect(model.calls[2].prompt).toMatch(/line 2, in <module>\n {4}1 \/ 0\n.*ZeroDivisionError/s);
    expect(model.calls[3].prompt).toContain("no fenced python block");
    expect([ran().length, ran()[3]]).toEqual([5, "1\n"]);
    expect(notebook().cells[2].outputs).toMatchObject([{ output_type: "error", ename: "ZeroDivisionError" }]);
  });

  test("is told of each common library, whether it is there or not", async () => {
    const { team, model } = analyst([oneTask, py("print(1)"), "1"]);
    await team.run({ idea: "go" });
    for (const name of ["pandas", "numpy", "matplotlib"])
      expect(model.calls[1].prompt.match(new RegExp(`(Installed besides|Not installed).*${name}`, "g"))).toHaveLength(
        1,
      );
  });

  test("is told to do without a module that is missing", async () => {
    const { team, model } = analyst([oneTask, py("import no_such_module"), py("1 / 0"), py("print(1)"), "1"]);
    await team.run({ idea: "go" });
    expect(model.calls[2].prompt).toContain("Write it again without no_such_module, with Python's standard library");
    expect(model.calls[3].prompt).toMatch(/ZeroDivisionError.*with the cause put right/s);
  });

  test("replans after three failures, a bounded number of times", async () => {
    const failures = Array(3).fill(py("boom"));
    const { team, model } = analyst([oneTask, ...failures, oneTask, ...failures], { maxReplans: 1 });
    await expect(team.run({ idea: "go" })).rejects.toMatchObject({
      code: "PLAN_FAILED",
      message: expect.stringContaining("NameError"),
    });
    model.assertDone();
    expect(notebook().cells.filter(({ outputs }) => outputs)).toHaveLength(6);
  });

  test("in react mode goes on until it has enough", async () => {
    const { team, ran } = analyst(
      [py("x = 2"), { done: false, next: "Double it" }, py("x * 2"), { done: true }, "Four."],
      { mode: "react" },
    );
    expect([(await team.run({ idea: "go" })).output, ran()]).toEqual([
      "Four.",
      ["", "4\n", expect.stringContaining('"x"')],
    ]);
  });

  test("calls registered tools from Python, and a rebuilt session calls neither them nor the model", async () => {
    const run = vi.fn(({ from, to }) => ({ rate: 2, pair: from + to }));
    const registry = new ToolRegistry([
      toolOf("get-rate", run, { input: z.object({ from: z.string(), to: z.string() }), approval: true }),
    ]);
    const options = { tools: ["get-rate"] };
    const code = "try: get_rate(1)\nexcept Exception as e: print(e)\nquote = get_rate('EUR', to='USD')";
    const first = analyst([twoTasks, py(code)], options, { registry, human: () => undefined, budget: { calls: 2 } });
    expect((await first.team.run({ idea: "go" })).questions[0].approval).toEqual({
      tool: "get-rate",
      arguments: { from: "EUR", to: "USD" },
    });
    expect((await first.team.answer(true).run()).reason).toBe("budget");
    expect([first.model.calls[1].prompt, first.ran().at(-1)]).toEqual([
      expect.stringContaining("get_rate(from, to)"),
      expect.stringContaining("do not fit"),
    ]);

    const second = analyst([py("quote['pair'] * quote['rate']"), "Done."], options, { registry, budget: { calls: 9 } });
    expect(await second.team.run({ recoverPath: "run" })).toMatchObject({ output: "Done.", warnings: [] });
    expect([second.ran(), run.mock.calls.length]).toEqual([["'EURUSDEURUSD'\n", expect.stringContaining("quote")], 1]);
  });

  test("after a kill in the middle of a task, resumes with its variables", async () => {
    const replies = [
      JSON.stringify(twoTasks),
      py("x = 20"),
      py("y = 22\nboom"),
      undefined,
      py("print(x + y)"),
      "Done.",
    ];
    const server = await startServer(({ number }) => replies[number - 1] ?? void running.child.kill("SIGKILL"));
    write("config2.yaml", JSON.stringify(server.config()));
    write(
      "run.mjs",
      `import { Team } from "troupe"; import { DataInterpreter } from "troupe/roles";
      console.log((await new Team().hire(new DataInterpreter()).run({ idea: "go", recoverPath: process.argv[2] })).warnings);`,
    );
    const running = node(["run.mjs"]);
    expect((await running).signal).toBe("SIGKILL");
    expect((await node(["run.mjs", "storage/team"])).stdout).toBe("[]\n");
    expect([server.requests.length, server.requests[5].prompt, readdirSync("workspace")]).toEqual([
      6,
      expect.stringContaining("Output:\n42"),
      ["analysis.ipynb"],
    ]);
  });
});

describe.skipIf(!hasSandbox)("ctx.runCell", () => {
  async function cells(...codes) {
    return inAction(async (ctx) => {
      const after = [];
      for (const code of codes)
        after.push(await ctx.runCell(code, { after, timeout: code.includes("while") ? 0.3 : undefined }));
      return after.map(({ output, error = "" }) => output + error);
    });
  }

  test("catches all output, awaits, and is not upset by the workspace's modules, input or exit", async () => {
    write("workspace/json.py", "raise SystemExit(1)");
    const { value } = await cells(
      "import os; os.system('echo 你好 >&2'); None",
      "%matplotlib inline\nimport asyncio\nt = asyncio.create_task(asyncio.sleep(0, 5))\nawait t",
      "input()",
      "exit(0)",
      "print('x' * 10**6)",
      "def f(:",
    );
    expect(value).toEqual([
      "你好\n",
      "5\n",
      expect.stringContaining("EOFError"),
      "",
      expect.stringContaining("characters cut"),
      expect.stringContaining("SyntaxError"),
    ]);
  });

  test("a cell that hangs or kills Python loses only itself", async () => {
    const { value, warnings } = await cells(
      "x = 1",
      "x = 2\nprint(x)\nwhile True: pass",
      "import os; os._exit(9)",
      "x",
    );
    expect([value, warnings]).toEqual([
      ["", expect.stringMatching(/^2\n.*limit on time/), expect.stringContaining("ended the Python process"), "1\n"],
      [],
    ]);
  });

  test("a rebuild leaves the files as they were, and says if a cell came out differently", async () => {
    write("workspace/p.txt", "100");
    const doubles =
      "import os, pathlib; os.mkdir('made'); p = pathlib.Path('p.txt'); v = int(p.read_text()) * 2; p.write_text(str(v)); None";
    const { warnings, value } = await cells(
      doubles,
      "os.remove(p); p.write_text('7'); w = 1; os.rmdir('made'); p.write_text('200')",
      "os._exit(0)",
      "w",
    );
    expect([value[3], readFileSync("workspace/p.txt", "utf8"), warnings]).toEqual(["1\n", "200", []]);
    const again = await cells(doubles, "os._exit(0)", "boom");
    expect([readFileSync("workspace/p.txt", "utf8"), again.value[2]]).toEqual([
      "400",
      expect.stringContaining("restarted"),
    ]);
    expect(again.warnings).toMatchObject([
      { code: "RECOVERY", message: expect.stringContaining("wrote p.txt differently") },
    ]);
  });
});
