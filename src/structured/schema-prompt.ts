import { isRecord } from "../util/json.js";
import { type JsonSchema, unionBranches } from "./json-schema.js";

const limits = {
  minimum: "at least #",
  exclusiveMinimum: "above #",
  maximum: "at most #",
  exclusiveMaximum: "below #",
  multipleOf: "a multiple of #",
  minLength: "at least # characters",
  maxLength: "at most # characters",
  minItems: "at least # items",
  maxItems: "at most # items",
};

/** Formats that need no pattern to be understood. */
const formats: Record<string, string> = {
  "date-time": "date-time as YYYY-MM-DDThh:mm:ssZ",
  date: "date as YYYY-MM-DD",
  duration: "ISO 8601 duration",
  ...Object.fromEntries(["email", "uuid", "uri", "ipv4", "ipv6", "hostname", "base64"].map((name) => [name, name])),
};

/** Describes a schema's constraints in words, apart from its type. */
export function describeConstraints(schema: JsonSchema): string[] {
  const { format, pattern, propertyNames } = schema;
  const form = Object.hasOwn(formats, String(format))
    ? [formats[String(format)]]
    : [format, pattern && `matching ${pattern}`];
  const keys = isRecord(propertyNames) ? describeConstraints(propertyNames) : [];
  return [
    ...Object.entries(limits).flatMap(([key, words]) =>
      key in schema ? [words.replace("#", String(schema[key]))] : [],
    ),
    ...form.filter(Boolean).map(String),
    ...keys.map((constraint) => `keys ${constraint}`),
  ];
}

/**
 * Renders a schema as the JSON that it describes, with placeholders for the values. Small models copy the keywords of a
 * JSON Schema and the values of an example. This form has neither, and is shorter than both.
 */
export function describeSchema(schema: JsonSchema): string {
  // A recursive schema cannot be rendered this way.
  return JSON.stringify(schema).includes('"$ref"')
    ? `a value of the JSON Schema ${JSON.stringify(schema)}`
    : render(schema);
}

function render(schema: JsonSchema): string {
  const branches = unionBranches(schema);
  const notes = [
    ...describeConstraints(schema),
    schema.description,
    Array.isArray(schema.examples) && `like ${schema.examples.map((example) => JSON.stringify(example)).join(" or ")}`,
  ].filter(Boolean);
  const shape =
    branches[0] === schema ? renderShape(schema) : branches.map(render).join(schema.allOf ? " and " : " or ");
  if (shape === undefined) return `<${[[schema.type ?? "any value"].flat().join(" or "), ...notes].join(", ")}>`;
  return notes.length > 0 ? `${shape} (${notes.join(", ")})` : shape;
}

function renderShape(schema: JsonSchema): string | undefined {
  const choices = "const" in schema ? [schema.const] : (schema.enum as unknown[] | undefined);
  if (choices) return choices.map((choice) => JSON.stringify(choice)).join(" or ");
  if (Array.isArray(schema.prefixItems)) return `[${schema.prefixItems.map(render).join(", ")}]`;
  if (isRecord(schema.items)) {
    const item = render(schema.items);
    // A list of bare placeholders looks so much like an answer that small models copy it.
    return /^<\w+>$/.test(item) ? `<list of ${item.slice(1, -1)}s>` : `[${item}, and so on]`;
  }
  if (schema.type !== "object") return undefined;
  const required = (schema.required as string[] | undefined) ?? [];
  const fields = Object.entries((schema.properties ?? {}) as Record<string, JsonSchema>).map(
    ([name, field]) => `${JSON.stringify(name)}: ${render(field)}${required.includes(name) ? "" : " (optional)"}`,
  );
  const key = isRecord(schema.propertyNames) && schema.propertyNames.enum ? render(schema.propertyNames) : "<name>";
  const others = isRecord(schema.additionalProperties)
    ? [`${key}: ${render(schema.additionalProperties)}, and so on`]
    : [];
  return `{${[...fields, ...others].join(", ")}}`;
}
