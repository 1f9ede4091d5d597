import { type ArmName, armNames } from "./arms.js";
import type { Result } from "./results.js";

type Totals = Record<"tasks" | "passed" | "calls" | "inputTokens" | "outputTokens" | "seconds", number>;

/** Over the tasks that both this arm and the single call have done. */
export interface Comparison {
  readonly tasks: number;
  readonly gained: number;
  readonly lost: number;
  /** The difference of the pass rates, in percentage points. */
  readonly points: number;
  /** Its tokens over the single call's. Left out if that used none. */
  readonly tokens?: number;
}

export interface Summary {
  readonly models: readonly string[];
  readonly tasksRun: number;
  readonly tasksChosen: number;
  readonly arms: Partial<Record<ArmName, Totals & { readonly againstSingle?: Comparison }>>;
  /** For each verdict of the company's own, how its projects did in the hidden tests. */
  readonly verdicts: Record<string, { passed: number; failed: number }>;
  readonly results: readonly Result[];
}

export function summarize(results: readonly Result[], tasksChosen: number): Summary {
  const of = (name: ArmName): Result[] => results.filter(({ arm }) => arm === name);
  const verdicts: Summary["verdicts"] = {};
  for (const name of ["verified", "failing", "unverified"]) verdicts[name] = { passed: 0, failed: 0 };
  for (const { verdict = "no verdict", passed } of of("company")) {
    verdicts[verdict] ??= { passed: 0, failed: 0 };
    verdicts[verdict][passed ? "passed" : "failed"] += 1;
  }
  const arms: Summary["arms"] = {};
  for (const name of armNames.filter((name) => of(name).length > 0))
    arms[name] = {
      ...sumResults(of(name)),
      againstSingle: name === "single" ? undefined : compare(of(name), of("single")),
    };
  return {
    models: [...new Set(results.flatMap(({ models }) => models))],
    tasksRun: new Set(results.map(({ task }) => task)).size,
    tasksChosen,
    arms,
    verdicts,
    results,
  };
}

function compare(results: readonly Result[], singles: readonly Result[]): Comparison | undefined {
  const pairs = results.flatMap((own) =>
    singles.filter(({ task }) => task === own.task).map((single) => ({ own, single })),
  );
  if (pairs.length === 0) return undefined;
  const gained = pairs.filter(({ own, single }) => own.passed && !single.passed).length;
  const lost = pairs.filter(({ own, single }) => !own.passed && single.passed).length;
  const tokensOf = (side: "own" | "single"): number =>
    pairs.reduce((sum, { [side]: { usage } }) => sum + usage.inputTokens + usage.outputTokens, 0);
  return {
    tasks: pairs.length,
    gained,
    lost,
    points: (100 * (gained - lost)) / pairs.length,
    tokens: tokensOf("single") > 0 ? tokensOf("own") / tokensOf("single") : undefined,
  };
}

function sumResults(results: readonly Result[]): Totals {
  const sum = (part: (result: Result) => number): number => results.reduce((total, one) => total + part(one), 0);
  return {
    tasks: results.length,
    passed: sum(({ passed }) => Number(passed)),
    calls: sum(({ usage }) => usage.calls),
    inputTokens: sum(({ usage }) => usage.inputTokens),
    outputTokens: sum(({ usage }) => usage.outputTokens),
    seconds: Math.round(sum(({ seconds }) => seconds)),
  };
}
