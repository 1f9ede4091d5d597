import { takeStart } from "../../util/text.js";
import type { SavedEvalReport } from "./schema.js";
import { tolerance } from "./statistics.js";
import type { Tally } from "./tally.js";

/** What an eval must reach in order to pass. */
export interface Requirements {
  readonly scorers: Readonly<Record<string, unknown>>;
  readonly thresholds: Readonly<Record<string, number>>;
  readonly failIfWorse: boolean;
}

/** A sentence for each reason why an eval does not pass. */
export function findFailures(
  { summaries, comparison }: Pick<SavedEvalReport, "summaries" | "comparison">,
  { counts, scorerErrors }: Tally,
  { scorers, thresholds, failIfWorse }: Requirements,
): string[] {
  const failures: string[] = [];
  const rows = counts.done + counts.failed;
  // With scorers, a failed case is a 0 among the scores, and thresholds decide.
  if (counts.failed > 0 && (Object.keys(scorers).length === 0 || counts.done === 0))
    failures.push(`${counts.failed} of ${rows} runs failed.`);
  for (const [name, { count, message }] of scorerErrors)
    failures.push(
      `The scorer ${name} failed on ${count} of ${rows} runs, which its mean leaves out. The first error: ${takeStart(message, 200)}`,
    );
  for (const [name, { mean }] of Object.entries(summaries)) {
    const [threshold = 0, compared] = [thresholds[name], comparison?.scores[name]];
    if (mean < threshold - tolerance)
      failures.push(`${name} is ${Number(mean.toPrecision(6))}, below its threshold of ${threshold}.`);
    if (failIfWorse && !compared) failures.push(`${name} cannot be compared, since no case has it on both sides.`);
    if (failIfWorse && compared?.verdict === "worse") failures.push(`${name} is worse than in the baseline.`);
  }
  return failures;
}
