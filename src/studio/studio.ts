import type { InspectorOptions } from "../inspector/watched-run.js";
import type { WorkflowOptions } from "../workflow/load.js";
import type { Project } from "./project.js";

/** What the studio's routes work with. */
export interface Studio extends InspectorOptions {
  readonly project: Project;
  /** From `--var` and `--functions`, for every workflow. */
  readonly workflowOptions: WorkflowOptions;
}
