import { isRecord } from "../util/json.js";
import { normalizeName } from "../util/validate.js";
import { fitsNumber, isBigInteger } from "./big-integers.js";
import { countSharedKeys, fieldNames, type JsonSchema, resolveRef } from "./json-schema.js";

const maxSchemaDepth = 12;
const maxBranches = 500;

/**
 * Fits a model's JSON to a schema: renames keys that differ only in case and separators, and reads null in an optional
 * field as absent. A big integer becomes its digits, unless a number can hold it or the reader `takesBigInts`.
 */
export function align(given: unknown, root: JsonSchema, { takesBigInts = false } = {}): unknown {
  const known = new Map<unknown, JsonSchema[]>();

  function cachedBranches(schema: unknown): JsonSchema[] {
    if (!known.has(schema)) known.set(schema, expandBranches(schema, root));
    return known.get(schema) as JsonSchema[];
  }

  function alignValue(value: unknown, schema: unknown): unknown {
    const branches = cachedBranches(schema);
    if (typeof value === "bigint" || (typeof value === "string" && isBigInteger(value)))
      return alignInteger(value, branches);
    if (typeof value === "string") return matchEnumValue(value, branches);
    if (Array.isArray(value)) return value.map((item, index) => alignValue(item, itemSchema(branches, index)));
    if (!isRecord(value)) return value;
    const objects = branches.filter((branch) => allows(branch, "object"));
    const ranked = objects.map((branch) => ({
      branch,
      faults: objects.length > 1 ? countMismatches(value, branch) : [],
    }));
    const best = ranked.sort((a, b) => compare(a.faults, b.faults))[0]?.branch ?? {};
    return Object.fromEntries(
      matchFields(value, best).flatMap(({ name, item, field }) =>
        isAbsent(name, item, best) ? [] : [[name, alignValue(item, field)]],
      ),
    );
  }

  function alignInteger(value: bigint | string, branches: JsonSchema[]): unknown {
    const digits = String(value);
    const takesText = branches.some((branch) => allows(branch, "string"));
    const numeric = branches.filter((branch) => allows(branch, "number") || allows(branch, "integer"));
    if (numeric.length === 0 || (typeof value === "string" && takesText)) return digits;
    if (takesBigInts) return BigInt(digits);
    const wantsNumber = numeric.some((branch) => allows(branch, "number"));
    return fitsNumber(digits) && (wantsNumber || !takesText) ? Number(digits) : digits;
  }

  function isAbsent(name: string, item: unknown, object: JsonSchema): boolean {
    const field = item === null ? propertySchema(object, name) : undefined;
    return field !== undefined && !requiredFields(object).includes(name) && !accepts(field, null);
  }

  /** Whether a schema accepts a value, judged only by its type, `enum` and `const`. */
  function accepts(schema: unknown, value: unknown): boolean {
    const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
    const types = type === "number" || type === "bigint" ? ["number", "integer"] : [type];
    return cachedBranches(schema).some(
      (branch) => types.some((each) => allows(branch, each)) && (enumValues(branch)?.includes(value) ?? true),
    );
  }

  /** Counts the mismatches between an object and one branch of a union, by kind, most severe first. */
  function countMismatches(value: Record<string, unknown>, branch: JsonSchema): number[] {
    const entries = matchFields(value, branch);
    const names = new Set(entries.map(({ name }) => name));
    const wrong = entries.filter(({ item, field }) => !accepts(field, item));
    const absent = wrong.filter(({ name, item }) => isAbsent(name, item, branch));
    const filled = Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null));
    return [
      wrong.filter(({ item, field }) => item !== null && cachedBranches(field).every(enumValues)).length,
      requiredFields(branch).filter((name) => !names.has(name)).length + wrong.length - absent.length,
      -countSharedKeys(filled, fieldNames(branch)),
      absent.length,
    ];
  }

  return alignValue(given, root);
}

/** The plain schemas that a value may match one of, with references followed and `allOf` merged. */
function expandBranches(schema: unknown, root: JsonSchema, depth = 0): JsonSchema[] {
  if (!isRecord(schema) || depth > maxSchemaDepth) return [{}];
  const within = (part: unknown): JsonSchema[] => expandBranches(part, root, depth + 1);
  if (typeof schema.$ref === "string") return within(resolveRef(schema, root));
  const { anyOf, oneOf, allOf, nullable, ...own } = schema;
  const groups = [
    ...[anyOf, oneOf].filter(Array.isArray).map((options) => options.flatMap(within)),
    ...(Array.isArray(allOf) ? allOf.map(within) : []),
  ];
  const branches = groups.reduce(
    (all, group) => all.flatMap((branch) => group.map((other) => mergeSchemas(branch, other))).slice(0, maxBranches),
    [own],
  );
  // OpenAPI's `nullable`, which many MCP servers use.
  return nullable === true ? [...branches, { type: "null" }] : branches;
}

function mergeSchemas(first: JsonSchema, second: JsonSchema): JsonSchema {
  const properties = { ...(first.properties as object), ...(second.properties as object) };
  return { ...first, ...second, properties, required: [...requiredFields(first), ...requiredFields(second)] };
}

function itemSchema(branches: JsonSchema[], index: number): unknown {
  const items = branches
    .filter((branch) => allows(branch, "array"))
    .map(({ prefixItems, items }) => [prefixItems, items].find(Array.isArray)?.[index] ?? items);
  return items.length === 1 ? items[0] : { anyOf: items };
}

function matchFields(
  value: Record<string, unknown>,
  object: JsonSchema,
): { name: string; item: unknown; field: unknown }[] {
  const missing = fieldNames(object).filter((name) => !Object.hasOwn(value, name));
  const others = [object.additionalProperties, ...Object.values(object.patternProperties ?? {})].find(isRecord);
  return Object.entries(value).map(([key, item]) => {
    const name = propertySchema(object, key)
      ? key
      : (missing.find((wanted) => normalizeName(wanted) === normalizeName(key)) ?? key);
    return { name, item, field: propertySchema(object, name) ?? others };
  });
}

/**
 * Matches a text to an enum value after Unicode normalization, since an accented letter may be one character or two.
 */
function matchEnumValue(text: string, branches: JsonSchema[]): unknown {
  const choices = branches.flatMap((branch) => enumValues(branch) ?? []);
  if (choices.includes(text)) return text;
  return choices.find((choice) => typeof choice === "string" && choice.normalize() === text.normalize()) ?? text;
}

function compare(first: number[], second: number[]): number {
  return first.map((count, index) => count - (second[index] as number)).find(Boolean) ?? 0;
}

function allows({ type }: JsonSchema, name: string): boolean {
  return type === undefined || [type].flat().includes(name);
}

function enumValues(schema: JsonSchema): unknown[] | undefined {
  return "const" in schema ? [schema.const] : Array.isArray(schema.enum) ? schema.enum : undefined;
}

function propertySchema({ properties }: JsonSchema, name: string): unknown {
  return isRecord(properties) && Object.hasOwn(properties, name) ? properties[name] : undefined;
}

function requiredFields({ required }: JsonSchema): string[] {
  return Array.isArray(required) ? required : [];
}
