export type { Flow } from "../graph/flow.js";
export type { EdgeCondition, EdgeProcessor } from "./compiled-workflow.js";
export { loadWorkflow, type WorkflowOptions } from "./load.js";
export type { Workflow, WorkflowDetails, WorkflowResult, WorkflowRunOptions } from "./workflow.js";
