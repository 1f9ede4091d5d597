import { z } from "zod";
import { isRecord, tryJson } from "../util/json.js";

const verdictSchema = z.object({
  approved: z.boolean(),
  reason: z.string().nullish(),
  arguments: z.unknown().optional(),
});

/** An answer to an approval or a review. Only `approved` decides, whatever the reason says. */
export interface Verdict {
  readonly approved: boolean;
  readonly reason?: string;
  /** What an approved tool is to be called with, in place of the model's arguments. Not yet validated. */
  readonly arguments?: unknown;
}

/** Parses a saved answer as the JSON of a verdict. Undefined for free text. */
export function parseVerdict(answer: string): Verdict | undefined {
  const { data } = verdictSchema.safeParse(tryJson(answer));
  return (
    data && {
      approved: data.approved,
      reason: data.reason?.trim() || undefined,
      arguments: data.arguments ?? undefined,
    }
  );
}

/** Whether an answer is a verdict that approves, `true` or a plain yes. "Yes, but..." is not one. */
export function isYes(answer: string): boolean {
  return (
    parseVerdict(answer)?.approved ??
    /^\s*(y|yes|ok|okay|true|approved?|confirm|continue|c)([\s,.!]+(please|thanks|thank you|go ahead|do it|looks good))*[.!]?\s*$/i.test(
      answer,
    )
  );
}

/** Says how to correct an answer such as `{ approve: true }`, which would otherwise count as a refusal. */
export function findVerdictProblem(answer: string): string | undefined {
  const given = tryJson(answer);
  if (!isRecord(given) || parseVerdict(answer)) return undefined;
  const looksLikeVerdict = Object.entries(given).some(([key, value]) => /approv/i.test(key) || value === true);
  return looksLikeVerdict ? 'write { "approved": true } or { "approved": false, "reason": "..." }' : undefined;
}
