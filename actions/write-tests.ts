import { posix } from "node:path";
import { z } from "zod";
import { Action, type ActionContext, filePath, type MessageInput, TroupeError } from "../src/index.js";
import { bugData, type Fix, fixData, type Project, projectFile, type Tests, testsData } from "./documents.js";
import { codeOf, fixMessage, knownProject, latestOf, needed, saidBy, settingsOf, unlessUnusable } from "./job.js";
import { ProjectFolder } from "./project/folder.js";
import { projectOf, slugOf } from "./project/open.js";
import { relevantFiles } from "./project/relevant.js";
import { revise } from "./project/revise.js";
import { askForFile, definedIn, excerptOf, fenced, isTest, languageOf, languageOfFile } from "./project/source.js";
import { toolchainOf } from "./testing/toolchains.js";
import { cut, sections } from "./text.js";
import type { CompanyActionOptions } from "./write-prd.js";

const task =
  "Test what the request asks for and nothing else, with three to five tests of one assertion each. Begin with its own examples, and take every expected value from its rules. No test may wait for input or use the network.";

/** The files to test: those that were written, or for a role that works alone, those that the request is about. */
async function subjectsOf(ctx: ActionContext, folder: ProjectFolder, { request, origin }: Project): Promise<string[]> {
  const asked = filePath.safeParse(settingsOf(ctx).reqaFile).data;
  const written =
    codeOf(ctx)?.sources.map(({ file }) => file) ??
    (asked ? [] : [...(await relevantFiles(ctx, folder, request)).texts.keys()]);
  return [...new Set([...(asked ? [asked] : []), ...written])].filter((path) => !origin || !isTest(path));
}

/** A test file that is not there yet: beside the project's own tests, or else in tests/. */
function freeName(
  name: (subject: string) => string,
  subject: string,
  beside: string | undefined,
  taken: readonly string[],
): string {
  for (let number = 1; ; number++) {
    const path = posix.join(
      beside ? posix.dirname(beside) : "tests",
      name(number === 1 ? subject : `${subject}_${number}`),
    );
    if (!taken.some((other) => other.toLowerCase() === path.toLowerCase())) return path;
  }
}

