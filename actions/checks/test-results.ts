import { posix } from "node:path";
import { z } from "zod";
import type { ProjectFolder } from "../project/folder.js";
import { cut, sections } from "../text.js";
import { summarizeOutput } from "./evidence.js";
import { loopbackDenied, loopbackRemedy, missingPackage, missingRunner } from "./runners/causes.js";
import { type Report, runWithReporter, type Suite, type Test, testSchema } from "./runners/relay.js";
import { fileSuites, projectSuites } from "./runners/suites.js";

export const testResultsSchema = z.object({
  /** The command as a user would type it. */
  command: z.string(),
  /** A file that did not load is one failed test with its name. So is an unfinished run, with its name in brackets. */
  tests: z.array(testSchema),
  /** The first failures with their messages, or else what was printed. */
  output: z.string(),
  /** A file or the suite did not load, had no tests, or ended before its tests did. */
  broken: z.boolean().optional(),
  /** The runner itself did not reach its end, so there may be tests that are not listed. */
  unfinished: z.boolean().optional(),
  /** A program or package is missing here: the reason and the remedy. */
  lacks: z.string().optional(),
});
export type TestResults = z.infer<typeof testResultsSchema>;

/** The start of the message for a test that was still running when its run ended. */
export const didNotFinish = "It did not finish";

export function withStatus({ tests }: Pick<TestResults, "tests">, status: Test["status"]): Test[] {
  return tests.filter((test) => test.status === status);
}

export function namesWith(results: Pick<TestResults, "tests">, status: Test["status"]): string[] {
  return withStatus(results, status).map(({ name }) => name);
}

/** Describes failed tests: the first few with their messages, and more by name. */
export function describeFailures(failures: readonly Test[], max = 2400): string {
  const shown: string[] = [];
  let room = max;
  for (const { name, message = "" } of failures.slice(0, 20)) {
    const text = `FAILED ${cut(name, 0, 200)}\n${room > 200 ? cut(message, 0, room) : ""}`.trim();
    shown.push(text);
    room -= text.length;
  }
  return sections(...shown, failures.length > shown.length && `${failures.length - shown.length} more failed.`);
}

/** Removes what differs between runs from test names, and numbers duplicate names. */
function withStableNames(tests: readonly Test[]): Test[] {
  const counts = new Map<string, number>();
  return tests.map((test) => {
    const name = test.name.replace(/\b0x[\da-f]{9,}\b/g, "0x");
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    return { ...test, name: count === 1 ? name : `${name} (${count})` };
  });
}

/** The failures that a runner could not report itself. */
function unreportedFailures(suite: Suite, { tests, running, run }: Report, unfinished: boolean): Test[] {
  const printed = summarizeOutput({ ...run, stoppedBy: undefined }, 1200);
  const failed = (name: string, why: string): Test => ({ name, status: "failed", message: sections(why, printed) });
  const end = run.stoppedBy ? `was stopped at the limit on ${run.stoppedBy}` : `ended with exit code ${run.exitCode}`;
  if (suite.runners === 0)
    return [run.exitCode === 0 ? { name: suite.command, status: "passed" } : failed(suite.command, `It ${end}.`)];
  // Without its files, which differ between two versions of a project.
  const runner = /^(python3 -m \w+|node|\w+ test)/.exec(suite.command)?.[0] ?? "the tests";
  if (unfinished) {
    const innermost = running.filter((name) => !running.some((other) => other !== name && other.startsWith(name)));
    const names = innermost.length > 0 ? innermost : [`(${runner})`];
    return names.map((name) => failed(name, `${didNotFinish}: the run ${end}.`));
  }
  // Such as a linter after the tests, or too little coverage. pytest exits with 5 if it finds no test.
  const isUnexplained = run.exitCode !== 0 && !tests.some(({ status }) => status === "failed");
  const foundNone = run.exitCode === 5 && runner.endsWith("pytest");
  return isUnexplained && !foundNone ? [failed(`(${runner})`, `No test failed, but the run ${end}.`)] : [];
}

