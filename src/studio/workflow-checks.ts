import { checkText } from "../workflow/edit/check.js";
import type { PlacedFinding } from "../workflow/edit/place.js";
import type { ReadOptions, WorkflowOptions } from "../workflow/load.js";
import type { Project } from "./project.js";

/** A text in the editor, or with no `text` the saved file. */
export interface CheckRequest extends Pick<ReadOptions, "text" | "mayBeSubgraph" | "untrusted"> {
  readonly file: string;
}

const noConsent = "The page cannot allow this. Use troupe run, or give the address to troupe studio with --var.";

/** How the studio reads a workflow, which the page may have written. */
export function confinedTo(project: Project, request: CheckRequest): ReadOptions {
  return { ...request, sharesVars: true, checkFile: (file) => void project.resolve(file) };
}

/** The findings that the page may see. A warning that one of the user's keys would be exposed is an error here. */
export function checkWorkflow(project: Project, request: CheckRequest, options: WorkflowOptions): PlacedFinding[] {
  return checkText(request.file, confinedTo(project, request), options).map((finding) =>
    finding.code === "KEY_EXPOSED"
      ? { ...finding, severity: "error", message: `${finding.message} ${noConsent}` }
      : finding,
  );
}
