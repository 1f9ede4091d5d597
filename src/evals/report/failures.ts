import type { SavedEvalReport } from "./schema.js";
import { tolerance } from "./statistics.js";

/** What an eval must reach in order to pass. */
export interface Requirements {
  readonly scorers: Readonly<Record<string, unknown>>;
  readonly thresholds: Readonly<Record<string, number>>;
  readonly failIfWorse: boolean;
}

/** A sentence for each reason why an eval does not pass. */
export function findFailures(
  { summaries, comparison, counts }: Pick<SavedEvalReport, "summaries" | "comparison" | "counts">,
  { scorers, thresholds, failIfWorse }: Requirements,
): string[] {
  const failures: string[] = [];
  const rows = counts.done + counts.failed;
  // With scorers, a failed case is a 0 among the scores, and thresholds decide.
  if (counts.failed > 0 && (Object.keys(scorers).length === 0 || counts.done === 0))
    failures.push(`${counts.failed} of ${rows} runs failed.`);
  for (const [name, { mean, errors }] of Object.entries(summaries)) {
    const [threshold = 0, compared] = [thresholds[name], comparison?.scores[name]];
    if (errors > 0) failures.push(`The scorer ${name} failed on ${errors} of ${rows} runs, which count as 0.`);
    if (mean < threshold - tolerance)
      failures.push(`${name} is ${Number(mean.toPrecision(6))}, below its threshold of ${threshold}.`);
    if (failIfWorse && !compared) failures.push(`${name} cannot be compared, since no case has it on both sides.`);
    if (failIfWorse && compared?.verdict === "worse") failures.push(`${name} is worse than in the baseline.`);
  }
  return failures;
}
