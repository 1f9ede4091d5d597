import type { ActionContext, Execution } from "../../src/index.js";
import type { TestRun, Tests } from "../documents.js";
import { codeOf } from "../job.js";
import { ProjectFolder } from "../project/folder.js";
import { entryOf, languageOfFile } from "../project/source.js";
import { cut, sections } from "../text.js";
import { existingTests, provideLoader, runnerOf } from "./existing.js";
import { Needs } from "./needs.js";
import { quoted, toolchainOf, withPackages } from "./toolchains.js";

export type Verdict = Pick<TestRun, "status" | "command" | "output" | "failed">;

/** One command that must go well. */
interface Check {
  readonly kind: NonNullable<TestRun["failed"]>;
  readonly command: string;
  readonly timeout?: number;
  /** What is wrong with a run, if anything is. It may have nothing to add to the output. */
  faultIn(run: Execution): string | undefined;
}

const secondsToStart = 3;
/** With no arguments, input or screen, a sound program may end in many errors, but in none of these. */
const crash =
  /^(Name|Import|ModuleNotFound|Syntax|Indentation|Attribute|UnboundLocal|Reference)Error\b(?!.*(JSON|tkinter|curses|document|window|Storage))|ERR_MODULE_NOT_FOUND|^TypeError: .*(is not a function|is not callable|argument'?s?\b.* (was|were) given|required positional)/m;

const byExitCode = ({ exitCode }: Execution): string | undefined => (exitCode === 0 ? undefined : "");

/** What a model and a person need of a run's output: its start, where the first failure is, and its end. */
function outputOf({ stdout, stderr, stoppedBy }: Execution): string {
  const noise = /node:internal|node:async_hooks|^\s*(duration_ms|failureType|---|\.\.\.)|^[-=]{20,}$/;
  const text = `${stdout}\n${stderr}`
    .split("\n")
    .filter((line) => line.trim() !== "" && !noise.test(line))
    .join("\n");
  const shown = text.length > 2400 ? `${cut(text, 0, 1400)}\n[...]\n${cut(text, -1000)}` : text;
  return sections(shown, stoppedBy && `It was stopped at the limit on ${stoppedBy}.`);
}

async function newTests(
  folder: ProjectFolder,
  { file, command }: Tests,
  tracked: readonly string[],
): Promise<Check | undefined> {
  if (file === undefined) return undefined;
  const language = languageOfFile(file);
  const toolchain = toolchainOf(language);
  if (command !== undefined || !toolchain) return { kind: "new", command: command ?? "false", faultIn: byExitCode };
  const code = (await folder.read(file)) ?? "";
  if (language !== "python" && !code.includes("node:test") && (await runnerOf(folder)))
    return { kind: "new", command: `npm test -- ${quoted(file)}`, faultIn: byExitCode };
  const noneRan = "No test ran to its end. None may be skipped, and importing the code must not end the program.";
  return {
    kind: "new",
    command: toolchain.test(file, code, tracked),
    faultIn: (run) =>
      byExitCode(run) ?? (toolchain.hasPassed(run.stdout + run.stderr, file, code) ? undefined : noneRan),
  };
}

/** How a new program is started, if we know. */
export function startOf(paths: readonly string[]): string | undefined {
  const entry = entryOf(paths);
  return entry && toolchainOf(languageOfFile(entry))?.start(entry);
}

async function checksOf(ctx: ActionContext, folder: ProjectFolder, tests: Tests): Promise<Check[]> {
  const tracked = await folder.tracked();
  const old = await existingTests(folder, tracked);
  const sources = codeOf(ctx)?.sources.map(({ file }) => file) ?? [];
  const isProgram = !tests.project.origin && !sources.some((path) => path.endsWith(".html"));
  const start = isProgram ? startOf(sources) : undefined;
  const checks: (Check | undefined)[] = [
    await newTests(folder, tests, tracked),
    old === undefined ? old : { kind: "old", command: old, faultIn: byExitCode },
    start === undefined
      ? start
      : {
          kind: "start",
          command: withPackages(start),
          timeout: secondsToStart,
          faultIn: ({ exitCode, stderr }) => (exitCode !== 0 && crash.test(stderr) ? "" : undefined),
        },
  ];
  return checks.filter((check) => check !== undefined);
}

/** Runs the new tests and the project's own, and starts a new program. It stops at the first that fails. */
export async function verify(ctx: ActionContext, tests: Tests): Promise<Verdict> {
  const folder = new ProjectFolder(ctx, tests.project);
  const checks = await checksOf(ctx, folder, tests);
  if (
    checks.some(({ command }) => command.includes("jiti/register")) &&
    !(await folder.files.exists("node_modules/jiti"))
  )
    await ctx.step("loader", () => provideLoader(folder));

  const needs = new Needs(folder);
  let output = "";
  for (const { kind, command, timeout, faultIn } of checks) {
    const run = await needs.run(command, timeout);
    if ("lacks" in run)
      return { status: "unverified", command, output: sections(run.lacks, run.cause && outputOf(run.cause)) };
    const fault = faultIn(run);
    if (fault !== undefined)
      return { status: "failing", command, output: sections(fault, outputOf(run)), failed: kind };
    if (kind !== "start") output = outputOf(run);
  }
  const command = checks.flatMap((check) => (check.kind === "start" ? [] : check.command)).join(" && ");
  // That the old tests pass says nothing of the change.
  return tests.file === undefined
    ? { status: "unverified", command, output: tests.problem ?? "" }
    : { status: "verified", command, output };
}
