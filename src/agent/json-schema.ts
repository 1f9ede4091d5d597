import { z } from "zod";
import type { JsonSchema } from "../llm/provider.js";
import { looseName } from "../run/check.js";
import { isRecord } from "../run/json.js";

/** Local servers compile a schema to a grammar, and crash on a pattern or on a large bound. */
const largestBound = 100;
const bounds = ["minLength", "maxLength", "minItems", "maxItems"];

/** What a model must write: the schema's input side. With `forServer`, only what every server can enforce. */
export function toJsonSchema(schema: z.ZodType, { forServer = false } = {}): JsonSchema {
  const { $schema: _, ...json } = z.toJSONSchema(schema, {
    io: "input",
    unrepresentable: "any",
    override({ jsonSchema }) {
      const node = jsonSchema as JsonSchema;
      for (const key of ["minimum", "maximum"])
        if (Math.abs(node[key] as number) === Number.MAX_SAFE_INTEGER) delete node[key];
      if (node.format || forServer) delete node.pattern;
      if (!forServer) return;
      for (const key of ["format", "propertyNames", "contentEncoding"]) delete node[key];
      for (const key of bounds) if ((node[key] as number) > largestBound) delete node[key];
      if (node.type === "object" && node.properties) node.additionalProperties ??= false;
    },
  });
  return json;
}

/** Renames keys that differ from the schema's only in case and separators, at every depth. */
export function alignKeys(value: unknown, schema: unknown, root = schema as JsonSchema, depth = 0): unknown {
  if (!isRecord(schema) || typeof value !== "object" || value === null || depth > 100) return value;
  const within = (item: unknown, part: unknown): unknown => alignKeys(item, part, root, depth + 1);
  if (typeof schema.$ref === "string") {
    return within(
      value,
      schema.$ref === "#" ? root : (root.$defs as JsonSchema | undefined)?.[schema.$ref.replace("#/$defs/", "")],
    );
  }
  const options = [schema.anyOf, schema.oneOf, schema.allOf].find(Array.isArray);
  if (options) return within(value, options.toSorted((a, b) => overlap(value, b) - overlap(value, a))[0]);
  if (Array.isArray(value))
    return value.map((item, index) => within(item, (schema.prefixItems as unknown[])?.[index] ?? schema.items));

  const properties = new Map(Object.entries(isRecord(schema.properties) ? schema.properties : {}));
  const missing = [...properties.keys()].filter((name) => !Object.hasOwn(value, name));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => {
      const name = properties.has(key) ? key : (missing.find((wanted) => looseName(wanted) === looseName(key)) ?? key);
      return [name, within(item, properties.get(name) ?? schema.additionalProperties)];
    }),
  );
}

/** How well a value's keys match one branch of a union. */
export function overlap(value: unknown, schema: JsonSchema): number {
  if (Array.isArray(value) || !isRecord(value)) return Number(schema.type === "array" && Array.isArray(value));
  const names = Object.keys(schema.properties ?? {}).map(looseName);
  return Object.keys(value).filter((key) => names.includes(looseName(key))).length + (schema.type === "null" ? -1 : 0);
}
