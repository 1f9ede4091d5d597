import { z } from "zod";
import { Action, type ActionContext, type Execution, type MessageInput } from "../src/index.js";
import { type Bug, bugData, fixData, type TestRun, type Tests, testRunData, testsData } from "./documents.js";
import { codeOf, jobOf, latestOf, needed, sections, unlessUnusable } from "./job.js";
import { ProjectFolder } from "./project/folder.js";
import { entryOf, excerptOf, fenced, languageOf, languageOfFile } from "./project/source.js";
import { existingTests, provideLoader, runnable, toolchainOf } from "./testing/toolchains.js";
import type { CompanyActionOptions } from "./write-prd.js";

type Verdict = Omit<TestRun, "project">;

const secondsToStart = 3;
const secondsToInstall = 600;
const missingModule = /No module named '?([\w-]+)|Cannot find (?:package|module) '([@\w][^']*)'/;
const missingProgram = /^.*(?:command )?not found$/m;
const crash = /^Traceback |^\s+File ".*", line \d+|^\s+at .*:\d+:\d+/m;
/** What a sound program meets because it has no keyboard, screen or terminal here. */
const noUser =
  /EOFError|ERR_USE_AFTER_CLOSE|display|curses|termios|ioctl|setRawMode|video (device|system)|(document|window) is not defined/i;

/** What a model and a person need of a run's output: its start, where the first failure is, and its end. */
function outputOf({ stdout, stderr, stoppedBy }: Execution): string {
  const lines = `${stdout}\n${stderr}`
    .split("\n")
    .filter(
      (line) =>
        line.trim() !== "" &&
        !/node:internal|node:async_hooks|^\s*(duration_ms|failureType|---|\.\.\.)|^[-=]{20,}$/.test(line),
    );
  const text = lines.join("\n");
  const cut = text.length > 2400 ? `${text.slice(0, 1400)}\n[...]\n${text.slice(-1000)}` : text;
  return sections(cut, stoppedBy && `It was stopped at the limit on ${stoppedBy}.`);
}

/** Runs the new tests and the project's own, and starts a new program. Exit codes decide, and no model is asked. */
export class RunTests extends Action<TestRun> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "RunTests", output: testRunData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const tests = needed(latestOf(ctx, "WriteTests", testsData), this, "WriteTests");
    const verdict = await verify(ctx, tests);
    const content = sections(
      `${verdict.status}${verdict.command && `: ${verdict.command}`}`,
      verdict.status !== "verified" && verdict.output,
    );
    return { content, data: { ...verdict, project: tests.project } };
  }
}

