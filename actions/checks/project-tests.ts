import { z } from "zod";
import { inCopy } from "../project/copy.js";
import type { ProjectFolder } from "../project/folder.js";
import { bullets, cut, sections } from "../text.js";
import type { Evidence } from "./evidence.js";
import { runFrozenTests } from "./frozen-tests.js";
import { findCause, missingPackage } from "./runners/causes.js";
import type { Test } from "./runners/relay.js";
import {
  describeFailures,
  didNotFinish,
  namesWith,
  runProjectTests,
  type TestResults,
  testResultsSchema,
  withStatus,
} from "./test-results.js";

const noTests: TestResults = { command: "", tests: [], output: "" };

async function runWith(folder: ProjectFolder, changed: readonly string[]): Promise<TestResults> {
  return (await inCopy(folder, changed, (copy) => runProjectTests(copy))) ?? noTests;
}

/** The results at the base commit. They list no test if it has none, or if the project is new. */
export function runBaseTests(folder: ProjectFolder): Promise<TestResults> {
  return runWith(folder, []);
}

const cacheSchema = z.object({ packages: z.string(), results: testResultsSchema }).nullable();

/** Like `runBaseTests`, but cached for the job until its packages change. */
export async function cachedBaseTests(folder: ProjectFolder, changed: readonly string[]): Promise<TestResults> {
  const { ctx, repository } = folder;
  const manifests = changed.filter((path) =>
    /(^|\/)(package(-lock)?\.json|requirements.*\.txt|pyproject\.toml)$/.test(path),
  );
  const packages = manifests.length > 0 ? await folder.diff(manifests, 0) : "";
  const kept = await ctx.step("read base tests", () =>
    cacheSchema.parse(JSON.parse(repository.note("base-tests") ?? "null")),
  );
  if (kept?.packages === packages) return kept.results;
  const results = await runBaseTests(folder);
  // A new project has no base commit, and a missing package may be installed before the next round.
  if (results.tests.length > 0 && !results.lacks)
    await ctx.step("note base tests", () => repository.setNote("base-tests", JSON.stringify({ packages, results })));
  return results;
}

/** The tests that fail after a change and did not before it, those that it added included. */
export function newFailures(before: TestResults | undefined, after: TestResults | undefined): Test[] {
  const old = new Set(namesWith(before ?? noTests, "failed"));
  // If neither run finished, the test that happened to be running is not the cause.
  const isCutOff = ({ message }: Test): boolean => Boolean(before?.unfinished && message?.startsWith(didNotFinish));
  return withStatus(after ?? noTests, "failed").filter((test) => !old.has(test.name) && !isCutOff(test));
}

/** The tests that passed before a change, and are skipped or gone after it. */
export function lostTests(before: TestResults | undefined, after: TestResults | undefined): Test[] {
  const ran = new Set(after?.tests.flatMap(({ name, status }) => (status === "skipped" ? [] : name)));
  return withStatus(before ?? noTests, "passed").filter(({ name }) => !ran.has(name));
}

/** Runs again if there are new failures. A test that passes in one of the two runs is flaky, and counts as passed. */
async function retryNewFailures(before: TestResults, first: TestResults, run: () => Promise<TestResults | undefined>) {
  if (newFailures(before, first).length === 0) return { results: first, flaky: [] };
  const second = (await run()) ?? noTests;
  const passed = new Set([...namesWith(first, "passed"), ...namesWith(second, "passed")]);
  const flaky = [...newFailures(before, first), ...newFailures(before, second)].filter(({ name }) => passed.has(name));
  const tests = second.tests.map((test): Test => {
    return test.status === "failed" && passed.has(test.name) ? { name: test.name, status: "passed" } : test;
  });
  return { results: { ...second, tests }, flaky };
}

const count = ({ length }: readonly unknown[], what = "test"): string => `${length} ${what}${length === 1 ? "" : "s"}`;

function listNames(tests: readonly Test[]): string {
  const names = tests.slice(0, 3).map(({ name }) => cut(name, 0, 120));
  return `${names.join(", ")}${tests.length > names.length ? ` and ${tests.length - names.length} more` : ""}`;
}

const isWithin = (name: string, file: string): boolean => name.startsWith(`${file}::`) || name.startsWith(`${file} > `);

/** Splits new failures into those that the change caused, and those of old tests that could not run at the base. */
function splitByCause(before: TestResults, after: TestResults, changed: readonly string[]) {
  const known = new Set(before.tests.map(({ name }) => name));
  const unloaded = before.broken ? namesWith(before, "failed") : [];
  const hasNoBase = ({ name }: Test): boolean =>
    !known.has(name) &&
    !changed.some((file) => name === file || isWithin(name, file)) &&
    Boolean(before.unfinished || before.lacks || unloaded.some((file) => isWithin(name, file)));
  const failures = newFailures(before, after);
  return { caused: failures.filter((test) => !hasNoBase(test)), uncompared: failures.filter(hasNoBase) };
}

