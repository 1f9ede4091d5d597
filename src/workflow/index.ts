export type { EdgeCondition, EdgeProcessor } from "./chart.js";
export { loadWorkflow, type WorkflowOptions } from "./load.js";
export type { Workflow, WorkflowDetails, WorkflowResult, WorkflowRunOptions } from "./workflow.js";
