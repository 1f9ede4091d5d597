import type { Attempt } from "../../src/patterns/index.js";
import { type Example, runExamples } from "../checks/examples/index.js";
import type { Repair } from "../documents.js";
import { breaksTests, describeBug } from "./bug-context.js";
import { chooseFix } from "./choose-fix.js";
import type { Suspect } from "./suspects.js";
import { type BugContext, searchLines } from "./line-search.js";
import { sampleFix, suspectsThatFit } from "./samples.js";
import { type Candidate, type Found, keepBest, passRate, readFiles, type Scored, type Search, scoreByExamples } from "./search.js";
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
  const { folder } = work;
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
  const score = async (): Promise<Scored> => {
    const scored = await scoreByExamples(folder, examples, sources);
    // A fix that breaks something else is no better than none.
    return scored.score > current.score && (await breaksTests(folder, bug)) ? current : scored;
  };
  const { run, fixes } = canSearch ? await searchLines(work, bug) : { run: bug.suspects, fixes: [] };
  const chosen = await chooseFix(work, bug, fixes, score);
  return chosen ? { ...chosen, attempts: 1 } : sampleFixes(work, bug, run, { samples, current, score });
}

/** Has the model correct the suspects that the example `run`s, and keeps only what the best fix needs. */
export async function sampleFixes(
  work: Work,
  { suspects, originals }: Pick<BugContext, "suspects"> & { originals: Record<string, string | undefined> },
  run: readonly Suspect[],
  search: Required<Omit<Search, "generate">>,
): Promise<Found> {
  const { folder, room } = work;
  const shown = suspectsThatFit(run.length > 0 ? run : suspects, room / 2);
  const generate = (attempt: Attempt<Candidate, Scored>) => sampleFix(work, shown, search.current.failure, attempt);
  const found = await keepBest(folder, { ...search, generate });
  await trim(folder, originals, found.result?.score ?? 0, search.score);
  const now = await readFiles(folder, found.written);
  return { ...found, written: found.written.filter((path) => now[path] !== originals[path]) };
}
