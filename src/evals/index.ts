export type { CheckedCase, EvalCase } from "./cases/case.js";
export { evaluate, type OutputOf } from "./evaluate.js";
export type { EvalOptions, EvalProgress } from "./options.js";
export { readReport, readRows } from "./report/read.js";
export type {
  EvalComparison,
  EvalCost,
  EvalReport,
  EvalRow,
  SavedEvalReport,
  ScoreComparison,
  ScoreSummary,
} from "./report/schema.js";
export type { EvalToolCall } from "./sample/log.js";
export type { Scorer, ScorerInput, ScorerResult } from "./scorer.js";
export { command, contains, exact, type JudgeOptions, judge, type MatchOptions, matchesSchema } from "./scorers.js";
export type { EvalTarget, Evaluable } from "./target.js";
