import { z } from "zod";
import { looseName } from "../run/check.js";
import { TroupeError } from "../run/errors.js";
import { isRecord } from "../run/json.js";
import type { JsonSchema } from "./provider.js";

export const zodTypeSchema = z.custom<z.ZodType>(
  (given) => typeof given === "object" && given !== null && "_zod" in given && "safeParseAsync" in given,
  'expected a zod 4 schema: import { z } from "zod"',
);

/** What a model must write: the schema's input side. */
export function toJsonSchema(schema: z.ZodType): JsonSchema {
  const { $schema: _, ...json } = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema, path }) {
      const { type, coerce } = zodSchema._zod.def as { type: string; coerce?: boolean };
      if (["date", "bigint", "map", "set"].includes(type) && !coerce) {
        const remedy = "Use a type that JSON has, such as z.iso.date(), z.record() or z.array().";
        throw new TroupeError(
          "INVALID_ARGUMENT",
          `No answer can match z.${type}() at ${path.at(-1) ?? "the top"} of the schema. ${remedy}`,
        );
      }
      const node = jsonSchema as JsonSchema;
      for (const key of ["minimum", "maximum"]) {
        if (Math.abs(node[key] as number) === Number.MAX_SAFE_INTEGER) delete node[key];
      }
      if (node.type === "object" && node.properties) node.additionalProperties ??= false;
    },
  });
  return json;
}

/** The alternatives of a schema: the branches of a union, or else itself. */
export function branchesOf(schema: JsonSchema): JsonSchema[] {
  const branches = [schema.anyOf, schema.oneOf, schema.allOf].find(Array.isArray);
  return branches ? branches.flatMap(branchesOf) : [schema];
}

export function fieldsOf(schema: JsonSchema): string[] {
  return Object.keys(schema.properties ?? {});
}

/** How many of a value's keys are among these fields, whatever their case and separators. */
export function sharedKeys(value: unknown, fields: string[]): number {
  const names = fields.map(looseName);
  return isRecord(value) ? Object.keys(value).filter((key) => names.includes(looseName(key))).length : 0;
}

/** Renames keys that differ from the schema's only in case and separators, and reads null in an optional field as absent. */
export function alignKeys(value: unknown, schema: unknown, root = schema as JsonSchema, depth = 0): unknown {
  if (!isRecord(schema) || typeof value !== "object" || value === null || depth > 100) return value;
  const within = (item: unknown, part: unknown): unknown => alignKeys(item, part, root, depth + 1);
  if (typeof schema.$ref === "string") {
    const definitions = root.$defs as JsonSchema | undefined;
    return within(value, schema.$ref === "#" ? root : definitions?.[schema.$ref.replace("#/$defs/", "")]);
  }
  const branches = branchesOf(schema).filter(({ type }) => type !== "null");
  const fit = (branch: JsonSchema): number =>
    Array.isArray(value) ? Number(branch.type === "array") : sharedKeys(value, fieldsOf(branch));
  if (branches[0] !== schema) return within(value, branches.sort((a, b) => fit(b) - fit(a))[0]);
  if (Array.isArray(value)) {
    return value.map((item, index) => within(item, (schema.prefixItems as unknown[])?.[index] ?? schema.items));
  }

  const properties = new Map(Object.entries((schema.properties ?? {}) as Record<string, JsonSchema>));
  const missing = [...properties.keys()].filter((name) => !Object.hasOwn(value, name));
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) => {
      const name = properties.has(key) ? key : (missing.find((wanted) => looseName(wanted) === looseName(key)) ?? key);
      const field = properties.get(name);
      const isOptional = field && !(schema.required as string[] | undefined)?.includes(name);
      if (item === null && isOptional && !takesNull(field)) return [];
      return [[name, within(item, field ?? schema.additionalProperties)]];
    }),
  );
}

function takesNull(schema: JsonSchema): boolean {
  return branchesOf(schema).some(({ type }) => type === undefined || [type].flat().includes("null"));
}
