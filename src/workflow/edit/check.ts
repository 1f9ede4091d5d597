import { readWorkflow, type Unsaved, type WorkflowOptions } from "../load.js";
import type { PlacedFinding } from "./place.js";

const hidden = "the value of a variable causes a problem here. Values are not shown: save, and run troupe validate.";

/** The findings of `troupe validate` for a text at `path`. None has the value of a variable from outside the files. */
export function checkText(
  path: string,
  unsaved: Pick<Unsaved, "text" | "checkFile">,
  options: WorkflowOptions,
): PlacedFinding[] {
  const { findings, usesVariables } = readWorkflow(path, options, unsaved);
  if (!usesVariables || findings.length === 0) return findings;
  // A message may quote any part of a value. So it is shown only if it is the same without the values.
  const masked = readWorkflow(path, options, { ...unsaved, masksVariables: true }).findings;
  const keyOf = ({ file, line, pointer, code, message }: PlacedFinding): string =>
    JSON.stringify([file, line, pointer, code, code === "NEEDS_CONSENT" || message]);
  const safe = new Map(masked.map((finding) => [keyOf(finding), finding]));
  return findings.map((finding) => {
    const { severity, code, file, line, pointer } = finding;
    const where = file === path ? { line, pointer } : {};
    return { ...(safe.get(keyOf(finding)) ?? { code, file: path, ...where, message: hidden }), severity };
  });
}
