import type { z } from "zod";
import { messageOf } from "../util/errors.js";
import { isRecord, tryJson } from "../util/json.js";
import { unfenced } from "../util/markdown/code-blocks.js";
import { describeIssues, listOf } from "../util/validate.js";
import { align } from "./align.js";
import { parseExactJson, stringifyExactJson } from "./big-integers.js";
import { escapeAdvice, type FoundJson, findJson, hasLabel } from "./find-json.js";
import {
  countSharedKeys,
  fieldNames,
  isFreeText,
  type JsonSchema,
  toDetailedSchema,
  toJsonSchema,
  unionBranches,
} from "./json-schema.js";
import { describeSchema } from "./schema-prompt.js";
import { validateReply } from "./validate-reply.js";

export type ReadResult<T> = { readonly value: T; readonly repaired?: boolean } | { readonly problem: string };

/** How to ask for a typed answer, and how to read it. */
export interface Reader<T> {
  /** For a person's form. */
  readonly schema?: JsonSchema;
  /** For the server's own schema mode. */
  readonly serverSchema?: JsonSchema;
  /** For the prompt, since some servers ignore a schema without saying so. */
  readonly hint?: string;
  read(text: string): Promise<ReadResult<T>> | ReadResult<T>;
  /** For a person's answer, which means what it says. By default `read`. */
  readTyped?(text: string): Promise<ReadResult<T>>;
}

const readers = new WeakMap<z.ZodType, Reader<unknown>>();

export function schemaReader<T>(schema: z.ZodType<T>): Reader<T> {
  const reader = readers.get(schema) ?? makeReader(schema);
  readers.set(schema, reader);
  return reader as Reader<T>;
}

/** For an answer in free form. */
export function customReader<T>(parse: (text: string) => T | Promise<T>): Reader<T> {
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
  const serverSchema = isWrapped ? wrapInObject(schema) : schema;
  const detailed = toDetailedSchema(zod);
  const template = describeSchema(isWrapped ? wrapInObject(detailed) : detailed);
  const branches = unionBranches(schema);
  const fields = [...branches.flatMap(fieldNames), ...(isWrapped ? ["value"] : [])];
  const takesAnyKeys = branches.some(
    (branch) => branch.type === undefined || (branch.type === "object" && fieldNames(branch).length === 0),
  );
  const takesList = branches.some(({ type }) => type === undefined || type === "array");
  // For a number or an enum, an example may well be the right answer.
  const examples = (Array.isArray(schema.examples) && !schema.enum ? schema.examples : [])
    .filter((example) => typeof example === "object" || typeof example === "string")
    .map(stringifyExactJson);

  /** Whether this JSON looks like an attempt at the answer, valid or not. */
  function isCandidate({ source, value, standsOut }: FoundJson): boolean {
    if (source.trimStart().startsWith("[") && !takesList) return false;
    if (value === undefined) return standsOut || fields.some((field) => source.includes(`"${field}"`));
    if (typeof value !== "object" || value === null || Object.keys(value).length === 0) return false;
    return Array.isArray(value) || takesAnyKeys || countSharedKeys(unwrap(value), fields) > 0;
  }

  /** A model may wrap the answer in a key of its own, or in "properties" as in the schema. */
  function unwrap(value: unknown): unknown {
    if (!isRecord(value) || (takesAnyKeys && !isWrapped)) return value;
    const inner = Object.values(value).filter((item) => typeof item === "object");
    const isLone = inner.length === 1 && (Object.keys(value).length === 1 || "properties" in value);
    return isLone && countSharedKeys(value, fields) === 0 && countSharedKeys(inner[0], fields) > 0 ? inner[0] : value;
  }

  async function validate(given: unknown, repaired: boolean): Promise<ReadResult<T>> {
    const value = align(given, detailed);
    if (examples.includes(stringifyExactJson(value)))
      return { problem: "That is the example. Write your own answer to the request." };
    return parse(value, repaired);
  }

  async function parse(value: unknown, repaired = false): Promise<ReadResult<T>> {
    const result = await validateReply(zod, value);
    if (!result.success) return { problem: describeIssues(result.error) };
    return { value: result.data, repaired };
  }

  async function firstValid(values: unknown[], repaired = false): Promise<ReadResult<T>> {
    const readings = await Promise.all(values.map((value) => validate(value, repaired)));
    return readings.find((reading) => "value" in reading) ?? (readings[0] as ReadResult<T>);
  }

  async function readCandidate({ value: found, repaired }: FoundJson): Promise<ReadResult<T>> {
    if (found === undefined)
      return { problem: `Its JSON is incomplete or broken. ${escapeAdvice}, and close every bracket.` };
    if (isTemplate(found, template)) return { problem: "That is the shape. Write the data that it describes." };
    const bare = unwrap(found);
    const isEnvelope = isWrapped && isRecord(bare) && Object.keys(bare).join().toLowerCase() === "value";
    // Try it without unwrapping too, since the schema may have a field "value" of its own.
    return firstValid(isEnvelope ? [Object.values(bare)[0], bare] : [bare], repaired);
  }

  async function read(text: string): Promise<ReadResult<T>> {
    const found = findJson(text);
    const candidates = [...new Map(found.filter(isCandidate).map((json) => [json.source, json])).values()];
    const results = await Promise.all(
      candidates.map(async (json) => ({ ...json, reading: await readCandidate(json) })),
    );
    const valid = results.filter(({ reading }) => "value" in reading);
    // Drafts come first, so an earlier answer never replaces an invalid last one. A short list of numbers is a
    // citation.
    const isCitation = ({ source, reading }: (typeof results)[number]): boolean =>
      /^\[[\d, ]{1,12}[\])]/.test(source) && "problem" in reading;
    const final = results.findLast(
      (json) => (json.standsOut || json.value === undefined) && !(valid.length > 0 && isCitation(json)),
    );
    // Later JSON inside a sentence may be a correction. That depends on the language, so the model is asked again.
    const conflicts = (json: FoundJson): boolean =>
      final !== undefined &&
      json.start > final.start &&
      stringifyExactJson(json.value) !== stringifyExactJson(final.value) &&
      !isExampleOrCitation(text, json) &&
      (hasLabel(text, final) || !isInSentence(text, json));
    if (final ? valid.some(conflicts) : valid.length > 1) return { problem: "It holds several answers. Give one." };
    const chosen = final ?? valid[0] ?? results.at(-1);
    if (chosen) return chosen.reading;

    const empty = found.findLast(({ source, endsLine }) => endsLine && /^\s*(\[\]|\{\s*\})\s*$/.test(source));
    if (empty && found.every(({ source }) => source === empty.source)) return readCandidate(empty);
    if (!isWrapped || found.some(({ value, standsOut }) => standsOut && isRecord(value))) {
      return { problem: `It holds no JSON object with the fields ${listOf(fields)}.` };
    }
    const bare = unfenced(text).trim();
    const [whole] = tryJson(bare) === undefined ? [] : findJson(bare);
    if (whole && whole.value === undefined) return readCandidate(whole);
    return firstValid(whole ? [whole.value, bare] : [bare], whole?.repaired);
  }

  async function readTyped(text: string): Promise<ReadResult<T>> {
    if (isFreeText(schema)) {
      const asNull = text === "null" && (await parse(null));
      return asNull && "value" in asNull ? asNull : parse(text);
    }
    const exact = await parse(tryJson(text) === undefined ? text : align(parseExactJson(text), detailed));
    return "value" in exact ? exact : read(text);
  }

  return { schema, serverSchema, read, readTyped, hint: `Answer with JSON alone, in this shape:\n${template}` };
}

