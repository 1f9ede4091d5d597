import type { z } from "zod";
import type { JsonSchema } from "../llm/provider.js";
import { describeIssues } from "../run/check.js";
import { isRecord, tryJson } from "../run/json.js";
import { type FoundJson, findJson } from "./find-json.js";
import { alignKeys, overlap, toJsonSchema } from "./json-schema.js";

export type Reading<T> = { readonly value: T; readonly repaired?: boolean } | { readonly problem: string };

/** How to ask for a typed answer, and how to read it. */
export interface Reader<T> {
  /** For a person's form. */
  readonly schema: JsonSchema;
  /** For the server's own schema mode. */
  readonly serverSchema: JsonSchema;
  /** For the prompt, since some servers ignore a schema without saying so. */
  readonly hint?: string;
  read(text: string): Promise<Reading<T>> | Reading<T>;
}

const readers = new WeakMap<z.ZodType, Reader<unknown>>();
/** Values that a schema has already produced. Parsing one again would apply its transforms twice. */
const lastParsed = new WeakMap<object, z.ZodType>();

export function wasParsedBy(value: unknown, schema: z.ZodType): boolean {
  return lastParsed.get(value as object) === schema;
}

export function readerOf<T>(schema: z.ZodType<T>): Reader<T> {
  const reader = readers.get(schema) ?? makeReader(schema);
  readers.set(schema, reader);
  return reader as Reader<T>;
}

function makeReader<T>(zod: z.ZodType<T>): Reader<T> {
  const schema = toJsonSchema(zod);
  // Servers take only an object at the top, so anything else is asked for as the field "value".
  const isWrapped = schema.type !== "object";
  const wrap = (inner: JsonSchema): JsonSchema => (isWrapped ? wrapped(inner) : inner);
  const examples = Array.isArray(schema.examples) ? schema.examples.map((example) => JSON.stringify(example)) : [];

  async function judge({ value: found, repaired }: Omit<FoundJson, "setApart">): Promise<Reading<T>> {
    if (isSchemaItself(found, schema)) return { problem: "That is the schema. Write the data that it describes." };
    const isEnvelope = isWrapped && isRecord(found) && Object.keys(found).join().toLowerCase() === "value";
    const value = alignKeys(isEnvelope ? Object.values(found)[0] : found, schema);
    if (examples.includes(JSON.stringify(value)))
      return { problem: "That is the example. Write your own answer to the request." };
    const result = await zod.safeParseAsync(value);
    if (!result.success) return { problem: describeIssues(result.error) };
    if (typeof result.data === "object" && result.data !== null) lastParsed.set(result.data, zod);
    return { value: result.data, repaired };
  }

  return {
    schema,
    serverSchema: wrap(toJsonSchema(zod, { forServer: true })),
    hint: `Answer with JSON alone, following this JSON Schema:\n${JSON.stringify(wrap(schema))}`,
    async read(text) {
      // Models put their drafts and examples first, and the answer last and on lines of its own.
      const found = findJson(text).reverse();
      const apart = found.filter(
        (json) => json.setApart && overlap(json.value, wrap(schema)) + overlap(json.value, schema) > 0,
      );
      const candidates =
        apart.length > 0 ? apart : found.sort((a, b) => overlap(b.value, schema) - overlap(a.value, schema));
      const bare = text
        .trim()
        .replace(/^```\w*\s|```$/g, "")
        .trim();
      const plain = isWrapped ? [tryJson(bare) ?? bare, bare].map((value) => ({ value, repaired: false })) : [];
      let first: Reading<T> | undefined;
      for (const candidate of [
        ...candidates,
        ...(found.some((json) => json.setApart && typeof json.value === "object") ? [] : plain),
      ]) {
        const reading = await judge(candidate);
        if ("value" in reading) return reading;
        first ??= reading;
      }
      return first ?? { problem: "It holds no complete JSON object." };
    },
  };
}

function wrapped(inner: JsonSchema): JsonSchema {
  const { $defs, ...value } = JSON.parse(JSON.stringify(inner).replaceAll('"$ref":"#"', '"$ref":"#/$defs/value"'));
  const isRecursive = JSON.stringify(inner).includes('"$ref":"#"');
  const definitions = isRecursive ? { ...$defs, value } : $defs;
  return {
    type: "object",
    properties: { value },
    required: ["value"],
    additionalProperties: false,
    ...(definitions && { $defs: definitions }),
  };
}

/** A small model may hand the schema back, which passes if every field is optional. */
function isSchemaItself(value: unknown, schema: JsonSchema): boolean {
  return (
    isRecord(value) &&
    value.type === "object" &&
    isRecord(value.properties) &&
    !Object.hasOwn(schema.properties ?? {}, "properties")
  );
}
