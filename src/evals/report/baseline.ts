import { relative } from "node:path";
import { realPath } from "../../store/workspace-folders.js";
import { listOf } from "../../util/validate.js";
import { readReport, readRows } from "./read.js";
import type { EvalComparison, EvalCost, EvalReport, SavedEvalReport, ScoreComparison } from "./schema.js";
import { meanOf, pairedP, tolerance } from "./statistics.js";
import { type CaseTotals, Tally } from "./tally.js";
import { addUsage, noUsage } from "./usage.js";

interface Pair {
  readonly id: string;
  readonly own: CaseTotals;
  readonly other: CaseTotals;
}

const significance = 0.05;

/** An earlier eval to compare with. */
export class Baseline {
  readonly folder: string;
  readonly #report: EvalReport;
  readonly #tally = new Tally();

  constructor(storage: string) {
    this.#report = readReport(storage);
    this.folder = realPath(this.#report.storage);
    for (const row of readRows(storage)) this.#tally.add(row);
  }

  /** Compares the cases that both have scored. `warnings` say why the result may mislead. */
  compare(
    { cases }: Tally,
    summaries: SavedEvalReport["summaries"],
    repeat: number,
    storage: string,
  ): { comparison: EvalComparison; warnings: string[] } {
    const others = this.#tally.cases;
    const common = [...cases].flatMap(([id, own]) => {
      const other = others.get(id);
      return other ? { id, own, other } : [];
    });
    // By id, so that no result depends on which case finished first.
    const pairs = common.filter(({ own, other }) => own.hash === other.hash).sort((a, b) => compareIds(a.id, b.id));
    const scores = Object.keys(summaries).flatMap((name) => {
      const compared = compareScores(pairs, name);
      return compared ? [[name, compared] as const] : [];
    });
    const comparison = {
      baseline: relative(storage, this.folder),
      baselineId: this.#report.id,
      cases: pairs.length,
      onlyHere: [...cases.keys()].filter((id) => !others.has(id)).sort(compareIds),
      onlyInBaseline: [...others.keys()].filter((id) => !cases.has(id)),
      changed: common.flatMap(({ id, own, other }) => (own.hash === other.hash ? [] : id)).sort(compareIds),
      scores: Object.fromEntries(scores),
      cost: costOf(pairs.map(({ own }) => own)),
      baselineCost: costOf(pairs.map(({ other }) => other)),
    };
    const warnings = Object.entries(summaries).flatMap(([name, { labelledBy }]) =>
      this.#scoreWarnings(pairs, name, labelledBy),
    );
    if (this.#report.reason !== "done") warnings.push("The baseline is unfinished, so it has only some of its cases.");
    if (this.#report.repeat !== repeat)
      warnings.push(
        `repeat is ${repeat}, and ${this.#report.repeat} in the baseline, so only the repetitions that both have are compared. To compare all, run both with the same.`,
      );
    return { comparison, warnings };
  }

  /** The baseline keeps the scores that its scorers gave, which may since have changed. */
  #scoreWarnings(pairs: readonly Pair[], scorer: string, labelledBy: readonly string[]): string[] {
    const remedy = "Run the baseline's eval again with today's scorers. Its calls are reused.";
    const before = this.#report.summaries[scorer]?.labelledBy;
    const failed = this.#tally.scorerErrors.get(scorer)?.count;
    if (failed) return [`${scorer} failed on ${failed} of the baseline's runs, which are not compared. ${remedy}`];
    if (pairs.length > 0 && !pairs.some(({ other }) => other.repetitions.some(({ scores }) => scorer in scores)))
      return [`The baseline has no score ${scorer}, so that is not compared. ${remedy}`];
    if (before?.length && labelledBy.length > 0 && before.join() !== labelledBy.join())
      return [`${scorer} is labelled by ${listOf(labelledBy)}, and in the baseline by ${listOf(before)}. ${remedy}`];
    const rescored = pairs.filter((pair) =>
      scoredByBoth(pair, scorer).some(
        ({ now, before, isSameOutput }) => isSameOutput && Math.abs(now - before) > tolerance,
      ),
    );
    if (rescored.length === 0) return [];
    const which = listOf(
      rescored.map(({ id }) => id),
      5,
    );
    return [
      `${scorer} differs from the baseline although the output is the same, in ${which}. If the scorer has changed: ${remedy}`,
    ];
  }
}

const compareIds = new Intl.Collator("en", { numeric: true }).compare;

/**
 * The scores of the repetitions that both sides have. The paired test needs as many on each side: against a single
 * sample that is usually right, the mean of ten is usually lower, and an unchanged team would be called worse.
 */
function scoredByBoth({ own, other }: Pair, scorer: string): { now: number; before: number; isSameOutput: boolean }[] {
  return own.repetitions.flatMap(({ scores, outputHash }, at) => {
    const theirs = other.repetitions[at];
    const [now, before] = [scores[scorer], theirs?.scores[scorer]];
    if (now === undefined || before === undefined) return [];
    return { now, before, isSameOutput: outputHash === theirs?.outputHash };
  });
}

function compareScores(pairs: readonly Pair[], scorer: string): ScoreComparison | undefined {
  const scored = pairs.flatMap((pair) => {
    const both = scoredByBoth(pair, scorer);
    if (both.length === 0) return [];
    return { id: pair.id, now: meanOf(both.map(({ now }) => now)), before: meanOf(both.map(({ before }) => before)) };
  });
  if (scored.length === 0) return undefined;
  const [mean, baselineMean] = [meanOf(scored.map(({ now }) => now)), meanOf(scored.map(({ before }) => before))];
  const p = pairedP(scored.map(({ now, before }) => now - before));
  return {
    cases: scored.length,
    mean,
    baselineMean,
    better: scored.filter(({ now, before }) => now - before > tolerance).map(({ id }) => id),
    worse: scored.filter(({ now, before }) => before - now > tolerance).map(({ id }) => id),
    p,
    verdict: p >= significance ? "unclear" : mean > baselineMean ? "better" : "worse",
  };
}

/** For one repetition of each case, since the two sides may differ in `repeat`. */
function costOf(cases: readonly CaseTotals[]): EvalCost {
  let [total, seconds] = [noUsage, 0];
  for (const { rows, usage, callSeconds } of cases) {
    const [calls, inputTokens, outputTokens] = [
      usage.calls / rows,
      usage.inputTokens / rows,
      usage.outputTokens / rows,
    ];
    total = addUsage(total, { calls, inputTokens, outputTokens, cost: usage.cost && usage.cost / rows });
    seconds += callSeconds / rows;
  }
  return { ...total, callSeconds: seconds };
}
