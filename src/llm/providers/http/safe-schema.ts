import { describeConstraints } from "../../../structured/schema-prompt.js";
import { isRecord } from "../../../util/json.js";
import type { JsonSchema, ToolSpec } from "../../provider.js";

const risky = ["$schema", "pattern", "format", "propertyNames", "contentEncoding"];
const bounds = ["minLength", "maxLength", "minItems", "maxItems"];
const maxBound = 100;
const byName = ["properties", "$defs", "definitions"];
const nested = ["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"];

/**
 * Local servers compile a schema to a grammar, and crash on a pattern or a large bound. zod checks those afterwards.
 * `inWords` puts them in the description.
 */
export function safeSchema(schema: JsonSchema, { inWords = false } = {}): JsonSchema {
  const within = (part: unknown): unknown =>
    Array.isArray(part) ? part.map(within) : isRecord(part) ? safeSchema(part, { inWords }) : part;
  const isRisky = ([key, value]: [string, unknown]): boolean =>
    risky.includes(key) || (bounds.includes(key) && (value as number) > maxBound);
  const entries = Object.entries(schema);
  const kept = entries
    .filter((entry) => !isRisky(entry))
    .map(([key, value]) => {
      if (!byName.includes(key)) return [key, nested.includes(key) ? within(value) : value];
      return [key, Object.fromEntries(Object.entries(value as object).map(([name, part]) => [name, within(part)]))];
    });
  const demands = inWords ? describeConstraints(Object.fromEntries(entries.filter(isRisky))).join(", ") : "";
  const description = schema.description ? `${schema.description} (${demands})` : demands;
  return { ...Object.fromEntries(kept), ...(demands !== "" && { description }) };
}

/** Tools in the form that OpenAI and Ollama share. */
export function toFunctions(tools: readonly ToolSpec[] | undefined): object[] | undefined {
  return tools?.map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters: { properties: {}, ...safeSchema(parameters, { inWords: true }) } },
  }));
}
