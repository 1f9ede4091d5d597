import { armNames, titles } from "./arms.js";
import type { Result } from "./results.js";
import type { Summary } from "./summary.js";

export function formatAttempt({ task, arm, passed, error, verdict, usage, seconds }: Result): string {
  const note = error ?? verdict;
  const outcome = `${passed ? "passed" : "failed"}${note ? ` (${note})` : ""}`;
  const calls = `${usage.calls} ${usage.calls === 1 ? "call" : "calls"}`;
  const tokens = usage.inputTokens + usage.outputTokens;
  return `${task.padEnd(15)} ${titles[arm].toLowerCase()}: ${outcome}, ${calls}, ${tokens} tokens, ${Math.round(seconds)} s`;
}

export function tablesOf({ models, tasksRun, tasksChosen, arms, verdicts }: Summary): string {
  const totals = [["", "Passed", "Calls", "Input tokens", "Output tokens", "Seconds"]];
  const comparisons = [["Against the single call", "Tasks", "Gained", "Lost", "Points", "Tokens"]];
  for (const name of armNames) {
    const arm = arms[name];
    if (!arm) continue;
    const figures = [arm.calls, arm.inputTokens, arm.outputTokens, arm.seconds].map(String);
    totals.push([titles[name], `${arm.passed} of ${arm.tasks}`, ...figures]);
    if (!arm.againstSingle) continue;
    const { tasks, gained, lost, points, tokens } = arm.againstSingle;
    const ratio = tokens === undefined ? "" : `${tokens.toFixed(1)}×`;
    const difference = `${points > 0 ? "+" : ""}${points.toFixed(1)}`;
    comparisons.push([titles[name], ...[tasks, gained, lost].map(String), difference, ratio]);
  }
  const said = Object.entries(verdicts).map(([verdict, { passed, failed }]) => [verdict, `${passed}`, `${failed}`]);
  const { passed: right = 0, failed: wrong = 0 } = verdicts.verified ?? {};
  return [
    `Ran ${tasksRun} of ${tasksChosen} tasks on ${models.join(", ") || "no model"}.`,
    models.length > 1 && "That is more than one model, so check that the arms can be compared.",
    table(totals),
    comparisons.length > 1 && table(comparisons),
    arms.company && table([["The company said", "Passed the hidden tests", "Failed them"], ...said]),
    arms.company && `"Verified" was wrong ${wrong} of ${right + wrong} times.`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** In Markdown, so that it can go into the docs as it is. */
function table([head = [], ...body]: readonly string[][]): string {
  const widths = head.map((title, at) => Math.max(title.length, ...body.map((row) => row[at]?.length ?? 0)));
  return [head, widths.map((width) => "-".repeat(width)), ...body]
    .map((row) => `| ${row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(" | ")} |`)
    .join("\n");
}
