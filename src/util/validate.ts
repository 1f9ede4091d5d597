import { distance } from "fastest-levenshtein";
import { z } from "zod";
import { type ErrorCode, TroupeError } from "./errors.js";

export function functionOf<Shape>(): z.ZodCustom<Shape, Shape> {
  return z.custom<Shape>((given) => typeof given === "function", "expected a function");
}

/** A name without case or separators, so that `open_questions` and `Open questions` are the same. */
export function normalizeName(name: string): string {
  return name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_-]+/g, "");
}

/** The valid name that a mistyped one most likely meant, if any is close. */
export function nearest(name: string, valid: Iterable<string>): string | undefined {
  const typed = normalizeName(name);
  let best: string | undefined;
  let bestDistance = Math.max(2, Math.floor(typed.length / 3)) + 1;
  for (const candidate of valid) {
    const gap = distance(typed, normalizeName(candidate));
    if (gap < bestDistance) [best, bestDistance] = [candidate, gap];
  }
  return best;
}

export function didYouMean(name: string, valid: Iterable<string>): string {
  const match = nearest(name, valid);
  return match === undefined ? "" : ` Did you mean "${match}"?`;
}

/** Joins names for a message, and truncates a long list. */
export function listOf(names: Iterable<string>, max = 40): string {
  const all = [...names];
  if (all.length === 0) return "none";
  return all.slice(0, max).join(", ") + (all.length > max ? ` and ${all.length - max} more` : "");
}

export function describeIssues(error: z.ZodError): string {
  const issues = error.issues.map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  return issues.slice(0, 20).join("; ");
}

/** Validates external input. `what` names it in the error message, such as "team.run()". */
export function check<T>(schema: z.ZodType<T>, value: unknown, what: string, code: ErrorCode = "INVALID_ARGUMENT"): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new TroupeError(code, `${what}: ${describeIssues(result.error)}`);
}

/**
 * Validates an options object and refuses unknown keys, since an ignored `nRound` or `isHuman` costs money.
 * A subclass may pass options of its own along; with `extensible`, only another spelling of ours is refused.
 */
export function checkOptions<Schema extends z.ZodObject>(
  schema: Schema,
  options: unknown,
  what: string,
  { extensible = false } = {},
): z.output<Schema> {
  const checked = check(schema, options, what) as z.output<Schema>;
  for (const key of Object.keys(options as object)) {
    if (key in schema.shape) continue;
    const valid = Object.keys(schema.shape);
    if (extensible && !valid.some((name) => normalizeName(name) === normalizeName(key))) continue;
    const hint = didYouMean(key, valid) || ` It takes ${listOf(valid)}.`;
    throw new TroupeError("INVALID_ARGUMENT", `${what} has no option "${key}".${hint}`);
  }
  return checked;
}
