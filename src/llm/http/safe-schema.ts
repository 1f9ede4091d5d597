import { isRecord } from "../../run/json.js";
import type { JsonSchema, ToolSpec } from "../provider.js";

const risky = ["$schema", "pattern", "format", "propertyNames", "contentEncoding"];
const bounds = ["minLength", "maxLength", "minItems", "maxItems"];
const largestBound = 100;
const byName = ["properties", "$defs"];
const nested = ["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"];

/** Local servers compile a schema to a grammar, and crash on a pattern or a large bound. zod checks those afterwards. */
export function safeSchema(schema: JsonSchema): JsonSchema {
  const within = (part: unknown): unknown =>
    Array.isArray(part) ? part.map(within) : isRecord(part) ? safeSchema(part) : part;
  return Object.fromEntries(
    Object.entries(schema).flatMap(([key, value]) => {
      if (risky.includes(key) || (bounds.includes(key) && (value as number) > largestBound)) return [];
      if (!byName.includes(key)) return [[key, nested.includes(key) ? within(value) : value]];
      return [[key, Object.fromEntries(Object.entries(value as object).map(([name, part]) => [name, within(part)]))]];
    }),
  );
}

/** Tools in the form that OpenAI and Ollama share. */
export function functionsOf(tools: readonly ToolSpec[] | undefined): object[] | undefined {
  return tools?.map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters: { properties: {}, ...safeSchema(parameters) } },
  }));
}
