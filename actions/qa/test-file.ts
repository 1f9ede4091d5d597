import { posix } from "node:path";
import { z } from "zod";
import type { ActionContext } from "../../src/index.js";
import { failsBeforeChange, runNewTests, type TestFile } from "../checks/new-tests.js";
import { findToolchain } from "../checks/toolchains.js";
import { projectFile, type Tests } from "../documents.js";
import { buildBrief } from "../engineer/work.js";
import { isChange, saidBy, unlessUnusable } from "../job.js";
import { isBrief, isFeature } from "../planning.js";
import { endOfBlock, splitLines } from "../project/definitions.js";
import type { ProjectFolder } from "../project/folder.js";
import { slugify } from "../project/open.js";
import { askForFile, definedIn, fenced, fileLanguage, isTest } from "../project/source.js";
import { cut, sections } from "../text.js";
import type { Subject } from "./asserts.js";
import { readOutlines } from "./outline.js";

export const testTask =
  "Test all that the request asks for and nothing else, through what a user of the code would call. A page is tried apart, in a browser. Begin with its own examples, if it has any, and take every expected value from its rules. No test may be skipped, wait for input or use the internet.";
const maxTries = 2;

/** The name that a file is imported by. */
function moduleName(path: string): string {
  const { dir, name } = posix.parse(path);
  return /^(__init__|index)$/.test(name) && dir !== "" ? posix.basename(dir) : name;
}

/** One of the project's test files to use as a style sample. Prefers the test file of a subject. */
export function findSampleTest(tracked: readonly string[], { subjects, language }: Subject): string | undefined {
  const tests = tracked.filter(
    (path) =>
      isTest(path) && fileLanguage(path) === language && /^(?!conftest).*(test|spec)/i.test(posix.basename(path)),
  );
  return (
    tests.find((path) => subjects.some((subject) => posix.basename(path).includes(moduleName(subject)))) ?? tests[0]
  );
}

/** A test file that is not there yet: beside the project's own tests and named like them, or else in tests/. */
export function freeTestFile(subject: Subject, taken: readonly string[], like?: string): string | undefined {
  const { project, subjects, language } = subject;
  const toolchain = findToolchain(language);
  if (!toolchain) return undefined;
  const stem = slugify(moduleName(subjects.find((path) => project.request.includes(path)) ?? subjects[0] ?? ""), "_");
  const suffix = like && language !== "python" && /[._](test|spec)\.\w+$/.exec(like)?.[0];
  for (let number = 1; ; number++) {
    const name = number === 1 ? stem : `${stem}_${number}`;
    const path = posix.join(like ? posix.dirname(like) : "tests", suffix ? name + suffix : toolchain.testFile(name));
    if (!taken.some((other) => other.toLowerCase() === path.toLowerCase())) return path;
  }
}

/** What QA is told of a job. It never sees the bodies of the engineer's functions. */
export async function briefForQa(
  ctx: ActionContext,
  folder: ProjectFolder,
  subject: Pick<Subject, "project" | "subjects" | "room">,
): Promise<string> {
  const { project, subjects, room } = subject;
  const design = !isBrief(ctx) && saidBy(ctx, "WriteDesign");
  const manifest = await folder.read("package.json");
  return sections(
    buildBrief({ ctx, project }),
    design && `The design:\n${design}`,
    "The code, without the bodies of its functions:",
    ...(await readOutlines(folder, subjects, room / 2, project.request)),
    manifest && fenced("package.json", cut(manifest, 0, 1500)),
  );
}

