import { z } from "zod";
import { fitsNumber, isBigInteger } from "./big-integers.js";
import { cloneSchema, collectSchemas, getDef, type Parser, type Schema, withDef } from "./zod-tree.js";

const guarded = new WeakMap<z.ZodType, z.ZodType>();

/** Validates what a model wrote. Unlike plain zod, it does not coerce null, and does not round a big integer. */
export function validateReply<T>(schema: z.ZodType<T>, value: unknown): Promise<z.ZodSafeParseResult<T>> {
  if (!guarded.has(schema))
    guarded.set(schema, [...collectSchemas(schema)].some(withoutCoercion) ? cloneSchema(schema, guard) : schema);
  return (guarded.get(schema) as z.ZodType<T>).safeParseAsync(value, { error: explain });
}

/** For a part that coerces its input, the same schema without coercion. */
function withoutCoercion(part: Schema): Schema | undefined {
  const { coerce, in: first, out } = getDef(part);
  if (coerce) return withDef(part, { coerce: false });
  const isPreprocess = first && getDef(first).type === "transform";
  return isPreprocess && out && getDef(out).type === "date" ? z.date() : undefined;
}

function guard(part: Schema, run: Parser): Parser {
  const strict = withoutCoercion(part);
  if (!strict) return run;
  const { type } = getDef(part);
  const wouldChange = (value: unknown): boolean =>
    value === null ||
    (type === "number" && isTooLarge(value)) ||
    (type === "bigint" && typeof value === "number" && !Number.isSafeInteger(value));
  return (payload, ctx) => (wouldChange(payload.value) ? strict._zod.run(payload, ctx) : run(payload, ctx));
}

function isTooLarge(value: unknown): boolean {
  return typeof value === "string" && isBigInteger(value) && !fitsNumber(value);
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  const isRefused = issue.code === "invalid_type" && issue.expected === "number" && isTooLarge(issue.input);
  return isRefused
    ? `${issue.input} is too large for a number field, which would round it. Do not round it yourself`
    : undefined;
}
