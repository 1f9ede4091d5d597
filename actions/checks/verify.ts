import type { ActionContext } from "../../src/index.js";
import type { TestRun, Tests } from "../documents.js";
import { acceptedTests, isChange, writtenByEngineer, writtenSoFar } from "../job.js";
import { installPackages } from "../packages/install.js";
import { isFeature } from "../planning.js";
import { inCopy } from "../project/copy.js";
import { ProjectFolder } from "../project/folder.js";
import { sections } from "../text.js";
import { checkDiff } from "./diff.js";
import type { Evidence } from "./evidence.js";
import { evidenceOf, runExamples } from "./examples/index.js";
import { failsBeforeChange, newTestsEvidence, runNewTests } from "./new-tests.js";
import { cachedBaseTests, checkProjectTests } from "./project-tests.js";
import { missingPackage } from "./runners/causes.js";
import { namesWith } from "./test-results.js";
import { runTrial } from "./usage.js";

/** A small model's tests are single calls. Before the fix, one of them may hang. */
const secondsForAsserts = 30;

export type Verdict = Pick<TestRun, "status" | "command" | "output" | "evidence">;
type Run = Verdict & Pick<TestRun, "written" | "passed" | "failing">;

const notBuilt = /NODE_MODULE_VERSION|bindings file|Cannot find type definition/;

/** Runs every check on a fresh copy of what would be committed. No model output affects the verdict. */
export async function verify(ctx: ActionContext, tests: Tests): Promise<Run> {
  const { project, file, command, examples = [], subjects, trial } = tests;
  const folder = new ProjectFolder(ctx, project);
  const { written, evidence: packages } = await installPackages(folder);
  if (packages?.status === "failed") return { ...decideVerdict([packages]), written, passed: [], failing: [] };

  const changed = [...new Set([...writtenSoFar(ctx), ...written])];

  const sources = [...new Set([...subjects, ...writtenByEngineer(ctx)])];
  const runExamplesOn = async (files: readonly string[]): Promise<Evidence> =>
    evidenceOf(await inCopy(folder, files, (copy) => runExamples(copy, examples, sources)));

  const ofExamples = examples.length > 0 ? await runExamplesOn(changed) : undefined;
  const results = file === undefined ? undefined : await runNewTests(folder, { file, command }, changed);
  const ofTests = results && newTestsEvidence(results, acceptedTests(ctx));
  const evidence = [
    ofExamples,
    ofTests,
    tests.problem === undefined
      ? undefined
      : ({ check: "new tests", status: "unverified", summary: tests.problem } as const),
    await checkProjectTests(folder, changed, file === undefined ? [] : [file], await cachedBaseTests(folder, changed)),
    ...(trial ? await runTrial(folder, changed, trial, !project.origin) : []),
    isChange(ctx, project) ? await checkDiff(folder, writtenByEngineer(ctx), project.request) : undefined,
  ].filter((each) => each !== undefined);

  // Tests that pass with and without a change say nothing about it.
  if (isChange(ctx, project) && file !== undefined && ofTests?.status === "passed") {
    const before = await runNewTests(folder, { file, command }, [], tests.asserts ? secondsForAsserts : undefined);
    const count = namesWith(before, "failed").length;
    if (failsBeforeChange(before, file, isFeature(ctx, project.request)))
      ofTests.summary += namesWith(before, "failed").includes(file)
        ? " They did not load before the change."
        : ` ${count} failed before the change.`;
    else if (ofExamples?.status === "passed" && (await runExamplesOn([])).status === "failed")
      ofExamples.summary += " Before the change, they did not all pass.";
    else {
      ofTests.status = "unverified";
      ofTests.summary = `They ${before.broken ? "do not load without the change" : "pass without the change too"}, so they do not show that it does what was asked.`;
    }
  }
  // A file that does not load, or a run that does not finish, is listed like a test but is not one.
  const testsWith = (status: "passed" | "failed"): string[] =>
    (results ? namesWith(results, status) : []).filter((name) => name !== file && !/^\(.*\)$/.test(name));
  const all = await withPackages(folder, evidence, packages, project.origin === undefined);
  return { ...decideVerdict(all), written, passed: testsWith("passed"), failing: testsWith("failed") };
}

/** If a package is missing, a failure may not be a bug. In an existing project, one that no check needed is ignored. */
async function withPackages(
  folder: ProjectFolder,
  evidence: Evidence[],
  packages: Evidence | undefined,
  isNew: boolean,
): Promise<Evidence[]> {
  if (packages?.status !== "unverified") return packages ? [...evidence, packages] : evidence;
  if (!isNew && evidence.every(({ status }) => status === "passed")) return evidence;
  const all = [packages];
  for (const each of evidence) {
    const text = `${each.summary}\n${each.output}`;
    const isExcused = each.status === "failed" && (notBuilt.test(text) || (await missingPackage(folder, text)));
    all.push(isExcused ? { ...each, status: "unverified" } : each);
  }
  return all;
}

export function decideVerdict(evidence: Evidence[]): Verdict {
  const [failed, open] = ["failed", "unverified"].map((wanted) => evidence.filter(({ status }) => status === wanted));
  const problems = failed?.length ? failed : (open ?? []);
  const testCommands = evidence.flatMap(({ check, command }) => (check.endsWith("tests") && command) || []);
  return {
    status: failed?.length ? "failing" : problems.length > 0 ? "unverified" : "verified",
    command: failed?.length ? (failed[0]?.command ?? "") : [...new Set(testCommands)].join(" && "),
    output: sections(
      ...problems.map(({ check, summary, command, output }) =>
        [`${check}: ${summary}`, command && `$ ${command}`, output].filter(Boolean).join("\n"),
      ),
    ),
    evidence,
  };
}
