import { distance } from "fastest-levenshtein";
import { z } from "zod";
import type { RunValues } from "../../run/context/run-context.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import { shortHash } from "../../util/ids.js";
import { copyJson, isRecord } from "../../util/json.js";
import { check, listOf } from "../../util/validate.js";

/** One input to run, with what its scorers need. All of it must be JSON. */
export interface EvalCase<Input = unknown, Expected = unknown> {
  /** Pairs it with the same case of a baseline. By default a hash of its input. */
  readonly id?: string | number;
  /** What the target is run with, such as a team's idea or a graph's input. */
  readonly input: Input;
  /** The correct answer, for scorers that compare with one. */
  readonly expected?: Expected;
  /** The `context` of its run, over that of the eval. */
  readonly context?: Partial<RunValues["context"]>;
  /** Anything else. The other fields or columns of a file go here. */
  readonly metadata?: Readonly<Record<string, unknown>>;
}

/** A case that has been checked and has its id. It is frozen. */
export interface CheckedCase<Input = unknown, Expected = unknown> extends EvalCase<Input, Expected> {
  /** The given id as text, or else a hash of the input. */
  readonly id: string;
  /** The correct answer, for scorers that compare with one. */
  readonly expected: Expected;
  /** The case's other fields. Empty if it has none. */
  readonly metadata: Readonly<Record<string, unknown>>;
}

/** A case as it was written, and where, as in "line 3". */
export interface RawCase {
  readonly where: string;
  readonly value: unknown;
}

const maxCases = 100_000;
const fieldNames = ["id", "input", "expected", "context", "metadata"];
const fields = z.record(z.string(), z.unknown(), "expected an object of named fields");
const caseSchema = z.object({
  id: z.union([z.string().trim().max(200), z.number().transform(String)], "expected text or a number").optional(),
  input: z.union([z.string(), z.number().transform(String), fields], "expected text or an object"),
  expected: z.unknown().optional(),
  context: fields.optional(),
  metadata: fields.optional(),
});

/** The field of a case that a key or a column's title names, in any letter case. */
export function fieldNamed(key: string): string | undefined {
  const name = key.trim().toLowerCase();
  return fieldNames.includes(name) ? name : undefined;
}

export function caseError(source: string, where: string | undefined, message: string): TroupeError {
  return new TroupeError("INVALID_ARGUMENT", `${source}${where ? `, ${where}` : ""}: ${message}`);
}

/** Checks all cases, and gives each its id. `source` names their file in errors. */
export function checkCases(raw: readonly RawCase[], source: string): CheckedCase[] {
  if (raw.length === 0) throw caseError(source, undefined, "there are no cases.");
  if (raw.length > maxCases)
    throw caseError(source, undefined, `there are ${raw.length} cases, and the limit is ${maxCases}. Split them.`);
  const parsed = raw.map(({ where, value }) => ({ where, ...parseCase(value, source, where) }));
  const hasIds = parsed.some(({ id }) => id);
  const places = new Map<string, string>();
  const repeats = new Map<string, number>();
  return parsed.map(({ where, id, input, expected, context, metadata = {} }) => {
    if (hasIds && !id) throw caseError(source, where, "this case has no id, and others have one. Give it one too.");
    if (id && places.has(id))
      throw caseError(source, where, `the id "${id}" is also that of ${places.get(id)}. Give each case its own.`);
    if (id) places.set(id, where);
    const checked = { id: id || idFrom([input, context], repeats), input, expected, context, metadata };
    return copyJson(checked, `${source}, ${where}: the case`, { freeze: true });
  });
}

/** Not the row's number, which changes when a case is inserted above it. */
function idFrom(content: unknown, repeats: Map<string, number>): string {
  const hash = shortHash(JSON.stringify(content), 10);
  const count = (repeats.get(hash) ?? 0) + 1;
  repeats.set(hash, count);
  return count === 1 ? hash : `${hash}-${count}`;
}

function parseCase(value: unknown, source: string, where: string): z.output<typeof caseSchema> {
  if (!isRecord(value)) throw caseError(source, where, "a case must be an object with an input.");
  const known: Record<string, unknown> = {};
  const others: [string, unknown][] = [];
  for (const [key, field] of Object.entries(value)) {
    // Many data sets have a passage of text under the name "context".
    const name = fieldNamed(key) === "context" && field && !isRecord(field) ? undefined : fieldNamed(key);
    if (name && name in known) throw caseError(source, where, `"${name}" is there twice. Keep one.`);
    if (name) known[name] = name === "expected" ? field : (field ?? undefined);
    else others.push([key, field]);
  }
  const names = others.map(([key]) => key);
  if (known.input === undefined || (typeof known.input === "string" && known.input.trim() === "")) {
    const hint = "input" in known ? "Fill it in, or delete the case." : `Its fields are ${listOf(Object.keys(value))}.`;
    throw caseError(source, where, `this case has no input. ${hint}`);
  }
  const misspelt = "expected" in known ? undefined : names.find((key) => distance(key.toLowerCase(), "expected") <= 2);
  if (misspelt) throw caseError(source, where, `there is a field "${misspelt}". Did you mean "expected"?`);
  try {
    const checked = check(caseSchema, known, "this case is not valid");
    return { ...checked, metadata: { ...Object.fromEntries(others), ...checked.metadata } };
  } catch (error) {
    throw caseError(source, where, messageOf(error));
  }
}
