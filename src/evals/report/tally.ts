import type { Usage } from "../../run/budget/ledger.js";
import { shortHash } from "../../util/ids.js";
import { type EvalRow, isScored, type SavedEvalReport, type ScoreSummary } from "./schema.js";
import { intervalOf, meanOf } from "./statistics.js";
import { addUsage, noUsage } from "./usage.js";

/** The scored repetitions of one case, and the sums of what they used. */
export interface CaseTotals {
  readonly hash: string;
  rows: number;
  usage: Usage;
  callSeconds: number;
  /** By their number, from 0. One that is not scored leaves a gap. */
  readonly repetitions: { readonly outputHash: string; readonly scores: EvalRow["scores"] }[];
}

/** Adds up rows, and keeps none of their texts. */
export class Tally {
  readonly cases = new Map<string, CaseTotals>();
  readonly counts: SavedEvalReport["counts"] = { done: 0, failed: 0, waiting: 0, unfinished: 0, notRun: 0 };
  readonly models = new Set<string>();
  runUsage = noUsage;
  scorerUsage = noUsage;
  reused = noUsage;
  /** For each scorer that has failed: on how many rows, and its first message. */
  readonly scorerErrors = new Map<string, { count: number; message: string }>();

  add(row: EvalRow): void {
    this.counts[row.status] += 1;
    this.runUsage = addUsage(this.runUsage, row.usage);
    this.scorerUsage = addUsage(this.scorerUsage, row.scorerUsage);
    this.reused = addUsage(this.reused, row.reused);
    for (const model of row.models) this.models.add(model);
    if (!isScored(row)) return;
    const { id, hash } = row;
    const totals = this.cases.get(id) ?? { hash, rows: 0, usage: noUsage, callSeconds: 0, repetitions: [] };
    this.cases.set(id, totals);
    totals.rows += 1;
    totals.usage = addUsage(totals.usage, row.usage);
    totals.callSeconds += row.callSeconds;
    totals.repetitions[row.repetition - 1] = { outputHash: shortHash(row.output ?? "", 8), scores: { ...row.scores } };
    for (const [name, message] of Object.entries(row.scorerErrors)) {
      const errors = this.scorerErrors.get(name) ?? { count: 0, message };
      this.scorerErrors.set(name, { ...errors, count: errors.count + 1 });
    }
  }

  /** The repetitions of a case are not independent, so each case counts once, with its mean. */
  summarize(scorer: string): Omit<ScoreSummary, "labelledBy"> | undefined {
    const means = [...this.cases.values()]
      .map(({ repetitions }) => repetitions.flatMap(({ scores }) => scores[scorer] ?? []))
      .filter((scores) => scores.length > 0)
      .map(meanOf);
    if (means.length === 0) return undefined;
    const errors = this.scorerErrors.get(scorer)?.count ?? 0;
    return { mean: meanOf(means), interval: intervalOf(means), cases: means.length, errors };
  }
}