/** Throws if the tests would pass whatever the code does. */
export function checkTests(
  file: string,
  subjects: readonly string[],
  brief: string,
  isOwnStyle: boolean,
): (code: string) => void {
  const language = fileLanguage(file);
  const names = subjects.map(moduleName);
  return (code) => {
    const flaw = findToolchain(language)?.flawIn(code);
    if (flaw) throw new Error(flaw);
    const copied = definedIn(code).find((name) => name !== "main" && definedIn(brief).includes(name));
    if (copied)
      throw new Error(
        `It defines ${copied} itself, so it does not test the project's. Import it, or name yours differently`,
      );
    if (isOwnStyle && language === "python" && !code.includes("TestCase"))
      throw new Error("It has no class that extends unittest.TestCase");
    const imports = code
      .split("\n")
      .filter((line) => /\b(import|from|require|subprocess|spawn\w*|exec\w*|run)\b|\.(py|m?[jt]s)["']/.test(line));
    if (isOwnStyle && findToolchain(language) && !imports.some((line) => names.some((name) => line.includes(name))))
      throw new Error(`It does not import ${subjects.join(" or ")}, so it tests nothing of the project`);
  };
}

/** Throws if a new version of a test file has changed a test that is accepted. */
export function checkKept(before: string, after: string, accepted: Iterable<string>): void {
  const lines = splitLines(before);
  const squeezed = (text: string): string => text.replace(/\s+/g, "");
  for (const name of accepted) {
    const title = name.split(/::| > /).at(-1) ?? name;
    const method = /(\w+)(\[.*\])?$/.exec(title)?.[1];
    const start = lines.findIndex(
      (line) => line.includes(`def ${method}(`) || (/\b(test|it)\(/.test(line) && line.includes(title)),
    );
    if (start >= 0 && !squeezed(after).includes(squeezed(lines.slice(start, endOfBlock(lines, start)).join(""))))
      throw new Error(`It changes or leaves out ${title}, which is right. Keep that test as it is`);
  }
}

/** Has the model write a test file. For a change, at least one test must fail without that change. */
export async function writeTestFile(
  ctx: ActionContext,
  folder: ProjectFolder,
  subject: Subject,
): Promise<Pick<Tests, "file" | "command" | "start" | "rules" | "isOwnStyle" | "problem">> {
  const { project, subjects, language, room } = subject;
  const [tracked, taken] = [await folder.tracked(), await folder.paths()];
  const like = findSampleTest(tracked, subject);
  const brief = await briefForQa(ctx, folder, subject);
  const free = freeTestFile(subject, taken, like);
  const plan: (TestFile & Pick<Tests, "start">) | undefined = free
    ? { file: free }
    : await askForPlan(ctx, brief, taken);
  if (!plan) return { problem: "No tests were written, since no usable answer came." };

  const { file, command } = plan;
  const rules = like
    ? `Write it in the same way as ${fenced(like, cut((await folder.readBase(like)) ?? "", 0, Math.min(room / 6, 2500)))}`
    : (findToolchain(language)?.testRules(file, subjects) ??
      `It is run by: ${command}\nThat must exit with a code other than 0 if a test fails.`);
  const mustFailBefore = isChange(ctx, project);
  const task = `Write ${file}. ${testTask}${mustFailBefore ? " Some must fail on the project as it was before the request." : ""}`;
  let code: string | undefined;
  let flaw = "";
  for (let tries = 0; tries < maxTries; tries++) {
    const objection = code && `Without the change, these ${flaw}, so they do not show it. ${fenced(file, code)}`;
    const next = await unlessUnusable(
      askForFile(
        ctx,
        file,
        sections(brief, objection, task, rules),
        checkTests(file, subjects, brief, !like && !project.origin),
      ),
    );
    if (next === undefined) break;
    code = next;
    await folder.files.write(file, code);
    const before = mustFailBefore && (await runNewTests(folder, plan, []));
    if (!before || before.lacks || failsBeforeChange(before, file, isFeature(ctx, project.request))) break;
    flaw = before.broken ? "do not even load, as when they import what the change adds" : "all pass";
  }
  if (code === undefined) return { problem: "No tests were written, since no usable ones came in three tries." };
  return { ...plan, rules, isOwnStyle: !like && !project.origin };
}

/** For a language with no known toolchain. */
function askForPlan(ctx: ActionContext, brief: string, taken: readonly string[]) {
  const schema = z.object({
    file: projectFile
      .refine((path) => !taken.includes(path), "that file is there already; name a new one")
      .describe("a new file for the tests"),
    command: z
      .string()
      .min(1)
      .refine((line) => !/;|\|\||\n/.test(line), "join its parts with && alone, so that no failure is lost")
      .describe("the shell command that builds and runs them, with no network"),
    start: z.string().describe("the shell command that starts the program"),
  });
  return unlessUnusable(
    ctx.ask(sections(brief, "How is this to be tested, with the language's own tools?"), { schema }),
  );
}