async function verify(
  ctx: ActionContext,
  { project, file, command: named, subjects, problem }: Tests,
): Promise<Verdict> {
  const folder = new ProjectFolder(ctx, project);
  const { sources = [], packages = [] } = codeOf(ctx) ?? {};
  const toolchain = toolchainOf(languageOf(subjects));
  const theirs = await existingTests(folder, await folder.tracked());
  const code = (file && (await folder.read(file))) ?? "";
  // Tests in the style of a runner such as jest can be run only by the project's own command.
  const isForTheirs =
    theirs?.includes("npm test") && languageOfFile(file ?? "") !== "python" && !code.includes("node:test");
  const own = file && !isForTheirs ? (named ?? runnable(toolchain?.test(file, code) ?? "")) : undefined;
  const entry = project.origin ? undefined : entryOf(sources.map((source) => source.file));
  const start =
    entry && languageOfFile(entry) === languageOf(subjects) && toolchain ? runnable(toolchain.start(entry)) : undefined;
  const commands = [own, theirs].filter((each) => each !== undefined);
  if (
    [...commands, start].some((each) => each?.includes("jiti/register")) &&
    !(await folder.files.exists("node_modules/jiti"))
  )
    await ctx.step("loader", () => provideLoader(folder));

  let mayInstall = packages.length > 0 || project.origin !== undefined;
  /** Gives the run, or why the command cannot be run here. */
  async function attempt(command: string, timeout?: number): Promise<Execution | string> {
    const run = await folder.exec(command, { timeout });
    if (run.exitCode === 127 && missingProgram.test(run.stderr))
      return `${missingProgram.exec(run.stderr)?.[0]}. Install it, or list its folder under sandbox.readable in the config.`;
    const [, ofPython, ofNode] = (run.exitCode !== 0 && missingModule.exec(run.stdout + run.stderr)) || [];
    const missing = ofPython ?? ofNode;
    if (missing === "pytest")
      return "The tests need pytest. Install it for the Python that sandbox.python in the config names.";
    const isPackage =
      missing &&
      !(await folder.files.list()).some((path) =>
        path
          .replace(/\.\w+$/, "")
          .split("/")
          .includes(missing),
      );
    const manifest =
      isPackage && mayInstall ? await folder.read(ofPython ? "requirements.txt" : "package.json") : undefined;
    if (
      manifest === undefined ||
      (ofNode && !manifest.includes(`"${ofNode.replace(/^(@[^/]+\/[^/]+|[^/]+).*/, "$1")}"`))
    )
      return run;
    mayInstall = false;
    const install = toolchainOf(ofPython ? "python" : "javascript")?.install as string;
    const installed = await folder
      .exec(install, { network: true, timeout: secondsToInstall })
      .catch((error) => (error?.code === "NO_CONSENT" ? (error as Error) : Promise.reject(error)));
    if (installed instanceof Error) return `The package ${missing} is not installed. ${installed.message}`;
    return installed.exitCode === 0
      ? attempt(command, timeout)
      : `Its packages could not be installed:\n${outputOf(installed)}`;
  }

  const ran: string[] = [];
  let output = "";
  for (const command of [...commands, ...(start ? [start] : [])]) {
    const atStart = command === start;
    const run = await attempt(command, atStart ? secondsToStart : undefined);
    if (typeof run === "string") return { status: "unverified", command, output: run };
    // With no user and no arguments, a sound program may well end with an error, but not with a crash.
    const hasCrashed = run.exitCode !== 0 && !run.stoppedBy && crash.test(run.stderr) && !noUser.test(run.stderr);
    const ranNone = /^Ran 0 tests|^# pass 0$/m.test(run.stdout + run.stderr) && command === own;
    if (atStart ? hasCrashed : run.exitCode !== 0 || ranNone)
      return {
        status: "failing",
        command,
        output: outputOf(run),
        failed: atStart ? "start" : command === own ? "new" : "old",
      };
    if (atStart) break;
    ran.push(command);
    output = outputOf(run);
  }
  // The old tests passing says nothing of new code.
  if (problem && (ran.length === 0 || languageOf(subjects)))
    return { status: "unverified", command: ran.join(" && "), output: problem };
  return { status: "verified", command: ran.join(" && "), output };
}

/** Whether a test file fails by itself: it does not parse, or uses a name that it never defined. */
function isBroken(file: string, output: string): boolean {
  const [before = "", error] = output.split(/^(NameError|SyntaxError|IndentationError)\b/m);
  return error !== undefined && [...before.matchAll(/^ +File "(.*)", line/gm)].at(-1)?.[1]?.endsWith(file) === true;
}

/** Traces a failure to one file: the code's, for the engineer, or the new tests'. */
export class ReportBug extends Action<Bug> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "ReportBug", output: bugData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const { project, output, failed } = needed(latestOf(ctx, "RunTests", testRunData), this, "RunTests");
    const tests = needed(latestOf(ctx, "WriteTests", testsData), this, "WriteTests");
    const folder = new ProjectFolder(ctx, project);
    const sources = [...new Set([...tests.subjects, ...(codeOf(ctx)?.sources.map(({ file }) => file) ?? [])])];
    // The project's own tests are never to blame, or a change could be made to pass by weakening them.
    const mayBeTests = tests.file && (failed === "new" || (failed === "old" && output.includes(tests.file)));
    const all = [...sources, ...(mayBeTests ? [tests.file as string] : [])];
    // Whoever was sent a failure and changed nothing has said that the fault lies elsewhere.
    const cleared = jobOf(ctx).flatMap(({ data }) => fixData.safeParse(data).data?.unchanged ?? []);
    const left = all.filter((path) => !cleared.includes(path));
    const suspects =
      mayBeTests && isBroken(tests.file as string, output) ? [tests.file as string] : left.length > 0 ? left : all;
    const shown: string[] = [];
    for (const path of suspects) shown.push(fenced(path, excerptOf((await folder.read(path)) ?? "", output, 4000)));
    const question =
      "Compare the failure with the request. Does the code give a wrong result, or does a test expect a wrong one?";
    const schema = z.object({
      reason: z.string().describe("what is wrong, in one sentence"),
      file: z.enum(suspects).describe("the file to change"),
    });
    const prompt = sections(`The request:\n${project.request}`, ...shown, `It fails:\n${output}`, question);
    const said = suspects.length > 1 ? await unlessUnusable(ctx.ask(prompt, { schema })) : undefined;
    const { file, reason } = said ?? { file: suspects[0] as string, reason: "" };
    return {
      content: sections(`${file} must be fixed. ${reason}`.trim(), output),
      data: { project, file, reason, output, inTests: file === tests.file },
    };
  }
}
