import type { Usage } from "../src/index.js";
import type { Report } from "./documents.js";
import { bullets, sections } from "./text.js";

/** A report for a person: the verdict, the evidence for it, and where the work is. */
export function describeReport(
  { status, output, evidence, branch, files, start, fixes, notes }: Report,
  place: string,
  { calls, inputTokens, outputTokens, cost }: Usage,
): string {
  const after = fixes > 0 ? ` after ${fixes} ${fixes === 1 ? "fix" : "fixes"}` : "";
  const headline = { verified: `Verified${after}.`, failing: `Failing${after}.`, unverified: "Unverified." }[status];
  const indented = (text: string): string => text.replace(/^/gm, " ".repeat(4));
  const checks = evidence.flatMap(({ check, status, summary, command, output }) => [
    `${`[${status}]`.padEnd(13)}${check}: ${summary}`,
    ...(command ? [indented(`$ ${command}`)] : []),
    ...(output && status !== "passed" ? [indented(output)] : []),
  ]);
  const price = cost === null ? "unknown" : `$${cost.toFixed(4)}`;
  const rows = [
    ["Project", branch ? `${place}, on the branch ${branch}` : place],
    ["Start", start],
    ["Files", files.join(", ")],
    ["Cost", `${price} (${calls} calls, ${inputTokens} tokens in, ${outputTokens} out)`],
  ];
  return sections(
    headline,
    checks.length > 0 ? checks.join("\n") : status !== "verified" && output,
    rows.flatMap(([name, value]) => (value ? `${`${name}:`.padEnd(9)}${value}` : [])).join("\n"),
    bullets(notes),
  );
}
