import { throwIfInvalid } from "../src/graph/execution.js";
import { Project } from "../src/studio/project.js";
import type { JobFlags } from "../src/studio/runs/job.js";
import { checkWorkflow, confinedTo } from "../src/studio/workflow-checks.js";
import { readWorkflow, toWorkflow } from "../src/workflow/load.js";
import type { Workflow } from "../src/workflow/workflow.js";
import { workflowOptions } from "./load.js";

/** A saved workflow, with the findings that the editor shows for it. */
export async function openWorkflow(file: string, flags: JobFlags) {
  const [project, options] = [new Project("."), await workflowOptions(flags)];
  const request = { file, untrusted: flags.pageVars };
  const findings = checkWorkflow(project, request, options);
  const read = (masksVariables: boolean) =>
    readWorkflow(file, options, { ...confinedTo(project, request), masksVariables });
  return {
    findings,
    /** Without the value of any variable from outside. */
    instruction: () => read(true).main?.graph.initial_instruction,
    load(): Workflow {
      throwIfInvalid(file, findings);
      return toWorkflow(file, read(false), options);
    },
  };
}