/** Throws over tests that would pass whatever the code does. */
function checkTests(
  file: string,
  subjects: readonly string[],
  shown: readonly string[],
  isNew: boolean,
): (code: string) => void {
  const language = languageOfFile(file);
  const names = subjects.map((path) =>
    posix.parse(path).name.replace(/^(__init__|index)$/, posix.basename(posix.dirname(path))),
  );
  return (code) => {
    const flaw = toolchainOf(language)?.flawIn(code);
    if (flaw) throw new Error(flaw);
    const copied = definedIn(code).find((name) => name !== "main" && definedIn(shown.join("\n")).includes(name));
    if (copied) throw new Error(`It defines ${copied} itself, so it does not test the project's. Import it`);
    if (isNew && language === "python" && !code.includes("TestCase"))
      throw new Error("It has no class that extends unittest.TestCase");
    const imports = code
      .split("\n")
      .filter((line) => /\b(import|from|require|subprocess|spawn\w*|exec\w*|run)\b|\.(py|m?[jt]s)["']/.test(line));
    if (isNew && toolchainOf(language) && !imports.some((line) => names.some((name) => line.includes(name))))
      throw new Error(`It does not import ${subjects.join(" or ")}, so it tests nothing of the project`);
  };
}

/** Writes one new file of tests for what was asked. It never changes the tests that a project has. */
export class WriteTests extends Action<Tests> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "WriteTests", output: testsData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    if (!knownProject(ctx) && !settingsOf(ctx).projectPath)
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "There is no code to test. Give this role a projectPath, or hire it with an Engineer.",
      );
    if (saidBy(ctx, "WriteCode") !== undefined && !codeOf(ctx))
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "The message of WriteCode does not say what was written. Give it data of the type Code, which troupe/actions exports.",
      );
    const project = await projectOf(ctx);
    const folder = new ProjectFolder(ctx, project);
    const all = await subjectsOf(ctx, folder, project);
    const language = languageOf(all);
    const subjects = all.filter((path) => languageOfFile(path) === language);
    const without = (problem: string): MessageInput => ({
      content: problem,
      data: { project, subjects, written: [], problem },
    });
    if (subjects.length === 0 || (project.origin && !language))
      return without("No tests were written, since no file in a programming language was changed.");

    const tracked = await folder.tracked();
    const shown = await folder.interfacesOf(subjects);
    const example = tracked.find(
      (path) =>
        isTest(path) &&
        languageOfFile(path) === language &&
        /test|spec/i.test(posix.basename(path)) &&
        !path.endsWith("conftest.py"),
    );
    const brief = sections(`The request:\n${project.request}`, ...shown);

    const toolchain = toolchainOf(language);
    const taken = [...tracked, ...all];
    const subject = slugOf(
      posix.parse(subjects.find((path) => project.request.includes(path)) ?? (subjects[0] as string)).name,
      "_",
    );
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
    // Like the project's own tests, so that its runner finds the new ones.
    const suffix = example && language !== "python" && /[._](test|spec)\.\w+$/.exec(example)?.[0];
    const plan = toolchain
      ? {
          file: freeName(suffix ? (name) => name + suffix : toolchain.testFile, subject, example, taken),
          command: undefined,
          start: undefined,
        }
      : await unlessUnusable(
          ctx.ask(sections(brief, "How is this to be tested, with the language's own tools?"), { schema }),
        );
    if (!plan) return without("No tests were written, since no usable answer came.");

    const { file, command, start } = plan;
    const rules = example
      ? `Write it in the same way as ${fenced(example, cut((await folder.read(example)) ?? "", 0, 1200))}`
      : (toolchain?.testRules(file, subjects) ??
        `It is run by: ${command}\nThat must exit with a code other than 0 if a test fails.`);
    const code = await unlessUnusable(
      askForFile(
        ctx,
        file,
        sections(brief, `Write ${file}. ${task}`, rules),
        checkTests(file, subjects, shown, !example),
      ),
    );
    if (code === undefined) return without("No tests were written, since no usable ones came in three tries.");
    await folder.files.write(file, code);
    return {
      content: `Wrote ${file}.`,
      data: { project, subjects, file, command, start, rules, isOwnStyle: !example, written: [file] },
    };
  }
}

/** Corrects the new tests, when a failure was traced to them. */
export class FixTests extends Action<Fix> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "FixTests", output: fixData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const { project, file, reason, output } = needed(latestOf(ctx, "ReportBug", bugData), this, "ReportBug");
    const { subjects, rules, isOwnStyle = false } = needed(latestOf(ctx, "WriteTests", testsData), this, "WriteTests");
    const folder = new ProjectFolder(ctx, project);
    const shown = await folder.interfacesOf(subjects);
    const before = (await folder.read(file)) ?? "";
    const tests = fenced(file, excerptOf(before, output));
    const prompt = sections(
      `The request:\n${project.request}`,
      ...shown,
      `This is ${tests}`,
      `It fails:\n${output}`,
      reason,
      `Correct the tests that are wrong, and keep the others. ${task}`,
      rules,
    );
    const checks = checkTests(file, subjects, shown, isOwnStyle);
    const why = sections(`It fails:\n${output}`, reason, "Correct the tests that are wrong, and keep the others.");
    const code = await unlessUnusable(
      revise(ctx, { path: file, before, request: project.request, task: why, isUsers: false }, (check, objection) =>
        askForFile(ctx, file, sections(prompt, objection), (text) => {
          checks(text);
          check(text);
        }),
      ),
    );
    if (code !== undefined) await folder.files.write(file, code);
    return fixMessage(project, file, before, code);
  }
}
