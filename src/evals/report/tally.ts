import type { Usage } from "../../run/budget/ledger.js";
import { shortHash } from "../../util/ids.js";
import { type EvalRow, isScored, type SavedEvalReport, type ScoreSummary } from "./schema.js";
import { intervalOf, meanOf } from "./statistics.js";
import { addUsage, noUsage } from "./usage.js";

/** The sums over the scored repetitions of one case. */
export interface CaseTotals {
  readonly hash: string;
  rows: number;
  usage: Usage;
  callSeconds: number;
  readonly scores: Record<string, number>;
  /** A hash of each repetition's output. */
  readonly outputs: string[];
}

/** Adds up rows, and keeps none of their texts. */
export class Tally {
  readonly cases = new Map<string, CaseTotals>();
  readonly counts: SavedEvalReport["counts"] = { done: 0, failed: 0, waiting: 0, unfinished: 0, notRun: 0 };
  readonly models = new Set<string>();
  runUsage = noUsage;
  scorerUsage = noUsage;
  reused = noUsage;
  readonly #errors = new Map<string, number>();

  add(row: EvalRow): void {
    this.counts[row.status] += 1;
    this.runUsage = addUsage(this.runUsage, row.usage);
    this.scorerUsage = addUsage(this.scorerUsage, row.scorerUsage);
    this.reused = addUsage(this.reused, row.reused);
    for (const model of row.models) this.models.add(model);
    if (!isScored(row)) return;
    const { id, hash } = row;
    const totals = this.cases.get(id) ?? { hash, rows: 0, usage: noUsage, callSeconds: 0, scores: {}, outputs: [] };
    this.cases.set(id, totals);
    totals.rows += 1;
    totals.usage = addUsage(totals.usage, row.usage);
    totals.callSeconds += row.callSeconds;
    totals.outputs[row.repetition - 1] = shortHash(row.output ?? "", 8);
    for (const [name, score] of Object.entries(row.scores)) totals.scores[name] = (totals.scores[name] ?? 0) + score;
    for (const name of Object.keys(row.scorerErrors)) this.#errors.set(name, (this.#errors.get(name) ?? 0) + 1);
  }

  /** The repetitions of a case are not independent, so each case counts once, with its mean. */
  summarize(scorer: string): Omit<ScoreSummary, "labelledBy"> | undefined {
    const means = [...this.cases.values()].flatMap((totals) => meanScore(totals, scorer) ?? []);
    if (means.length === 0) return undefined;
    const errors = this.#errors.get(scorer) ?? 0;
    return { mean: meanOf(means), interval: intervalOf(means), cases: means.length, errors };
  }
}

export function meanScore({ scores, rows }: CaseTotals, scorer: string): number | undefined {
  const sum = scores[scorer];
  return sum === undefined ? undefined : sum / rows;
}
