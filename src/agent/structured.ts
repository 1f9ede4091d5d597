import type { z } from "zod";
import { type FoundJson, findJson } from "../llm/find-json.js";
import { alignKeys, branchesOf, fieldsOf, sharedKeys, toJsonSchema } from "../llm/json-schema.js";
import type { JsonSchema } from "../llm/provider.js";
import { sketchOf } from "../llm/sketch.js";
import { describeIssues, listOf } from "../run/check.js";
import { messageOf } from "../run/errors.js";
import { isRecord, tryJson } from "../run/json.js";

export type Reading<T> = { readonly value: T; readonly repaired?: boolean } | { readonly problem: string };

/** How to ask for a typed answer, and how to read it. */
export interface Reader<T> {
  /** For a person's form. */
  readonly schema?: JsonSchema;
  /** For the server's own schema mode. */
  readonly serverSchema?: JsonSchema;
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

/** For an answer in free form. */
export function readerBy<T>(parse: (text: string) => T | Promise<T>): Reader<T> {
  return {
    async read(text) {
      try {
        return { value: await parse(text) };
      } catch (error) {
        return { problem: messageOf(error) };
      }
    },
  };
}

function makeReader<T>(zod: z.ZodType<T>): Reader<T> {
  const schema = toJsonSchema(zod);
  // Servers take only an object at the top, so anything else is asked for as the field "value".
  const isWrapped = schema.type !== "object";
  const serverSchema = isWrapped ? wrapped(schema) : schema;
  const branches = branchesOf(schema);
  const fields = [...branches.flatMap(fieldsOf), ...(isWrapped ? ["value"] : [])];
  const takesAnyKeys = branches.some(
    (branch) => branch.type === undefined || (branch.type === "object" && fieldsOf(branch).length === 0),
  );
  const takesList = branches.some(({ type }) => type === undefined || type === "array");
  const examples = Array.isArray(schema.examples) ? schema.examples.map((example) => JSON.stringify(example)) : [];

  /** Whether this has content that is meant as the answer, valid or not. */
  function isMeant({ source, value, standsOut }: FoundJson): boolean {
    if (source.trimStart().startsWith("[") && !takesList) return false;
    if (value === undefined) return standsOut || fields.some((field) => source.includes(`"${field}"`));
    if (typeof value !== "object" || value === null || Object.keys(value).length === 0) return false;
    return Array.isArray(value) || takesAnyKeys || sharedKeys(unwrapped(value), fields) > 0;
  }

  /** A model may put the answer under a name of its own, or where the schema had its "properties". */
  function unwrapped(value: unknown): unknown {
    if (!isRecord(value) || (takesAnyKeys && !isWrapped)) return value;
    const inner = Object.values(value).filter((item) => typeof item === "object");
    const isLone = inner.length === 1 && (Object.keys(value).length === 1 || "properties" in value);
    return isLone && sharedKeys(value, fields) === 0 && sharedKeys(inner[0], fields) > 0 ? inner[0] : value;
  }

  async function validate(given: unknown, repaired: boolean): Promise<Reading<T>> {
    const value = alignKeys(given, schema);
    if (examples.includes(JSON.stringify(value)))
      return { problem: "That is the example. Write your own answer to the request." };
    const result = await zod.safeParseAsync(value);
    if (!result.success) return { problem: describeIssues(result.error) };
    if (typeof result.data === "object" && result.data !== null) lastParsed.set(result.data, zod);
    return { value: result.data, repaired };
  }

  async function firstValid(values: unknown[], repaired = false): Promise<Reading<T>> {
    const readings = await Promise.all(values.map((value) => validate(value, repaired)));
    return readings.find((reading) => "value" in reading) ?? (readings[0] as Reading<T>);
  }

  async function judge({ value: found, repaired }: FoundJson): Promise<Reading<T>> {
    if (found === undefined) return { problem: "Its JSON is incomplete or broken." };
    if (isTemplate(found)) return { problem: "That is the shape. Write the data that it describes." };
    const bare = unwrapped(found);
    const isEnvelope = isWrapped && isRecord(bare) && Object.keys(bare).join().toLowerCase() === "value";
    // As it stands too, since the schema may have a field "value" of its own.
    return firstValid(isEnvelope ? [Object.values(bare)[0], bare] : [bare], repaired);
  }

  async function read(text: string): Promise<Reading<T>> {
    const found = findJson(text);
    const meant = [...new Map(found.filter(isMeant).map((json) => [json.source, json])).values()];
    const judged = await Promise.all(meant.map(async (json) => ({ ...json, reading: await judge(json) })));
    const valid = judged.filter(({ reading }) => "value" in reading);
    // Drafts come first, so an earlier answer never stands in for a bad last one. A short list is only a citation.
    const isCitation = ({ source, reading }: (typeof judged)[number]): boolean =>
      /^\[[\d, ]{1,12}[\])]/.test(source) && "problem" in reading;
    const final = judged.findLast(
      (json) => (json.standsOut || json.value === undefined) && !(valid.length > 0 && isCitation(json)),
    );
    if (!final && valid.length > 1) return { problem: "It holds several answers. Give one." };
    const chosen = final ?? valid[0] ?? judged.at(-1);
    if (chosen) return chosen.reading;

    const empty = found.findLast(({ source, endsLine }) => endsLine && /^\s*(\[\]|\{\s*\})\s*$/.test(source));
    if (empty && found.every(({ source }) => source === empty.source)) return judge(empty);
    if (!isWrapped || found.some(({ value, standsOut }) => standsOut && isRecord(value))) {
      return { problem: `It holds no JSON object with the fields ${listOf(fields)}.` };
    }
    const bare = text
      .trim()
      .replace(/^```\w*\s|```$/g, "")
      .trim();
    return firstValid(tryJson(bare) === undefined ? [bare] : [tryJson(bare), bare]);
  }

  return { schema, serverSchema, read, hint: `Answer with JSON alone, in this shape:\n${sketchOf(serverSchema)}` };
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

/** A small model may hand back the placeholders that it was shown, which pass as text. */
function isTemplate(value: unknown): boolean {
  return /"<(list of )?(string|integer|number|boolean)s?(, [^"]*| or null)?>( \([^"]*\))?"/.test(JSON.stringify(value));
}
