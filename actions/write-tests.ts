import { Action, type ActionContext, filePath, type MessageInput, TroupeError } from "../src/index.js";
import { testFileOf } from "./checks/examples/index.js";
import { findToolchain } from "./checks/toolchains.js";
import { bugData, type Fix, fixData, type Project, type Tests, testsData } from "./documents.js";
import {
  acceptedTests,
  knownProject,
  latestCode,
  latestData,
  readSettings,
  requireResult,
  saidBy,
  unlessUnusable,
} from "./job.js";
import { modelCapability } from "./model.js";
import { installPackages } from "./packages/install.js";
import { ProjectFolder } from "./project/folder.js";
import { ensureProject } from "./project/open.js";
import { relevantFiles } from "./project/relevant.js";
import { askForFile, fenced, fileLanguage, isTest, mainLanguage } from "./project/source.js";
import { acceptedAsserts, type Subject } from "./qa/asserts.js";
import { planChecks } from "./qa/plan.js";
import {
  briefForQa,
  checkKept,
  checkTests,
  findSampleTest,
  freeTestFile,
  testTask,
  writeTestFile,
} from "./qa/test-file.js";
import { sections } from "./text.js";
import type { CompanyActionOptions } from "./write-prd.js";

/** The files to test: those that were written, or for a role that works alone, those that the request is about. */
async function findFilesToTest(ctx: ActionContext, folder: ProjectFolder, { request }: Project): Promise<string[]> {
  const asked = filePath.safeParse(readSettings(ctx).reqaFile).data;
  const written =
    latestCode(ctx)?.sources.map(({ file }) => file) ??
    (asked ? [] : [...(await relevantFiles(ctx, folder, request)).texts.keys()]);
  const all = [...new Set([...(asked ? [asked] : []), ...written])];
  return all.every(isTest) ? all : all.filter((path) => !isTest(path));
}

/** Writes one new file of tests from the request, and plans how the result is run. It changes no test that is there. */
export class WriteTests extends Action<Tests> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "WriteTests", output: testsData });
  }

  /** Writes the tests, and returns a `Tests` message. */
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const code = latestCode(ctx);
    if (!knownProject(ctx) && !readSettings(ctx).projectPath)
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "There is no code to test. Give this role a projectPath, or hire it with an Engineer.",
      );
    if (saidBy(ctx, "WriteCode") !== undefined && !code)
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "The message of WriteCode does not say what was written. Give it data of the type Code, which troupe/actions exports.",
      );
    const project = await ensureProject(ctx);

    const folder = new ProjectFolder(ctx, project);
    const all = await findFilesToTest(ctx, folder, project);
    const language = mainLanguage(all);
    const subjects = all.filter((path) => fileLanguage(path) === language);
    const { examples, trial } = await planChecks(ctx, project, subjects);
    const { isSmall, room } = await modelCapability(ctx);
    const installed = await installPackages(folder);

    const subject = { project, language: language ?? "", subjects, examples, room };
    const tests: Partial<Tests> =
      subjects.length === 0 || (project.origin && !language)
        ? { problem: "No tests were written, since no file in a programming language was changed." }
        : await (isSmall && findToolchain(language) ? writeAsserts : writeTestFile)(ctx, folder, subject);
    const written = [...installed.written, ...(tests.file ? [tests.file] : [])];
    return {
      content: sections(tests.file && `Wrote ${tests.file}.`, tests.problem) || "Wrote no tests.",
      data: { ...tests, project, subjects, examples, trial, written },
    };
  }
}

async function writeAsserts(ctx: ActionContext, folder: ProjectFolder, subject: Subject): Promise<Partial<Tests>> {
  const repair = latestCode(ctx)?.repair;
  // The search has already tried its fix on more inputs than a small model would, and that model only guesses results.
  const accepted = repair ? { asserts: [], problem: repair.doubt } : await acceptedAsserts(ctx, subject);
  const all = [...subject.examples, ...accepted.asserts];
  const file = freeTestFile(subject, await folder.paths(), findSampleTest(await folder.tracked(), subject));
  if (all.length === 0 || file === undefined) return { problem: "No usable tests came.", ...accepted };
  await folder.files.write(file, await testFileOf(folder, file, all, subject.subjects));
  return { ...accepted, file };
}

/** Corrects new tests that were found to be wrong. Those that are accepted stay as they are. */
export class FixTests extends Action<Fix> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "FixTests", output: fixData });
  }

  /** Corrects the tests, and returns a `Fix` message. */
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const { project, file, reason, output } = requireResult(latestData(ctx, "ReportBug", bugData), this, "ReportBug");
    const {
      subjects,
      rules,
      isOwnStyle = false,
    } = requireResult(latestData(ctx, "WriteTests", testsData), this, "WriteTests");
    const folder = new ProjectFolder(ctx, project);
    const brief = await briefForQa(ctx, folder, { project, subjects, room: (await modelCapability(ctx)).room });
    const before = (await folder.read(file)) ?? "";
    const prompt = sections(
      brief,
      `This is ${fenced(file, before)}`,
      `It fails:\n${output}`,
      reason,
      `Correct the tests that are wrong, and keep the others as they are. ${testTask}`,
      rules,
    );
    const code = await unlessUnusable(
      askForFile(ctx, file, prompt, (text) => {
        checkTests(file, subjects, brief, isOwnStyle)(text);
        checkKept(before, text, acceptedTests(ctx));
      }),
    );
    if (code !== undefined) await folder.files.write(file, code);
    return {
      content: `${code === undefined ? "No usable correction came for" : "Changed"} ${file}.`,
      data: { project, written: [file] },
    };
  }
}