async function runSuite(folder: ProjectFolder, suite: Suite, timeout?: number, loopback?: true): Promise<TestResults> {
  const report = await runWithReporter(folder, suite, timeout, loopback);
  const { run, ends, running } = report;
  const unfinished = run.stoppedBy !== undefined || ends < suite.runners || (running.length > 0 && !!suite.reader);
  const tests = withStableNames([...report.tests, ...unreportedFailures(suite, report, unfinished)]);
  const failures = withStatus({ tests }, "failed");
  const output = describeFailures(failures) || summarizeOutput(run);
  const broken = report.broken || unfinished || tests.length === 0;
  const isFruitless = !tests.some(({ status }) => status === "passed");
  const needsLoopback = failures.some(({ message = "" }) => loopbackDenied.test(message));
  // Only now, so that the user is not asked for tests that do without it.
  if (needsLoopback && !loopback) return runSuite(folder, suite, timeout, true);
  const lacks = needsLoopback
    ? `A test ${loopbackRemedy}.`
    : isFruitless && (missingRunner(run) ?? (await missingPackage(folder, output)));
  if (lacks) return { command: suite.command, tests: [], output, broken: true, lacks };
  return { command: suite.command, tests, output, ...(broken && { broken }), ...(unfinished && { unfinished }) };
}

/** Runs one test file, with the project's own runner if it has one. `command` replaces that, and is one test. */
export async function runTestFile(
  folder: ProjectFolder,
  path: string,
  command?: string,
  timeout?: number,
): Promise<TestResults> {
  if (command !== undefined) return runSuite(folder, { command, runners: 0 }, timeout);
  const file = posix.normalize(path);
  const unknown = `No test runner is known for ${file}. Give the command that runs it.`;
  let results: TestResults = { command: "", tests: [], output: "", broken: true, lacks: unknown };
  for (const suite of await fileSuites(folder, file)) {
    if (results.lacks) results = await runSuite(folder, suite, timeout);
  }
  if (results.lacks) return results;
  // A script or its settings may name further files. A file that only ran to its end does not count as a test.
  const isOfOtherFile = (name: string): boolean =>
    /^[^>]*\.[cm]?[jt]sx? > /.test(name) && !name.startsWith(`${file} > `);
  const isScript = (name: string, status: string): boolean => name === file && status === "passed";
  const isInNode = /\.[cm]?[jt]sx?$/.test(file);
  const tests = results.tests.filter(
    ({ name, status }) => !isInNode || !(isOfOtherFile(name) || isScript(name, status)),
  );
  if (tests.length > 0) {
    const output = describeFailures(withStatus({ tests }, "failed"));
    return { ...results, tests, output: tests.length < results.tests.length ? output : results.output };
  }
  const message = `${file} has no tests, or importing the code ended the program.`;
  return {
    ...results,
    tests: [{ name: file, status: "failed", message }],
    output: sections(message, results.output),
    broken: true,
  };
}

/** Runs all the tests of a project. Undefined if it has none. */
export async function runProjectTests(folder: ProjectFolder, timeout?: number): Promise<TestResults | undefined> {
  const all: TestResults[] = [];
  for (const suite of await projectSuites(folder)) {
    const results = await runSuite(folder, suite, timeout);
    if (results.tests.length > 0 || results.lacks) all.push(results);
  }
  if (all.length === 0) return undefined;
  const lacks = all.flatMap((results) => results.lacks ?? []).join(" ");
  return {
    command: all.map(({ command }) => command).join(" && "),
    tests: all.flatMap(({ tests }) => tests),
    output: sections(...all.map(({ output }) => output)),
    ...(all.some(({ broken }) => broken) && { broken: true }),
    ...(all.some(({ unfinished }) => unfinished) && { unfinished: true }),
    ...(lacks && { lacks }),
  };
}
