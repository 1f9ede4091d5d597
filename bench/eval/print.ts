import type { Attempt } from "./attempt.js";
import type { Row, Summary } from "./summary.js";

export function lineOf({ task, single, company }: Row): string {
  return `${task.padEnd(16)}single call: ${outcomeOf(single).padEnd(26)} company: ${outcomeOf(company)}`;
}

function outcomeOf({ passed, error, verdict, usage, seconds }: Attempt): string {
  const note = error ?? verdict;
  const calls = `${usage.calls} ${usage.calls === 1 ? "call" : "calls"}`;
  return `${passed ? "passed" : "failed"}${note ? ` (${note})` : ""}, ${calls}, ${Math.round(seconds)} s`;
}

export function tablesOf({ models, tasksRun, tasksChosen, single, company, verdicts }: Summary): string {
  const arms = Object.entries({ "Single call": single, Company: company }).map(([name, totals]) => [
    name,
    `${totals.passed} of ${tasksRun}`,
    ...[totals.calls, totals.inputTokens, totals.outputTokens, totals.seconds].map(String),
  ]);
  return [
    `Ran ${tasksRun} of ${tasksChosen} tasks on ${models.join(", ") || "no model"}.`,
    table([["", "Passed", "Calls", "Input tokens", "Output tokens", "Seconds"], ...arms]),
    table([
      ["The company said", "Passed the hidden tests", "Failed them"],
      ...Object.entries(verdicts).map(([verdict, { passed, failed }]) => [verdict, `${passed}`, `${failed}`]),
    ]),
  ].join("\n\n");
}

/** In Markdown, so that it can go into the docs as it is. */
function table([head = [], ...body]: readonly string[][]): string {
  const widths = head.map((title, at) => Math.max(title.length, ...body.map((row) => row[at]?.length ?? 0)));
  return [head, widths.map((width) => "-".repeat(width)), ...body]
    .map((row) => `| ${row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(" | ")} |`)
    .join("\n");
}