/** Why a run is inconclusive, if it is. */
function whyInconclusive(after: TestResults): string | undefined {
  if (after.lacks) return `The project's tests could not be run. ${after.lacks}`;
  const failures = withStatus(after, "failed");
  const message = failures.at(after.unfinished ? -1 : 0)?.message ?? "";
  const cause = findCause(message) || "every one was skipped";
  if (after.unfinished && message.includes("limit on time"))
    return "The project's tests do not finish in time, even without the change. Raise sandbox.timeout in the config.";
  if (after.tests.length > 0 && withStatus(after, "passed").length === 0)
    return `None of the project's tests passes here: ${cause}`;
  return after.unfinished
    ? `The project's tests do not run to their end, even without the change: ${cause}`
    : undefined;
}

/**
 * Compares the project's own tests, one by one, between the base commit and the change. `ignore` are new files to leave
 * out. `base` is what `runBaseTests` gave. Undefined if there are no tests on either side.
 */
export async function checkProjectTests(
  folder: ProjectFolder,
  changed: readonly string[],
  ignore: readonly string[] = [],
  base?: TestResults,
): Promise<Evidence | undefined> {
  const paths = changed.filter((path) => !ignore.includes(path));
  const before = base ?? (await runBaseTests(folder));
  const { results: after, flaky } = await retryNewFailures(before, await runWith(folder, paths), () =>
    runWith(folder, paths),
  );
  if (after.tests.length === 0 && !after.lacks && withStatus(before, "passed").length === 0) return undefined;

  const failedBefore = new Set(namesWith(before, "failed"));
  const old = withStatus(after, "failed").filter(({ name }) => failedBefore.has(name));
  const evidence = (status: Evidence["status"], summary: string, output?: string): Evidence => ({
    check: "project tests",
    status,
    summary: [
      summary.replace(/\.?$/, "."),
      old.length > 0 && !whyInconclusive(after) && `${count(old)} failed before the change too.`,
      flaky.length > 0 && `Flaky, failing in one run of two: ${listNames(flaky)}.`,
    ]
      .filter(Boolean)
      .join(" "),
    command: after.command || before.command,
    ...(output && { output }),
  });

  const { caused, uncompared } = splitByCause(before, after, paths);
  if (caused.length > 0) {
    const lacks = await missingPackage(folder, caused[0]?.message ?? "");
    const isOneCause = new Set(caused.map(({ message }) => findCause(message ?? ""))).size === 1;
    return lacks && isOneCause
      ? evidence("unverified", `${count(caused)} could not be run. ${lacks}`, describeFailures(caused))
      : evidence("failed", `${count(caused, "new failure")}: ${listNames(caused)}`, describeFailures(caused));
  }
  const unsettled = whyInconclusive(after);
  const lost = lostTests(before, after);
  if (unsettled && (after.lacks || after.unfinished || lost.length === 0))
    return evidence("unverified", unsettled, after.output);

  const first = before.tests.length > 0 ? await runFrozenTests(folder, paths) : undefined;
  const frozen = first && (await retryNewFailures(before, first, () => runFrozenTests(folder, paths)));
  flaky.push(...(frozen?.flaky ?? []).filter(({ name }) => !flaky.some((test) => test.name === name)));
  // Those that failed at the base count too: deleting the test that shows a bug does not fix it.
  const outdated = newFailures(after, frozen?.results);
  const removed = [
    ...new Map([...lostTests(frozen?.results, after), ...lost].map((test) => [test.name, test])).values(),
  ];
  const unrun = frozen && outdated.length + removed.length === 0 ? lostTests(before, frozen.results) : [];
  const known = new Set(before.tests.map(({ name }) => name));
  const doubts: [readonly Test[], string][] = [
    [outdated, "The change edits tests or their settings. Read the edits, since as they were before, these fail"],
    [removed, "Tests that passed are now skipped or gone"],
    [unrun, "Skipped or gone when the tests are run as they were before the change"],
    [uncompared, "Failing, and could not be run before the change"],
    [old.filter(({ name }) => paths.includes(name)), "Changed, and still not loading"],
    [
      withStatus(after, "skipped").filter(
        ({ name }) => !known.has(name) && paths.some((file) => name === file || isWithin(name, file)),
      ),
      "Added, but skipped",
    ],
  ];
  const found = doubts.filter(([tests]) => tests.length > 0);
  if (found.length === 0) {
    const passed = withStatus(after, "passed");
    return evidence("passed", `${count(passed)} ${passed.length === 1 ? "passes" : "pass"}, with no new failure`);
  }
  const details = found.map(([tests, what]) => {
    const names = bullets(tests.slice(0, 20).map(({ name }) => cut(name, 0, 200)));
    return `${what}:\n${tests[0]?.status === "failed" ? describeFailures(tests) : names}`;
  });
  return evidence(
    "unverified",
    found.map(([tests, what]) => `${what}: ${listNames(tests)}`).join(". "),
    sections(...details),
  );
}
