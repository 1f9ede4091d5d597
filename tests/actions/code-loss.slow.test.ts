import { chmodSync, readFileSync, statSync } from "node:fs";
import { ChatDevLite, softwareCompany } from "troupe/roles";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { answering, fence, file, git, repository, small } from "../support/company.js";
import { runGraph } from "../support/graphs.js";
import { hasSandbox } from "../support/sandbox.js";
import { write } from "../support/teams.js";

const total = "def total(values):\n    return sum(values)\n";
const half = "def half(n):\n    return n / 2\n";
const third = "def third(n):\n    return n / 3\n";
const read = (path) => readFileSync(path, "utf8");

/** The company changes a repository. `replies` answer its requests for `path`. */
async function change(
  idea,
  replies,
  { files = { "sums.py": total + half }, path = "sums.py", packages = [], verdict = "keep" } = {},
) {
  repository("theirs", files);
  const model = scriptedModel(
    answering({
      "WriteCode approach": { approach: "", files: [file(path)], packages },
      "WriteCode reason": [verdict].flat().map((each) => ({ reason: "", verdict: each })),
      WriteCode: replies,
    }),
    small,
  );
  const options = { config: model.config, storage: false, projectPath: "theirs", runTests: false, codeReview: false };
  const error = await softwareCompany(options)
    .run({ idea })
    .then(
      () => undefined,
      (error) => error,
    );
  return { error, calls: model.calls, asked: model.calls.slice(1) };
}

describe("the company", () => {
  test("asks again for a file that lacks code, and keeps its line breaks, byte-order mark and mode", async () => {
    const windows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
    chmodSync(write("theirs/sums.py", windows(total + half)), 0o755);
    const replies = [`# 前面的代码不变\n${third}`, total + third, total + half + third];
    const { asked } = await change("Add a function that replaces a number by its third", replies, { files: {} });
    expect(asked[1].prompt).toContain("It leaves out of sums.py: total, half.");
    expect([read("theirs/sums.py"), statSync("theirs/sums.py").mode & 0o100]).toEqual([
      windows(total + half + third),
      0o100,
    ]);
  });

  test.each([
    ["Add third", third, "keep"],
    ["Remove half", "x = 1", "keep"],
    ["Add a function that is like total", half + third, "keep"],
    ["Rewrite it all", `# ... as before ...\n${third}`, "remove"],
  ])("commits nothing for %j if every reply is %j", async (idea, reply, verdict) => {
    const { error } = await change(idea, reply, { verdict });
    expect(error).toMatchObject({ code: "INVALID_ANSWER", message: expect.stringContaining("sums.py: total") });
    expect([read("theirs/sums.py"), git("theirs", "rev-list", "--all", "--count")]).toEqual([total + half, "1"]);
  });

  test.each([
    ["Entferne half", total, "remove", 3],
    ["Rename half to third", total + half.replace("half", "third"), "remove", 3],
    ["Take out whatever divides", total, "remove", 3],
  ])("removes code for %j", async (idea, reply, verdict, calls) => {
    const { asked } = await change(idea, reply, { verdict });
    expect([read("theirs/sums.py"), asked.length]).toEqual([reply, calls]);
  });

  test.each([
    ["remove", total, undefined],
    ["keep", total + half, "INVALID_ANSWER"],
  ])("has a smaller loss judged again, and follows the verdict %j", async (verdict, text, code) => {
    const { error } = await change("Remove half", ["x = 1", "x = 1", total], { verdict: ["keep", verdict] });
    expect([read("theirs/sums.py"), error?.code]).toEqual([text, code]);
  });

  test("checks the edits of a long file too", async () => {
    const padding = Array.from({ length: 200 }, (_, at) => `LIMIT_${at} = ${at}\n`).join("");
    const edits = [third, half + third].map((new_text) => ({ edits: [{ old_text: half, new_text }] }));
    await change("Add third", edits, { files: { "sums.py": padding + half } });
    expect(read("theirs/sums.py")).toBe(padding + half + third);
  });

  test("does not empty a package's __init__.py", async () => {
    await change("Add third", ["", half + third], { files: { "a/__init__.py": half }, path: "a/__init__.py" });
    expect(read("theirs/a/__init__.py")).toBe(half + third);
  });

  test("refuses by name to replace a requirements.txt in UTF-16", async () => {
    const listed = Buffer.from("\ufeffnumpy\r\n", "utf16le");
    const files = { "sums.py": half, "requirements.txt": listed };
    const { error } = await change("Add third", half + third, { files, packages: ["scipy"] });
    expect(error.message).toMatch(/requirements.txt.* is not UTF-8/);
    expect(readFileSync("theirs/requirements.txt")).toEqual(listed);
  });

  test("refuses a request about a file that is not UTF-8 before any call", async () => {
    const files = { "sums.py": half, "old.py": Buffer.from("# é", "latin1") };
    const { error, calls } = await change("Fix old.py.", half, { files });
    expect([error.message, calls]).toEqual([expect.stringMatching(/old.py.* is not UTF-8/), []]);
  });

  test("cuts no emoji in two", async () => {
    const files = { "sums.py": half, "README.md": `a${"🎉".repeat(900)}`, "long.py": `#${"🎉".repeat(9000)}` };
    const { calls } = await change(`a${"🎉".repeat(50)}`, half + third, { files });
    expect(calls.filter(({ prompt }) => !prompt.isWellFormed())).toEqual([]);
    expect(git("theirs", "log", "-1", "--format=%s")).toBe(`a${"🎉".repeat(34)}…`);
  });
});

describe.runIf(hasSandbox)("ChatDev Lite", () => {
  const agree = { agreed: true, feedback: "" };
  const broken = `${total}${half}print(half(total(3)))\n`;
  const fixWith = (...replies) => {
    const script = ["A tool", agree, { language: "python" }, agree, `main.py\n${fence(broken)}`, ...replies, "Manual"];
    return runGraph(new ChatDevLite(), "Halve a sum", scriptedModel(script));
  };

  test("asks again for a fix that is only a part of the file", async () => {
    const whole = broken.replace("(3)", "([3])");
    const { output } = await fixWith(
      "No list.",
      fence("# le reste ne change pas\nprint(half(total([3])))"),
      fence(whole),
    );
    expect([read("workspace/project/main.py"), output.status]).toEqual([whole, "runs"]);
  });

  test("leaves the file as it was if no whole one comes, and says so", async () => {
    const round = ["No list.", ...Array(4).fill(fence("# ...\nprint(1.5)"))];
    const { output, failure } = await fixWith(...round, ...round, ...round);
    expect([read("workspace/project/main.py"), failure]).toEqual([broken, "The program does not run."]);
    expect(output.report).toContain("The last change to main.py was not made");
  });
});
