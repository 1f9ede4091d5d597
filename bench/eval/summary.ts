import type { Attempt } from "./attempt.js";

export interface Row {
  readonly task: string;
  readonly single: Attempt;
  readonly company: Attempt;
}

type Totals = Record<"passed" | "calls" | "inputTokens" | "outputTokens" | "seconds", number>;

export interface Summary {
  readonly models: readonly string[];
  readonly tasksRun: number;
  readonly tasksChosen: number;
  readonly single: Totals;
  readonly company: Totals;
  /** For each verdict of the company's own, how its projects did in the hidden tests. */
  readonly verdicts: Record<string, { passed: number; failed: number }>;
  readonly tasks: readonly Row[];
}

export function summarize(rows: readonly Row[], tasksChosen: number): Summary {
  const verdicts: Summary["verdicts"] = {};
  for (const name of ["verified", "failing", "unverified"]) verdicts[name] = { passed: 0, failed: 0 };
  for (const { verdict = "no verdict", passed } of rows.map((row) => row.company)) {
    verdicts[verdict] ??= { passed: 0, failed: 0 };
    verdicts[verdict][passed ? "passed" : "failed"] += 1;
  }
  return {
    models: [...new Set(rows.flatMap((row) => [...row.single.models, ...row.company.models]))],
    tasksRun: rows.length,
    tasksChosen,
    single: totalsOf(rows.map((row) => row.single)),
    company: totalsOf(rows.map((row) => row.company)),
    verdicts,
    tasks: rows,
  };
}

function totalsOf(attempts: readonly Attempt[]): Totals {
  const sum = (part: (attempt: Attempt) => number): number => attempts.reduce((total, one) => total + part(one), 0);
  return {
    passed: sum(({ passed }) => Number(passed)),
    calls: sum(({ usage }) => usage.calls),
    inputTokens: sum(({ usage }) => usage.inputTokens),
    outputTokens: sum(({ usage }) => usage.outputTokens),
    seconds: Math.round(sum(({ seconds }) => seconds)),
  };
}
