import type { Attempt } from "../../src/patterns/index.js";
import { languageNamed } from "../checks/examples/example.js";
import { type Example, runExamples } from "../checks/examples/index.js";
import { cachedBaseTests, lostTests, newFailures } from "../checks/project-tests.js";
import { runProjectTests } from "../checks/test-results.js";
import type { Repair } from "../documents.js";
import { splitLines } from "../project/definitions.js";
import type { ProjectFolder } from "../project/folder.js";
import { fileLanguage, isTest } from "../project/source.js";
import { casesIn } from "./cases.js";
import { chooseFix } from "./choose-fix.js";
import { type BugContext, searchLines } from "./line-search.js";
import { sampleFix, suspectsThatFit } from "./samples.js";
import { type Candidate, type Found, keepBest, passRate, readFiles, type Scored, scoreByExamples } from "./search.js";
import { type Suspect, suspectsFor } from "./suspects.js";
import { trim } from "./trim.js";
import type { Work } from "./work.js";

export type Repaired = Found & { readonly repair?: Repair };

/** Matches the failure of an example that calls unwritten code. An error inside the project's code names its line. */
const isMissing =
  /(not define|has no attribute|is not a function|unexpected keyword|positional argument)(?!.*, line \d+\))/;
/** In characters of code. No model reads it. */
const maxSearched = 30_000;
const maxTestFiles = 20;
const maxTested = 3;

/**
 * Fixes the code that some examples use. Undefined if none of them fails, or that code is not found.
 * With `needsAll`, also if they call something that is yet to be written.
 */
export async function repair(
  work: Work,
  examples: readonly Example[],
  sources: readonly string[],
  samples: number,
  { needsAll = false } = {},
): Promise<Repaired | undefined> {
  const { ctx, folder, project, room } = work;
  if (samples === 0 || work.isPerson) return undefined;
  const results = await runExamples(folder, examples, sources);
  const current = passRate(results);
  if (current.score === 1 || (needsAll && isMissing.test(current.failure))) return undefined;
  const canSearch = work.isSmall && needsAll;
  const code = examples.map(({ text }) => text).join("\n");
  const suspects = await suspectsFor(folder, code, canSearch ? maxSearched : room / 2);
  if (suspects.length === 0) return undefined;

  const began = await ctx.step("time", () => Date.now());
  // With nothing written yet, the checks can use the same run.
  const before = project.origin && (await (sources.length > 0 ? runProjectTests(folder) : cachedBaseTests(folder, [])));
  const tests = before?.tests.length ? before : undefined;
  const testSeconds = await ctx.step("time", () => (Date.now() - began) / 1000);
  async function score(): Promise<Scored> {
    const scored = await scoreByExamples(folder, examples, sources);
    const after = tests && scored.score > current.score && (await runProjectTests(folder));
    // A fix that breaks something else is no better than none.
    return after && newFailures(tests, after).length + lostTests(tests, after).length > 0 ? current : scored;
  }
  const originals = await readFiles(folder, [...new Set(suspects.map(({ path }) => path))]);
  const bug: BugContext = {
    examples: ["failed", "passed"].flatMap((wanted) =>
      results.flatMap(({ example, status }) => (status === wanted ? example : [])),
    ),
    files: Object.fromEntries(
      Object.entries(originals).map(([path, text = ""]) => [path, splitLines(text).join("\n")]),
    ),
    sources,
    suspects,
    tested: canSearch ? await casesUsing(folder, suspects, examples[0]?.language) : [],
    tests,
    testSeconds,
  };
  const { run, fixes } = canSearch ? await searchLines(work, bug) : { run: suspects, fixes: [] };
  const chosen = await chooseFix(work, bug, fixes, score);
  if (chosen) return { ...chosen, attempts: 1 };

  const shown = suspectsThatFit(run.length > 0 ? run : suspects, room / 2);
  const generate = (attempt: Attempt<Candidate, Scored>) => sampleFix(work, shown, current.failure, attempt);
  const found = await keepBest(folder, { samples, current, generate, score });
  await trim(folder, originals, found.result?.score ?? 0, score);
  const now = await readFiles(folder, found.written);
  return { ...found, written: found.written.filter((path) => now[path] !== originals[path]) };
}

/** A few of the project's test cases. Those that call the same function as the example come first. */
async function casesUsing(
  folder: ProjectFolder,
  suspects: readonly Suspect[],
  language: Example["language"] = "shell",
): Promise<Example[]> {
  if (language === "shell") return [];
  const cases: Example[] = [];
  const paths = (await folder.tracked()).filter(
    (path) => isTest(path) && languageNamed(fileLanguage(path)) === language,
  );
  for (const path of paths.slice(0, maxTestFiles)) cases.push(...casesIn((await folder.read(path)) ?? "", language));
  const using = suspects.flatMap(({ name }) => cases.filter(({ text }) => text.includes(`${name}(`)));
  return [...new Set(using)].slice(0, maxTested);
}
