import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { isRecord } from "../util/json.js";
import { normalizeName } from "../util/validate.js";
import { childSchemas, collectSchemas, getDef, type Schema } from "./zod-tree.js";

/** A JSON Schema, as a plain object. */
export type JsonSchema = Record<string, unknown>;

export const zodTypeSchema = z.custom<z.ZodType>(
  (given) => typeof given === "object" && given !== null && "_zod" in given && "safeParseAsync" in given,
  'expected a zod 4 schema: import { z } from "zod"',
);

const jsonForms = {
  date: { type: "string", format: "date-time" },
  bigint: { type: "string", pattern: "^-?\\d+$" },
  preprocessed: { anyOf: [{ type: "string" }, { type: "number" }] },
};

/** What a model must write: the schema's input side. It is part of a request's hash. */
export function toJsonSchema(schema: z.ZodType): JsonSchema {
  return convert(schema, {});
}

/** Like `toJsonSchema`, but also gives the JSON form of dates and bigints, which zod leaves out. */
export function toDetailedSchema(schema: z.ZodType): JsonSchema {
  const { $ref, ...rest } = convert(schema, jsonForms);
  // zod moves a schema that has an id to $defs, the outermost one too.
  return $ref === undefined ? rest : { ...resolveRef({ $ref }, rest), ...rest };
}

function convert(schema: z.ZodType, forms: Partial<typeof jsonForms>): JsonSchema {
  const impossible = new Set([...collectSchemas(schema, partsThatMustMatch)].filter(isNotJson));
  const { $schema: _, ...json } = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema, path }) {
      const { type, coerce } = getDef(zodSchema);
      if (impossible.has(zodSchema)) {
        const remedy = "Use a type that JSON has, such as z.iso.date(), z.coerce.bigint(), z.record() or z.array().";
        throw new TroupeError(
          "INVALID_ARGUMENT",
          `No answer can match z.${type}() at ${path.at(-1) ?? "the top"} of the schema. ${remedy}`,
        );
      }
      if (type === "date" || type === "bigint") Object.assign(jsonSchema, forms[coerce ? type : "preprocessed"]);
      const node = jsonSchema as JsonSchema;
      for (const key of ["minimum", "maximum"]) {
        if (Math.abs(node[key] as number) === Number.MAX_SAFE_INTEGER) delete node[key];
      }
      if (node.type === "object" && node.properties) node.additionalProperties ??= false;
    },
  });
  return json;
}

function isNotJson(schema: Schema): boolean {
  const { type, coerce } = getDef(schema);
  return ["date", "bigint", "map", "set"].includes(type) && !coerce;
}

/**
 * Skips what follows a preprocess, which does not get the raw JSON. A union needs only one option that JSON can match.
 */
function partsThatMustMatch(schema: Schema): Schema[] {
  const { type, in: first, options = [] } = getDef(schema);
  if (type === "pipe") return [first as Schema];
  const possible = options.filter((option) => !isNotJson(option) && getDef(option).type !== "null");
  return possible.length > 0 ? possible : childSchemas(schema);
}

/** The target of a local `$ref`, merged with the keywords next to the `$ref`. */
export function resolveRef({ $ref, ...rest }: JsonSchema, root: JsonSchema): JsonSchema {
  const keys = String($ref).split("/").slice(1);
  const target = keys.reduce<unknown>(
    (part, key) => Object(part)[key.replaceAll("~1", "/").replaceAll("~0", "~")],
    root,
  );
  return { ...(String($ref).startsWith("#") && isRecord(target) && target), ...rest };
}

/** The alternatives of a schema: the branches of a union, or else itself. */
export function unionBranches(schema: JsonSchema): JsonSchema[] {
  const branches = [schema.anyOf, schema.oneOf, schema.allOf].find(Array.isArray);
  return branches ? branches.flatMap(unionBranches) : [schema];
}

/** Whether a schema takes nothing but text of the writer's own, or null. */
export function isFreeText(schema: JsonSchema): boolean {
  const branches = unionBranches(schema);
  const types = branches.flatMap(({ type }) => type).filter((type) => type !== "null");
  const hasChoices = branches.some((branch) => "enum" in branch || "const" in branch);
  return types.length > 0 && types.every((type) => type === "string") && !hasChoices;
}

export function fieldNames(schema: JsonSchema): string[] {
  return Object.keys(schema.properties ?? {});
}

/** How many of a value's keys are among these fields, whatever their case and separators. */
export function countSharedKeys(value: unknown, fields: string[]): number {
  const names = fields.map(normalizeName);
  return isRecord(value) ? Object.keys(value).filter((key) => names.includes(normalizeName(key))).length : 0;
}
