import { isRecord } from "../util/json.js";
import { looseName } from "../util/validate.js";
import { fitsNumber, isBigInteger } from "./big-integers.js";
import { fieldsOf, resolved, sharedKeys, type JsonSchema } from "./json-schema.js";

const deepestSchema = 12;
const mostBranches = 500;

/**
 * Fits a model's JSON to a schema: renames keys that differ only in case and separators, and reads null in an optional
 * field as absent. A big integer becomes its digits, unless a number can hold it or the reader `takesBigInts`.
 */
export function align(given: unknown, root: JsonSchema, { takesBigInts = false } = {}): unknown {
  const known = new Map<unknown, JsonSchema[]>();

  function branchesOf(schema: unknown): JsonSchema[] {
    if (!known.has(schema)) known.set(schema, alternativesOf(schema, root));
    return known.get(schema) as JsonSchema[];
  }

  function aligned(value: unknown, schema: unknown): unknown {
    const branches = branchesOf(schema);
    if (typeof value === "bigint" || (typeof value === "string" && isBigInteger(value)))
      return integer(value, branches);
    if (typeof value === "string") return choiceOf(value, branches);
    if (Array.isArray(value)) return value.map((item, index) => aligned(item, itemOf(branches, index)));
    if (!isRecord(value)) return value;
    const objects = branches.filter((branch) => allows(branch, "object"));
    const ranked = objects.map((branch) => ({ branch, faults: objects.length > 1 ? faultsOf(value, branch) : [] }));
    const best = ranked.sort((a, b) => compare(a.faults, b.faults))[0]?.branch ?? {};
    return Object.fromEntries(
      entriesOf(value, best).flatMap(({ name, item, field }) =>
        isAbsent(name, item, best) ? [] : [[name, aligned(item, field)]],
      ),
    );
  }

  function integer(value: bigint | string, branches: JsonSchema[]): unknown {
    const digits = String(value);
    const takesText = branches.some((branch) => allows(branch, "string"));
    const numeric = branches.filter((branch) => allows(branch, "number") || allows(branch, "integer"));
    if (numeric.length === 0 || (typeof value === "string" && takesText)) return digits;
    if (takesBigInts) return BigInt(digits);
    const wantsNumber = numeric.some((branch) => allows(branch, "number"));
    return fitsNumber(digits) && (wantsNumber || !takesText) ? Number(digits) : digits;
  }

  function isAbsent(name: string, item: unknown, object: JsonSchema): boolean {
    const field = item === null ? propertyOf(object, name) : undefined;
    return field !== undefined && !requiredOf(object).includes(name) && !takes(field, null);
  }

  /** Whether a schema accepts a value, judged only by its type, `enum` and `const`. */
  function takes(schema: unknown, value: unknown): boolean {
    const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
    const types = type === "number" || type === "bigint" ? ["number", "integer"] : [type];
    return branchesOf(schema).some(
      (branch) => types.some((each) => allows(branch, each)) && (choicesOf(branch)?.includes(value) ?? true),
    );
  }

  /** Counts the mismatches between an object and one branch of a union, by kind, most severe first. */
  function faultsOf(value: Record<string, unknown>, branch: JsonSchema): number[] {
    const entries = entriesOf(value, branch);
    const names = new Set(entries.map(({ name }) => name));
    const wrong = entries.filter(({ item, field }) => !takes(field, item));
    const absent = wrong.filter(({ name, item }) => isAbsent(name, item, branch));
    const filled = Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null));
    return [
      wrong.filter(({ item, field }) => item !== null && branchesOf(field).every(choicesOf)).length,
      requiredOf(branch).filter((name) => !names.has(name)).length + wrong.length - absent.length,
      -sharedKeys(filled, fieldsOf(branch)),
      absent.length,
    ];
  }

  return aligned(given, root);
}

/** The plain schemas that a value may match one of, with references followed and `allOf` merged. */
function alternativesOf(schema: unknown, root: JsonSchema, depth = 0): JsonSchema[] {
  if (!isRecord(schema) || depth > deepestSchema) return [{}];
  const within = (part: unknown): JsonSchema[] => alternativesOf(part, root, depth + 1);
  if (typeof schema.$ref === "string") return within(resolved(schema, root));
  const { anyOf, oneOf, allOf, nullable, ...own } = schema;
  const groups = [
    ...[anyOf, oneOf].filter(Array.isArray).map((options) => options.flatMap(within)),
    ...(Array.isArray(allOf) ? allOf.map(within) : []),
  ];
  const branches = groups.reduce(
    (all, group) => all.flatMap((branch) => group.map((other) => merged(branch, other))).slice(0, mostBranches),
    [own],
  );
  // OpenAPI's `nullable`, which many MCP servers use.
  return nullable === true ? [...branches, { type: "null" }] : branches;
}

function merged(first: JsonSchema, second: JsonSchema): JsonSchema {
  const properties = { ...(first.properties as object), ...(second.properties as object) };
  return { ...first, ...second, properties, required: [...requiredOf(first), ...requiredOf(second)] };
}

function itemOf(branches: JsonSchema[], index: number): unknown {
  const items = branches
    .filter((branch) => allows(branch, "array"))
    .map(({ prefixItems, items }) => [prefixItems, items].find(Array.isArray)?.[index] ?? items);
  return items.length === 1 ? items[0] : { anyOf: items };
}

function entriesOf(
  value: Record<string, unknown>,
  object: JsonSchema,
): { name: string; item: unknown; field: unknown }[] {
  const missing = fieldsOf(object).filter((name) => !Object.hasOwn(value, name));
  const others = [object.additionalProperties, ...Object.values(object.patternProperties ?? {})].find(isRecord);
  return Object.entries(value).map(([key, item]) => {
    const name = propertyOf(object, key)
      ? key
      : (missing.find((wanted) => looseName(wanted) === looseName(key)) ?? key);
    return { name, item, field: propertyOf(object, name) ?? others };
  });
}

/**
 * Matches a text to an enum value after Unicode normalization, since an accented letter may be one character or two.
 */
function choiceOf(text: string, branches: JsonSchema[]): unknown {
  const choices = branches.flatMap((branch) => choicesOf(branch) ?? []);
  if (choices.includes(text)) return text;
  return choices.find((choice) => typeof choice === "string" && choice.normalize() === text.normalize()) ?? text;
}

function compare(first: number[], second: number[]): number {
  return first.map((count, index) => count - (second[index] as number)).find(Boolean) ?? 0;
}

function allows({ type }: JsonSchema, name: string): boolean {
  return type === undefined || [type].flat().includes(name);
}

function choicesOf(schema: JsonSchema): unknown[] | undefined {
  return "const" in schema ? [schema.const] : Array.isArray(schema.enum) ? schema.enum : undefined;
}

function propertyOf({ properties }: JsonSchema, name: string): unknown {
  return isRecord(properties) && Object.hasOwn(properties, name) ? properties[name] : undefined;
}

function requiredOf({ required }: JsonSchema): string[] {
  return Array.isArray(required) ? required : [];
}
