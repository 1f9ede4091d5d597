// A task split among workers who run side by side.
//   npx troupe run examples/patterns/orchestrator-workers.ts "Compare tea, coffee and cocoa"
import { OrchestratorWorkers } from "troupe/patterns";

export const idea = "Compare tea, coffee and cocoa in a few sentences.";
export default new OrchestratorWorkers({ maxSubtasks: 3 });
