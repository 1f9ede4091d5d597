import { relative } from "node:path";
import { realPath } from "../../store/workspace-folders.js";
import { listOf } from "../../util/validate.js";
import { readReport, readRows } from "./read.js";
import type { EvalComparison, EvalCost, EvalReport, SavedEvalReport, ScoreComparison } from "./schema.js";
import { meanOf, pairedP, tolerance } from "./statistics.js";
import { type CaseTotals, meanScore, Tally } from "./tally.js";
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
      this.#doubts(pairs, name, labelledBy),
    );
    if (this.#report.reason !== "done") warnings.push("The baseline is unfinished, so it has only some of its cases.");
    return { comparison, warnings };
  }

  /** The baseline has the scores of its own day. */
  #doubts(pairs: readonly Pair[], scorer: string, labelledBy: readonly string[]): string[] {
    const remedy = "Run the baseline's eval again with today's scorers. Its calls are reused.";
    const before = this.#report.summaries[scorer]?.labelledBy;
    if (pairs.length > 0 && !pairs.some(({ other }) => scorer in other.scores))
      return [`The baseline has no score ${scorer}, so that is not compared. ${remedy}`];
    if (before?.length && labelledBy.length > 0 && before.join() !== labelledBy.join())
      return [`${scorer} is labelled by ${listOf(labelledBy)}, and in the baseline by ${listOf(before)}. ${remedy}`];
    const rescored = pairs.filter(
      ({ own, other }) =>
        own.outputs.join() === other.outputs.join() &&
        Math.abs((own.scores[scorer] ?? 0) - (other.scores[scorer] ?? 0)) > tolerance,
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

function compareScores(pairs: readonly Pair[], scorer: string): ScoreComparison | undefined {
  const scored = pairs.flatMap(({ id, own, other }) => {
    const [now, before] = [meanScore(own, scorer), meanScore(other, scorer)];
    return now === undefined || before === undefined ? [] : { id, now, before };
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
