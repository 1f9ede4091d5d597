import type { ChatCompletionFunctionTool } from "openai/resources/chat/completions";
import { describeConstraints } from "../../../structured/schema-prompt.js";
import { isRecord } from "../../../util/json.js";
import type { JsonSchema, ToolSpec } from "../../provider.js";
import type { Rules } from "./quirks.js";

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

export function toolParameters({ parameters }: ToolSpec): JsonSchema {
  return { properties: {}, ...safeSchema(parameters, { inWords: true }) };
}

/** Tools in the form that Chat Completions and Ollama share. */
export function toFunctions(tools: readonly ToolSpec[] | undefined): ChatCompletionFunctionTool[] | undefined {
  return tools?.map((tool) => ({
    type: "function",
    function: { name: tool.name, description: tool.description, parameters: toolParameters(tool) },
  }));
}

/** For the parameter that holds an answer to a schema, whatever an API calls it. */
export const schemaRules: Rules = {
  aliases: /response.format|output.(format|config)|schema|structured.output|json_validate_failed|grammar/i,
  ifLeftOut: "the prompt alone asks for JSON",
};

/** OpenAI enforces a schema only if every object is closed and every field required, and refuses any other as strict. */
export function isStrict(schema: JsonSchema): boolean {
  const { type, properties = {}, required = [], additionalProperties, items, anyOf = [], $defs = {} } = schema;
  const fields = Object.keys(properties as object);
  if (type === "object" && (additionalProperties !== false || fields.length !== (required as string[]).length))
    return false;
  if (["oneOf", "allOf", "prefixItems", "default", "not"].some((keyword) => keyword in schema)) return false;
  if (!["type", "anyOf", "$ref"].some((keyword) => keyword in schema)) return false;
  const inner = [
    ...Object.values(properties as object),
    items,
    ...(anyOf as unknown[]),
    ...Object.values($defs as object),
  ];
  return inner.filter(isRecord).every(isStrict);
}
