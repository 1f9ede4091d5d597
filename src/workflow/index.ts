export type { Condition, Processor } from "./chart.js";
export { loadWorkflow, type WorkflowOptions } from "./load.js";
export type { Workflow, WorkflowRunOptions } from "./workflow.js";
