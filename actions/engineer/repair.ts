import type { Attempt } from "../../src/patterns/index.js";
import { type Example, runExamples } from "../checks/examples/index.js";
import { lostTests, newFailures } from "../checks/project-tests.js";
import { runProjectTests } from "../checks/test-results.js";
import type { Repair } from "../documents.js";
import { describeBug } from "./bug-context.js";
import { chooseFix } from "./choose-fix.js";
import { searchLines } from "./line-search.js";
import { sampleFix, suspectsThatFit } from "./samples.js";
import { type Candidate, type Found, keepBest, passRate, readFiles, type Scored, scoreByExamples } from "./search.js";
import { trim } from "./trim.js";
import type { Work } from "./work.js";

export type Repaired = Found & { readonly repair?: Repair };

/** Matches the failure of an example that calls unwritten code. An error inside the project's code names its line. */
const isMissing =
  /(not define|has no attribute|is not a function|unexpected keyword|positional argument)(?!.*, line \d+\))/;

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
  const { folder, room } = work;
  if (samples === 0 || work.isPerson) return undefined;
  const results = await runExamples(folder, examples, sources);
  const current = passRate(results);
  if (current.score === 1 || (needsAll && isMissing.test(current.failure))) return undefined;
  const canSearch = work.isSmall && needsAll;
  const failingFirst = ["failed", "passed"].flatMap((wanted) =>
    results.flatMap(({ example, status }) => (status === wanted ? example : [])),
  );
  const bug = await describeBug(work, failingFirst, sources, canSearch);
  if (!bug) return undefined;
  const { suspects, tests, originals } = bug;
  async function score(): Promise<Scored> {
    const scored = await scoreByExamples(folder, examples, sources);
    const after = tests && scored.score > current.score && (await runProjectTests(folder));
    // A fix that breaks something else is no better than none.
    return after && newFailures(tests, after).length + lostTests(tests, after).length > 0 ? current : scored;
  }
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
