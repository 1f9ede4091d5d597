export { sampleConfig } from "../config/sampling.js";
export type { Flow } from "../graph/flow.js";
export { type Attempt, type BestOfOptions, type BestOfResult, bestOf, type Score } from "./best-of.js";
export {
  type CodingTask,
  GeneratorVerifier,
  type GeneratorVerifierOptions,
  type VerifiedSolution,
} from "./generator-verifier.js";
export {
  type OrchestratedAnswer,
  OrchestratorWorkers,
  type OrchestratorWorkersOptions,
  type SubtaskResult,
} from "./orchestrator-workers.js";
export type { Pattern, PatternOptions } from "./pattern.js";
export { type Discussion, type Member, RoundTable, type RoundTableOptions, type Speech } from "./round-table.js";
export type { Language, TestCase, TestResult } from "./test-cases.js";