function wrapInObject(inner: JsonSchema): JsonSchema {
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

/** Whether this is a subscript, a citation, or introduced as an example. Only English wording is recognised. */
function isExampleOrCitation(text: string, { start, source }: FoundJson): boolean {
  const before = text.slice(Math.max(0, start - 80), start);
  if (/^\[\d{1,2}\]$/.test(source) || (source.startsWith("[") && /[\w\])]$/.test(before))) return true;
  return /\b(like|such as|e\.g\.,?|range) `?$|\b(example|instance|compare|if|otherwise)\b[^.!?\n]*$/i.test(before);
}

/** Whether this is in the middle of a sentence or ends one, as an example would. */
function isInSentence(text: string, { start, source }: FoundJson): boolean {
  const end = start + source.length;
  return (
    /\p{L} `?$/u.test(text.slice(Math.max(0, start - 4), start)) && /^`?[.,]|^`? \S/.test(text.slice(end, end + 3))
  );
}

/** Whether a model copied the placeholders from the prompt. Next to real data, a bare `<string>` counts as data. */
function isTemplate(value: unknown, template: string): boolean {
  const collectLeaves = (part: unknown): unknown[] =>
    typeof part === "object" && part !== null ? Object.values(part).flatMap(collectLeaves) : [part];
  const leaves = collectLeaves(value);
  const copied = leaves.filter((leaf) => {
    const kind =
      typeof leaf === "string" && /^<(list of )?(string|integer|number|boolean)s?(?=[,>]| or null)/.exec(leaf)?.[0];
    // If the prompt has it in quotes, it is an enum value.
    return (
      kind &&
      /(>|> \(.*\))$/.test(leaf.slice(-300)) &&
      template.includes(kind) &&
      !template.includes(JSON.stringify(leaf))
    );
  });
  if (copied.length === 0) return false;
  // A copy of the template also contains such values, so they do not count as real data.
  const fillers = leaves.filter(
    (leaf) => !leaf || leaf === true || (typeof leaf === "string" && template.includes(JSON.stringify(leaf))),
  );
  return copied.some((leaf) => String(leaf).includes(" ")) || copied.length + fillers.length === leaves.length;
}
