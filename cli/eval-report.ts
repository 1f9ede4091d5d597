import type { EvalReport } from "../src/evals/index.js";
import type { EvalComparison, EvalCost, ScoreComparison } from "../src/evals/report/schema.js";
import { listOf } from "../src/util/validate.js";
import { describeUsage } from "./print.js";

const maxIds = 10;
const statusWords = { done: "done", failed: "failed", waiting: "waiting", unfinished: "unfinished", notRun: "not run" };

/** An eval's report as text. */
export function describeReport(report: EvalReport): string {
  const { cases, repeat, counts, kept, summaries, comparison, usage, reused, scorerUsage, seconds, models } = report;
  const statuses = Object.entries(statusWords).flatMap(([status, word]) => {
    const count = counts[status as keyof typeof counts];
    return count > 0 ? `${count} ${word}` : [];
  });
  const scores = Object.entries(summaries).map(([name, { mean, interval, cases, labelledBy }]) => [
    name,
    mean.toFixed(3),
    interval?.map((end) => end.toFixed(3)).join(" to ") ?? "",
    String(cases),
    labelledBy.length > 0 ? `model-labelled by ${listOf(labelledBy)}` : "",
  ]);
  const costs = [
    ["Paid", describeUsage(usage)],
    ...(reused.calls > 0 ? [["Reused", describeUsage(reused)]] : []),
    ...(scorerUsage.calls > 0 ? [["Scorers' share", describeUsage(scorerUsage)]] : []),
    ["Time", `${seconds.toFixed(1)} s`],
  ];
  const times = repeat > 1 ? `, ${repeat} times each` : "";
  return [
    `${countCases(cases)}${times}${models.length > 0 ? `, on ${listOf(models)}` : ""}: ${statuses.join(", ")}.` +
      (kept > 0 ? `\n${kept} had finished before this resume, and their tools were not run again.` : ""),
    scores.length > 0 && table([["Score", "Mean", "95% interval", "Cases"], ...scores]),
    table(costs),
    ...(comparison ? describeComparison(comparison) : []),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function describeComparison({ cases, scores, cost, baselineCost, ...unpaired }: EvalComparison): string[] {
  const compared = Object.entries(scores);
  const rows = compared.map(([name, score]) => [
    name,
    score.baselineMean.toFixed(3),
    score.mean.toFixed(3),
    String(score.better.length),
    String(score.worse.length),
    score.p < 0.001 ? "<0.001" : score.p.toFixed(3),
    describeVerdict(score),
  ]);
  const lists: [string, string[]][] = [
    ...compared.flatMap(([name, { better, worse }]): [string, string[]][] => [
      [`Better in ${name}`, better],
      [`Worse in ${name}`, worse],
    ]),
    ["Not compared, scored only now", unpaired.onlyHere],
    ["Not compared, scored only in the baseline", unpaired.onlyInBaseline],
    ["Not compared, since the case has changed", unpaired.changed],
  ];
  return [
    `Against the baseline, on ${countCases(cases)}:`,
    rows.length > 0 ? table([["Score", "Baseline", "Now", "Better", "Worse", "p"], ...rows]) : "",
    lists.flatMap(([title, ids]) => (ids.length > 0 ? `${title}: ${listOf(ids, maxIds)}` : [])).join("\n"),
    cases > 0
      ? `One run of these cases, without reuse:\n${table([
          ["Baseline", describeFullCost(baselineCost)],
          ["Now", describeFullCost(cost)],
        ])}`
      : "",
  ];
}

function describeVerdict({ verdict, better, worse }: ScoreComparison): string {
  if (verdict !== "unclear") return verdict;
  return better.length + worse.length === 0 ? "the same" : "may be noise";
}

function describeFullCost({ calls, inputTokens, outputTokens, cost, callSeconds }: EvalCost): string {
  const tokens = { inputTokens: Math.round(inputTokens), outputTokens: Math.round(outputTokens) };
  return `${describeUsage({ calls: Number(calls.toFixed(1)), ...tokens, cost })}, ${callSeconds.toFixed(1)} s in calls`;
}

function countCases(count: number): string {
  return `${count} ${count === 1 ? "case" : "cases"}`;
}

function table(rows: readonly string[][]): string {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(width(column)))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}
