import { z } from "zod";
import { usageSchema } from "../../run/budget/ledger.js";

const count = z.int().nonnegative();
const ids = z.array(z.string());
const errorSchema = z.object({ code: z.string(), message: z.string() });
const byScorer = <Value extends z.ZodType>(value: Value) => z.record(z.string(), value);

/** "done" and "failed" are scored. The others are not, and a resume carries them on. */
const statusSchema = z.enum(["done", "failed", "waiting", "unfinished", "notRun"]);

/** One line of rows.jsonl. */
export const rowSchema = z.object({
  id: z.string(),
  /** Counts from 1. */
  repetition: count,
  status: statusSchema,
  input: z.unknown(),
  expected: z.unknown().optional(),
  metadata: z.record(z.string(), z.unknown()),
  /** Of the input, the context and `expected`. Only rows with the same hash are compared. */
  hash: z.string(),
  /** The output as text, and as JSON if the run gave that. */
  output: z.string().optional(),
  data: z.unknown().optional(),
  /** Why it failed or is unfinished. A row that is done has the code `LIMIT` here if its rounds ran out. */
  error: errorSchema.optional(),
  /** The `failure` of the run's result. */
  failure: z.string().optional(),
  scores: byScorer(z.number()),
  /** What scorers said of their scores. */
  reasons: byScorer(z.string()),
  /** The scorers that threw or gave no valid score. They are not in `scores`. */
  scorerErrors: byScorer(z.string()),
  /** What its run's calls cost, whether they were paid for now or reused. Then the same for its scorers' calls. */
  usage: usageSchema,
  scorerUsage: usageSchema,
  /** The part of those two that was reused. */
  reused: usageSchema,
  models: z.array(z.string()),
  /** How long its run took. */
  seconds: z.number(),
  /** The sum of the times of its run's calls. A reused call counts with the time that it first took. */
  callSeconds: z.number(),
  /** The folder of its saved run, from the eval's folder. */
  run: z.string().optional(),
});
/** One repetition of one case. */
export type EvalRow = z.infer<typeof rowSchema>;

const scoreSummarySchema = z.object({
  /** Of the cases' means. */
  mean: z.number(),
  /** A 95% confidence interval. Absent for a single case whose score is above 1. */
  interval: z.tuple([z.number(), z.number()]).optional(),
  /** How many cases have a score. */
  cases: count,
  /** For how many rows the scorer failed. Those are not in the mean. */
  errors: count,
  /** The models that the scorer asked. With any, its scores are model-labelled. */
  labelledBy: z.array(z.string()),
});
/** One scorer's mean over all cases, with its confidence interval. */
export type ScoreSummary = z.infer<typeof scoreSummarySchema>;

const scoreComparisonSchema = z.object({
  /** How many cases have this score on both sides. The rest is about those, in the repetitions that both have scored. */
  cases: count,
  mean: z.number(),
  baselineMean: z.number(),
  better: ids,
  worse: ids,
  /** The two-sided p-value of a paired permutation test. */
  p: z.number(),
  /** "unclear" unless `p` is below 0.05. */
  verdict: z.enum(["better", "worse", "unclear"]),
});
/** One scorer's results against the baseline, and whether the difference is significant. */
export type ScoreComparison = z.infer<typeof scoreComparisonSchema>;

const costSchema = usageSchema.extend({ callSeconds: z.number() });
/** Calls, tokens and cost, with the seconds spent in model calls. */
export type EvalCost = z.infer<typeof costSchema>;

const comparisonSchema = z.object({
  /** The baseline's folder from this eval's, and the id that its report had. */
  baseline: z.string(),
  baselineId: z.string(),
  /** How many cases are compared. */
  cases: count,
  /** The cases that are not compared: only one side has finished them, or their input or `expected` differs. */
  onlyHere: ids,
  onlyInBaseline: ids,
  changed: ids,
  scores: byScorer(scoreComparisonSchema),
  /** What one repetition of the compared cases costs on each side, without reuse and without scorers. */
  cost: costSchema,
  baselineCost: costSchema,
});
/** How an eval compares with its baseline, in scores and in cost. */
export type EvalComparison = z.infer<typeof comparisonSchema>;

export const reportFormat = { format: "troupe-eval", version: 1 } as const;

/** report.json. */
export const reportSchema = z.object({
  format: z.literal(reportFormat.format),
  version: z.literal(reportFormat.version),
  /** It stays the same when the eval is resumed. */
  id: z.string(),
  started: z.iso.datetime(),
  /** "running" is also that of an eval that was killed. "unavailable" means that a model could not be reached. */
  reason: z.enum(["running", "done", "budget", "waiting", "unavailable", "aborted", "failed"]),
  error: errorSchema.optional(),
  cases: count,
  repeat: count,
  /** How many rows have each status. */
  counts: z.record(statusSchema, count),
  /** How many rows had finished before this resume, and were not run again. */
  kept: count,
  /** For each scorer that has scored a row. */
  summaries: byScorer(scoreSummarySchema),
  /** All that the eval has paid for, over its resumes. */
  usage: usageSchema,
  /** The sums of the rows' `usage`, `scorerUsage` and `reused`. */
  runUsage: usageSchema,
  scorerUsage: usageSchema,
  reused: usageSchema,
  models: z.array(z.string()),
  /** How long it has taken, without the sessions that were killed. */
  seconds: z.number(),
  comparison: comparisonSchema.optional(),
  /** A sentence for each threshold that was missed, and for each other reason not to pass. */
  failures: z.array(z.string()),
  warnings: z.array(z.object({ code: z.string(), message: z.string() })),
});
/** The content of an eval's report.json. */
export type SavedEvalReport = z.infer<typeof reportSchema>;

/** What an eval found. Its rows are read with `readRows`. */
export interface EvalReport<Name extends string = string> extends SavedEvalReport {
  /** The mean of each score. It is NaN if no case was scored. */
  readonly scores: Readonly<Record<Name, number>>;
  /** Whether it is done, and has no `failures`. */
  readonly passed: boolean;
  /** Its folder. */
  readonly storage: string;
}

export function isScored({ status }: Pick<EvalRow, "status">): boolean {
  return status === "done" || status === "failed";
}
