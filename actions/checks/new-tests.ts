import type { Tests } from "../documents.js";
import { inCopy } from "../project/copy.js";
import type { ProjectFolder } from "../project/folder.js";
import type { Evidence } from "./evidence.js";
import { testSettings } from "./frozen-tests.js";
import { namesWith, runTestFile, type TestResults } from "./test-results.js";

export type TestFile = Required<Pick<Tests, "file">> & Pick<Tests, "command">;

/** A change to such a file could disable a test. */
function isTestSetUp(path: string): boolean {
  return testSettings.test(path) || /(^|\/)tests?\/__init__\.py$/.test(path);
}

/** Runs the new tests on the base commit with these files changed. */
export function runNewTests(
  folder: ProjectFolder,
  { file, command }: TestFile,
  changed: readonly string[],
  timeout?: number,
): Promise<TestResults> {
  return inCopy(folder, [...changed.filter((path) => !isTestSetUp(path)), file], (copy) =>
    runTestFile(copy, file, command, timeout),
  );
}

/** Whether the tests fail at the base commit. A failure to load counts only for a new feature. */
export function failsBeforeChange(before: TestResults, file: string, isFeature: boolean): boolean {
  return namesWith(before, "failed").some((name) => isFeature || name !== file);
}

/** `accepted` are the tests that must be there and pass. */
export function newTestsEvidence(results: TestResults, accepted: ReadonlySet<string>): Evidence {
  const { command, output, lacks, broken, tests } = results;
  const about = { check: "new tests", command } as const;
  if (lacks) return { ...about, status: "unverified", summary: lacks, output };
  const [passed, failed] = [namesWith(results, "passed"), namesWith(results, "failed")];
  const absent = [...new Set([...namesWith(results, "skipped"), ...accepted])].filter((name) => !passed.includes(name));
  const problem = broken
    ? "They did not run to their end."
    : failed.length > 0
      ? `${failed.length} of ${tests.length} fail.`
      : passed.length === 0
        ? "No test ran."
        : absent.length > 0 && `These were skipped or are gone: ${absent.join(", ")}.`;
  if (problem) return { ...about, status: "failed", summary: problem, output };
  return { ...about, status: "passed", summary: `${passed.length} of ${passed.length} pass.` };
}
