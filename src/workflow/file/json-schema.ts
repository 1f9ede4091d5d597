import { z } from "zod";
import { fileSchema } from "./schema.js";

type Json = Record<string, unknown>;

const named = (name: string): Json => ({ $ref: `#/definitions/${name}` });

/** The format as JSON Schema, for editors. It is loosened to take empty values, variables and one thing for a list. */
export function workflowJsonSchema(): Json {
  const { definitions: own, ...strict } = z.toJSONSchema(fileSchema, { io: "input", target: "draft-7" }) as Json;
  const definitions: Json = {
    blank: { enum: [null, ""] },
    variable: { type: "string", pattern: "\\$\\{\\w+\\}" },
    numeral: { type: "string", pattern: "^-?[\\d.]+$|\\$\\{\\w+\\}" },
  };

  function loosened(schema: Json, key: string): Json {
    const { properties, additionalProperties, items, anyOf, oneOf, required = [], maximum, minimum } = schema;
    if (anyOf || oneOf)
      return { ...schema, oneOf: undefined, anyOf: ((anyOf ?? oneOf) as Json[]).map((part) => loosened(part, key)) };
    if (items) {
      let item = loosened(items as Json, key);
      // It is needed twice: in the list, and in its place.
      if (item.anyOf || item.properties) [definitions[key], item] = [item, named(key)];
      return either({ ...schema, items: item }, item, named("variable"));
    }
    if (properties) {
      const fields = Object.entries(properties as Record<string, Json>).map(([name, part]) => {
        const field = loosened(part, name);
        return [name, (required as string[]).includes(name) ? field : either(field, named("blank"))];
      });
      return { ...schema, properties: Object.fromEntries(fields) };
    }
    if (additionalProperties) return { ...schema, additionalProperties: loosened(additionalProperties as Json, key) };
    if (schema.enum || schema.type === "boolean") return either(schema, named("variable"));
    if (schema.type === "string" && !("const" in schema)) return { ...schema, type: ["string", "number", "boolean"] };
    if (schema.type !== "number" && schema.type !== "integer") return schema;
    const ifExplicit = (bound: unknown): unknown =>
      Math.abs(bound as number) < Number.MAX_SAFE_INTEGER ? bound : undefined;
    return either({ ...schema, minimum: ifExplicit(minimum), maximum: ifExplicit(maximum) }, named("numeral"));
  }

  for (const [name, schema] of Object.entries(own as Record<string, Json>)) definitions[name] = loosened(schema, name);
  return { title: "Troupe workflow", ...loosened(strict, ""), definitions };
}

function either({ description, default: defaultValue, ...schema }: Json, ...others: Json[]): Json {
  return {
    description,
    default: defaultValue,
    anyOf: [...((schema.anyOf as Json[] | undefined) ?? [schema]), ...others],
  };
}
