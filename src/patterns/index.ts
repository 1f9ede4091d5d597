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
} from "./orchestrator-workers.js";
export { type Discussion, RoundTable, type RoundTableOptions } from "./round-table.js";
