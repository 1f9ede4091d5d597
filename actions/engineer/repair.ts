import { type Example, runExamples } from "../checks/examples/index.js";
import type { Repair } from "../documents.js";
import { type BugContext, breaksTests, describeBug, withVariant } from "./bug-context.js";
import { accountOf, describeDoubt, findFixes } from "./find-fix.js";
import { sampleFix, suspectsThatFit } from "./samples.js";
import {
  type Found,
  keepBest,
  passRate,
  putFiles,
  readFiles,
  type Scored,
  scoreByExamples,
  withFiles,
} from "./search.js";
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
  return canSearch ? searchForFix(work, bug, examples, current) : sampleFixes(work, bug, examples, current, samples);
}

async function searchForFix(
  work: Work,
  bug: BugContext,
  examples: readonly Example[],
  current: Scored,
): Promise<Repaired> {
  const { folder } = work;
  const fixes = await findFixes(work, bug, current.failure);
  for (const [at, fix] of fixes.entries()) {
    const files = withVariant(bug, fix.change);
    // The search runs many changes in one process, where they may affect each other.
    if ((await withFiles(folder, files, () => scoreByExamples(folder, examples, bug.sources))).score < 1) continue;
    await putFiles(folder, files);
    const doubt = describeDoubt(bug, fixes.slice(at));
    const repair = {
      account: accountOf(bug, fix),
      doubt: doubt && `${doubt} Add an example to the request to settle it.`,
    };
    return { written: Object.keys(files), repair, attempts: 1 };
  }
  return { written: [], result: current, attempts: 0 };
}

/** Has the model correct the suspects, and keeps only what the best fix needs. */
async function sampleFixes(
  work: Work,
  bug: BugContext,
  examples: readonly Example[],
  current: Scored,
  samples: number,
): Promise<Found> {
  const { folder, room } = work;
  async function score(): Promise<Scored> {
    const scored = await scoreByExamples(folder, examples, bug.sources);
    // A fix that breaks something else is no better than none.
    return scored.score > current.score && (await breaksTests(folder, bug)) ? current : scored;
  }
  const shown = suspectsThatFit(bug.suspects, room / 2);
  const found = await keepBest(folder, {
    samples,
    current,
    score,
    generate: (attempt) => sampleFix(work, shown, current.failure, attempt),
  });
  await trim(folder, bug.originals, found.result?.score ?? 0, score);
  const now = await readFiles(folder, found.written);
  return { ...found, written: found.written.filter((path) => now[path] !== bug.originals[path]) };
}
