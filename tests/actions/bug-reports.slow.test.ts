import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { build, repository, small, unittest } from "../support/company.js";
import { hasSandbox } from "../support/sandbox.js";

describe.runIf(hasSandbox)("the company, on a small model", () => {
  const code = (sign) => `def adult(n):\n    return n ${sign} 18\n`;
  const main =
    'import sys\nfrom age import adult\nprint("Adults:", sum(map(adult, map(int, open(sys.argv[1])))), "today")\n';
  async function fix(report, answers = {}) {
    const files = { "age.py": code(">"), "count.py": main, "test_age.py": unittest("age", "adult(3), False") };
    return build(answers, { llm: small, projectPath: repository("theirs", files) }, report);
  }

  test("fixes a command whose output has one wrong value, with no call", async () => {
    const { report, actions } = await fix(
      "My ages are\n\n    18\n    17\n    40\n\nand `python3 count.py ages.txt` shows 1 adult. That should be 2.",
    );
    expect([report.status, actions, readFileSync("theirs/age.py", "utf8")]).toEqual(["verified", "", code(">=")]);
  });

  test("does not take a transcript of the wrong result for an example", async () => {
    const { report } = await fix(
      ">>> from age import adult\n>>> [adult(n) for n in (17, 18)]\n[False, False]\n\nThat should be [False, True].",
    );
    expect([report.status, readFileSync("theirs/age.py", "utf8")]).toEqual([
      expect.stringContaining("verified"),
      code(">="),
    ]);
  });

  test("does not call it verified to loosen a check", async () => {
    const check = "def half(n):\n    if n <= 2:\n        raise ValueError(n)\n    return n / 2\n";
    const files = { "half.py": check, "test_half.py": unittest("half", "half(8), 4") };
    const { report } = await build(
      () => "",
      { llm: small, projectPath: repository("theirs", files) },
      "It is wrong: `half(2)` should return 1.",
    );
    expect([report.status, readFileSync("theirs/half.py", "utf8") === check]).toEqual(["unverified", false]);
    expect(JSON.stringify(report.evidence)).toMatch(/a check that raises an error|Another change passes/);
  });

  test("asks a bounded number of short questions if no change fits, and hides the line that it asks for", async () => {
    const files = { "name.py": 'def name():\n    return str("ann")\n' };
    const options = { llm: small, projectPath: repository("theirs", files), maxFixes: 1 };
    const WriteCode = `def name():\n    return "${"x".repeat(450)}"`;
    const { report, calls } = await build({ WriteCode }, options, 'name() gives "ann", and should give "Zoe Li".');
    expect([report.status, calls.length]).toEqual(["failing", 3]);
    expect(calls.map(({ prompt }) => prompt.includes('str("ann")'))).toEqual([false, false, true]);
  });

  test("with no tests, a line that fits a boolean example by chance confirms nothing", async () => {
    const options = { llm: small, projectPath: repository("theirs", { "age.py": code(">") }), maxFixes: 1 };
    const { report } = await build({ WriteCode: "return n >= 18" }, options, "adult(18) is False, but should be True");
    expect([report.status, readFileSync("theirs/age.py", "utf8")]).toEqual(["unverified", code(">=")]);
  });

  test("changes nothing if it cannot reproduce the bug, and says so", async () => {
    const { report, actions } = await fix("The count of adults is sometimes wrong.");
    expect([report.status, report.files, actions]).toEqual(["unverified", [], ""]);
    expect(report.notes.join()).toContain("could not be reproduced");
  });
});
