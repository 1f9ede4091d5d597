import { runVariants, type Variant } from "../checks/examples/variants.js";
import { inCopy } from "../project/copy.js";
import { indentWidth } from "../project/definitions.js";
import type { ProjectFolder } from "../project/folder.js";
import { type BugContext, unchanged } from "./bug-context.js";
import { fitCosts } from "./fit.js";
import type { FixPool } from "./fix-pool.js";
import { findCodeLines, type Mutation, mutationsOf } from "./mutations.js";
import { clearLead, margin } from "./ranking.js";
import { bySuspicion, type Suspect } from "./suspects.js";
import type { Work } from "./work.js";

/** What a search has learned about the place of a bug. */
export interface Trace {
  /** The suspects that the failing example runs, most suspicious first. */
  readonly run: readonly Suspect[];
  isRun(suspect: Suspect, line: number): boolean;
}

/** The cheap changes go first, and the others are tried only if they could still matter. */
const tiers = [2, 2.7, Infinity];
/** With so few changes left, all that the model might prefer are tried. */
const fewChanges = 2500;
const secondsForProbes = 20;

/** Adds small changes of each line that a failing example runs to the pool. That is faster than a small model reads the lines. */
export function searchLines({ folder, project }: Work, pool: FixPool, failure: string): Promise<Trace> {
  const { sources, suspects, files } = pool.bug;
  return inCopy(folder, sources, async (copy) => {
    const skipped = await linesNotRun(copy, pool.bug);
    const isRun = ({ path }: Suspect, at: number): boolean => !skipped.has(`${path}:${at}`);
    const report = `${failure}\n${project.request}`;
    const run = bySuspicion(
      suspects.filter((each) => findCodeLines(each).every(({ at }, n) => n !== 1 || isRun(each, at))),
      report,
    );
    let left = run.flatMap((each) => mutationsOf(each, files[each.path] ?? "", report, (at) => isRun(each, at)));
    for (const [n, most] of tiers.entries()) {
      const [first, second] = pool.fixes;
      // With no wanted value, some unusual change always fits.
      const isLoose = pool.reported?.hasWanted === false && (first?.change.result?.cost ?? 0) > fitCosts.isQuoted;
      if (isLoose && most === Infinity) break;
      // The first tier shows which lines the result depends on.
      const costOf = ({ cost, path, start }: Mutation) =>
        cost + Number(n > 0 && !pool.relevantLines.has(`${path}:${start}`));
      const lowest = first?.cost ?? Infinity;
      left = left.filter(({ cost }) => cost < lowest + margin);
      if (left.length > fewChanges)
        left = left.filter((change) => costOf(change) < Math.min(lowest + clearLead, second?.cost ?? Infinity));
      // The order matters if time runs out.
      const changes = left
        .filter((change) => costOf(change) <= most)
        .map((change) => ({ change, order: costOf(change) + run.indexOf(change.suspect) / run.length }))
        .sort((a, b) => a.order - b.order)
        .map(({ change }) => change);
      left = left.filter((change) => costOf(change) > most);
      await pool.add(copy, changes);
    }
    const isRelevant = (each: Suspect) =>
      findCodeLines(each).some(({ at }) => pool.relevantLines.has(`${each.path}:${at}`));
    return { run: [...new Set([...run.filter(isRelevant), ...run])], isRun };
  });
}

/** Returns "path:line" entries. A line does not run if raising an error just before it changes no result. */
async function linesNotRun(copy: ProjectFolder, bug: BugContext): Promise<Set<string>> {
  const { files, examples, sources, suspects } = bug;
  const probes = suspects
    .filter(({ isValue }) => !isValue)
    .flatMap((suspect) =>
      findCodeLines(suspect)
        .filter(
          ({ at, code }) => at > suspect.start && /^\s*(?!(else|elif|except|finally|case|default)\b)\w/.test(code),
        )
        .map(({ at, line }): Variant => {
          const stop = suspect.path.endsWith(".py") ? "raise SystemExit" : "throw new URIError();";
          return { path: suspect.path, start: at, end: at, lines: [line.slice(0, indentWidth(line)) + stop] };
        }),
    );
  const base = unchanged(bug);
  const variants = [base, ...probes];
  const run = { files, variants, examples: examples.slice(0, 1), sources, seconds: secondsForProbes };
  const results = await runVariants(copy, run);
  const digestOf = (variant: Variant) => results.get(variant)?.[0]?.digest;
  const idle = probes.filter((probe) => results.has(probe) && digestOf(probe) === digestOf(base));
  return new Set(idle.map(({ path, start }) => `${path}:${start}`));
}
