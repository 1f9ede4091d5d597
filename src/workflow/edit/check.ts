import { type ReadOptions, readWorkflow, type WorkflowOptions } from "../load.js";
import type { PlacedFinding } from "./place.js";

const hidden = "the value of a variable causes a problem here. Values are not shown: save, and run troupe validate.";

/** The findings of `troupe validate` for a text at `path`. None has the value of a variable from outside the files. */
export function checkText(path: string, how: ReadOptions, options: WorkflowOptions): PlacedFinding[] {
  const readMasked = () => readWorkflow(path, options, { ...how, masksVariables: true }).findings;
  let read: ReturnType<typeof readWorkflow>;
  try {
    read = readWorkflow(path, options, how);
  } catch {
    // This error may quote a value too. If it has another cause, it is thrown again here.
    readMasked();
    return [{ severity: "error", code: "INVALID_VALUE", file: path, message: hidden }];
  }
  const { findings, usesVariables } = read;
  if (!usesVariables || findings.length === 0) return findings;
  // A message may quote any part of a value. So it is shown only if it is the same without the values.
  const keyOf = ({ file, line, pointer, code, message }: PlacedFinding): string =>
    JSON.stringify([file, line, pointer, code, code === "NEEDS_CONSENT" || message]);
  const safe = new Map(readMasked().map((finding) => [keyOf(finding), finding]));
  return findings.map((finding) => {
    const { severity, code, file, line, pointer } = finding;
    const where = file === path ? { line, pointer } : {};
    return { ...(safe.get(keyOf(finding)) ?? { code, file: path, ...where, message: hidden }), severity };
  });
}
