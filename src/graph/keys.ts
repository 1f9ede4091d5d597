import { z } from "zod";
import { align } from "../structured/align.js";
import { parseExactJson } from "../structured/big-integers.js";
import { zodTypeSchema } from "../structured/json-schema.js";
import { type ErrorCode, TroupeError } from "../util/errors.js";
import { isPlainObject, isRecord } from "../util/json.js";
import { check } from "../util/validate.js";

/** Named values. They must be JSON. */
export type Fields = Readonly<Record<string, unknown>>;

/** The names of fields: a list, or a map to each one's description or zod type. */
export type Keys = readonly string[] | Readonly<Record<string, string | z.ZodType>>;

export interface Key {
  readonly description?: string;
  readonly type?: z.ZodType;
  /** For an untyped field: the type to ask an agent for, because a later edge needs it. */
  readonly hint?: z.ZodType;
}
export type KeyMap = ReadonlyMap<string, Key>;

/** The field of an edge that names none. */
export const defaultKey = "message";
/** A loop's counters. They can be read inside it, and never written. */
export const counterKeys = ["current_iteration", "max_iterations"];

const nameSchema = z.string().regex(/^(?!__proto__$)\S(.*\S)?$/, "expected the name of a field");
export const keysSchema = z.union(
  [z.array(nameSchema), z.record(nameSchema, z.union([z.string(), zodTypeSchema]))],
  'expected a list of names, or { name: "its description" } or { name: zodType }',
);
export const fieldsSchema = z.record(z.string(), z.unknown(), "expected an object of named fields");

/** Like `check` with `fieldsSchema`, but faster for a plain object. It returns a shallow copy. */
export function checkRecord(value: unknown, what: string, code?: ErrorCode): Record<string, unknown> {
  const isSimple = isPlainObject(value) && !Object.hasOwn(value, "__proto__");
  return isSimple ? { ...value } : check(fieldsSchema, value, what, code);
}

export function toKeyMap(keys: Keys): KeyMap {
  if (Array.isArray(keys)) return new Map(keys.map((name) => [name, {}]));
  return new Map(
    Object.entries(keys).map(([name, key]) => [name, typeof key === "string" ? { description: key } : { type: key }]),
  );
}

/** For a name that is in several maps, the later description and type win. */
export function mergeKeys(maps: Iterable<KeyMap>): KeyMap {
  const merged = new Map<string, Key>();
  for (const map of maps)
    for (const [name, key] of map) merged.set(name, merged.has(name) ? { ...merged.get(name), ...key } : key);
  return merged;
}

/** A graph's input as it is typed on a command line: its fields as JSON, or else text. A big integer is kept as its digits. */
export function parseCommandInput(text: string): Fields | string {
  const json = align(parseExactJson(text), {});
  if (isRecord(json)) return json;
  if (!/^\s*\{/.test(text)) return text;
  // If it were treated as text, a typo in the JSON would silently drop every field but one.
  throw new TroupeError(
    "INVALID_ARGUMENT",
    "The input starts with {, and is not valid JSON. Check its quotes and commas.",
  );
}

export function pick(fields: Fields, names: Iterable<string>): Record<string, unknown> {
  const picked: Record<string, unknown> = {};
  for (const name of names) if (Object.hasOwn(fields, name)) picked[name] = fields[name];
  return picked;
}

export function toText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/** Each field under its name. */
export function toSections(fields: Fields): string[] {
  return Object.entries(fields).map(([name, value]) => `${name}:\n${toText(value)}`);
}

/** Fields as one text. A single field gets no label. */
export function fieldsToText(fields: Fields): string {
  const values = Object.values(fields);
  return values.length === 1 ? toText(values[0]) : toSections(fields).join("\n\n");
}
