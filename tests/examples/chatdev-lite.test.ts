import { readdirSync, readFileSync } from "node:fs";
import { ChatDevLite } from "troupe/roles";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { runGraph } from "../support/graphs.js";
import { hasSandbox } from "../support/sandbox.js";
import { write } from "../support/teams.js";

const code = (source, filename = "main.py") => `**${filename}**\n\`\`\`\n${source}\n\`\`\`\n`;
const agree = { agreed: true, feedback: "" };
const opening = (language = "python") => ["A terminal tool", agree, { language }, agree];
const speakers = (calls) => calls.map(({ role }) => role.replace(/_(.).*/, " $1"));
const read = (path) => readFileSync(`workspace/${path}`, "utf8");

describe.skipIf(!hasSandbox)("ChatDev Lite", () => {
  test("discusses, codes, completes, runs, fixes the error and writes the manual", async () => {
    write("workspace/project/mine.txt", "mine");
    const main = "from lib import f\n\npassword = input()\nprint(f(password))";
    const first = `${code(main)}${code("def f(x):\n    pass", "lib.py")}Run main.py:\n\`\`\`sh\npython main.py\n\`\`\`\n\`\`\`input\n21\n\`\`\``;
    const model = scriptedModel([
      ...[
        "A website",
        { agreed: false, feedback: "It must run in a terminal." },
        ...opening().slice(0, 1),
        ...opening().slice(2),
      ],
      ...[code("x", "../evil.py"), first, code("def f(x):\n    return x / 2", "LIB.py")],
      ...["It divides text.", "Fixed:\n```python\ndef f(x):\n    return int(x) * 2\n```", "# Manual"],
    ]);
    const { output, calls } = await runGraph(new ChatDevLite(), "Double a number", model);
    expect(speakers(calls).join()).toBe(
      "DemandAnalysis a,DemandAnalysis i,DemandAnalysis a,LanguageChoose a,LanguageChoose i,Coding a,Coding a,CodeComplete a,TestErrorSummary a,TestModification a,Manual a",
    );
    expect([2, 5, 7, 8].map((n) => calls[n].prompt)).toEqual(
      [/must run in a terminal/, /A terminal tool/, /Parts of lib.py/, /TypeError/].map((pattern) =>
        expect.stringMatching(pattern),
      ),
    );
    expect(output).toEqual({
      directory: "project-2",
      files: ["main.py", "lib.py", "manual.md"],
      command: "python3 main.py",
      status: "runs",
      report: "It ran to its end.\n42",
    });
    expect([read("project-2/main.py"), read("project-2/manual.md"), readdirSync("workspace/project")]).toEqual([
      `${main}\n`,
      "# Manual\n",
      ["mine.txt"],
    ]);
  });

  test("says so if the last version still fails", async () => {
    const tries = [1, 2, 3].flatMap((n) => ["Broken.", code(`throw new Error("version ${n}")`, "main.js")]);
    const { output } = await runGraph(
      new ChatDevLite(),
      "x",
      scriptedModel([...opening("javascript"), code("nothing()", "main.js"), ...tries, "Manual"]),
    );
    expect(output).toMatchObject({
      status: "fails",
      command: "node main.js",
      report: expect.stringContaining("version 3"),
    });
  });

  test("runs no library in place of the program, and a cycle goes past a phase that is not needed", async () => {
    const Composition = [{ phase: "CodeComplete" }, { phase: "TestModification" }];
    writeFolder({
      chain: { chain: [{ phase: "Naming" }, { phase: "Coding" }, { phase: "Fix", cycleNum: 3, Composition }] },
    });
    const model = scriptedModel([
      "Todo",
      code("# todo app\nx = 1", "utils.py") + code("boom", "app.py"),
      code("print(3)", "src/main.py"),
    ]);
    const { output, calls } = await runGraph(new ChatDevLite({ folder: "company" }), "x", model);
    expect([calls[2].prompt, output]).toMatchObject([
      expect.stringContaining("There is no main.py"),
      { command: "python3 src/main.py", status: "runs" },
    ]);
  });

  test("takes its roles and phases from a folder, as people save them", async () => {
    writeFolder();
    const model = scriptedModel([
      "Calc",
      code("print(1)"),
      { review_comments: "Print 2.", review_passed: false },
      code("print(2)"),
      { review_comments: "Fine.", review_passed: true },
    ]);
    const { output, calls } = await runGraph(new ChatDevLite({ folder: "company", project: "calc" }), "Count", model);
    expect([calls[0].messages[0].content, calls[1].prompt, calls[3].prompt]).toEqual([
      "We are small.\nYou are Dev.",
      expect.stringContaining("Write Calc"),
      expect.stringContaining("Print 2."),
    ]);
    expect([output.report, calls.length]).toEqual(["It ran to its end.\n2", 5]);
  });
});

function writeFolder({ chain = {}, phase = {} } = {}) {
  const save = (name, json) =>
    write(`company/${name}Config.json`, `\ufeff${JSON.stringify(json, null, 2).replaceAll("\n", "\r\n")}`);
  const of = (phase_prompt) => ({ user_role_name: "Boss", assistant_role_name: "Dev", phase_prompt, ...phase });
  save("Role", { Boss: "You lead.", Dev: ["{chatdev_prompt}", "You are {role_name}."] });
  save("Phase", {
    Naming: of("Name {task}"),
    Coding: of(["Write {Naming}"]),
    CodeComplete: of("{codes}"),
    TestModification: of("{test_reports}"),
    CodeReviewComment: of("{codes}"),
    CodeReviewModification: of("{review_comments}"),
  });
  const review = {
    phase: "Review",
    cycleNum: "3",
    Composition: [{ phase: "CodeReviewComment" }, { phase: "CodeReviewModification" }],
  };
  save("ChatChain", {
    chain: [{ phase: "Naming", max_turn_step: "1" }, { phase: "Coding" }, review],
    background_prompt: "We are small.",
    git_management: "False",
    ...chain,
  });
}

test.each([
  [{ chain: { git_management: "True" } }, /ChatChainConfig.json: git_management: .*"False"/],
  [{ chain: { chain: [{ phase: "Codding" }] } }, /no phase "Codding"/],
  [{ phase: { user_role_name: "Bos" } }, /PhaseConfig.json: Naming names the role "Bos"/],
  [{ phase: { phase_prompt: "{nothing}" } }, /uses \{nothing\}/],
])("a folder with %j is refused before any call", async (change, message) => {
  writeFolder(change);
  await expect(async () =>
    new ChatDevLite({ folder: "company" }).run("x", { config: scriptedModel([]).config }),
  ).rejects.toThrow(message);
});
