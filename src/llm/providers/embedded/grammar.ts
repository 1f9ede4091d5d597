import { z } from "zod";
import type { JsonSchema } from "../../provider.js";
import { either, integerGrammar, numberGrammar } from "./grammar-numbers.js";
import { patternGrammar } from "./grammar-patterns.js";

const count = z.int().nonnegative();
const schemas = z.array(z.unknown());
const keywords = z
  .object({
    $ref: z.string(),
    const: z.unknown(),
    enum: schemas,
    anyOf: schemas,
    oneOf: schemas,
    allOf: schemas,
    type: z.union([z.string().transform((type) => [type]), z.array(z.string())]),
    properties: z.record(z.string(), z.unknown()),
    required: z.array(z.string()),
    additionalProperties: z.unknown(),
    propertyNames: z.unknown(),
    items: z.unknown(),
    prefixItems: schemas,
    minItems: count,
    maxItems: count,
    minLength: count,
    maxLength: count,
    pattern: z.string(),
    format: z.string(),
    minimum: z.number(),
    maximum: z.number(),
    exclusiveMinimum: z.number(),
    exclusiveMaximum: z.number(),
  })
  .partial()
  // What cannot be read constrains nothing. The reply is validated afterwards.
  .catch({});
type Keywords = z.output<typeof keywords>;

/** llama.cpp unrolls counted repeats and refuses large ones. Larger bounds are left to validation. */
const maxCount = 1000;
/** What lies deeper is left to validation too. */
const maxDepth = 200;
const anyType = ["string", "number", "boolean", "null", "array", "object"];
const comma = '"," gap';
const commonRules = [
  String.raw`character ::= [^"\\\x00-\x1F\x7F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4})`,
  String.raw`gap ::= (" " | "\n" [ \t]{0,24})?`,
];
/** Formats for which zod writes no pattern, or one that a grammar cannot express. */
const formats = new Map([
  [
    "email",
    '[A-Za-z0-9_]{1,30} ([.+-] [A-Za-z0-9_]{1,30}){0,3} "@" ([A-Za-z0-9] [A-Za-z0-9-]{0,30} "."){1,3} [A-Za-z]{2,12}',
  ],
  [
    "uri",
    '[a-z]{2,10} "://" [A-Za-z0-9] [A-Za-z0-9.-]{0,80} (":" [1-9] [0-9]{0,3})? ([/?#] [A-Za-z0-9._~/?#@!$&()*+,;=:%-]{0,300})?',
  ],
]);

/**
 * A GBNF grammar for JSON of this shape. node-llama-cpp's own translation will not do: it reads `anyOf` as null,
 * makes optional properties required, and knows no bounds for numbers.
 */
export function grammarFor(schema: JsonSchema): string {
  return new GrammarWriter(schema).write();
}

class GrammarWriter {
  readonly #rules = [...commonRules];
  readonly #names = new Map<unknown, string>();
  #nextName = 0;
  #depth = 0;

  constructor(private readonly root: JsonSchema) {}

  write(): string {
    const start = this.#value(this.root);
    return `${[`root ::= ${start}`, ...this.#rules].join("\n")}\n`;
  }

  /** The name of the rule for a schema. It is known before the rule is written, so that schemas can be recursive. */
  #value(schema: unknown = true): string {
    if (this.#depth > maxDepth && schema !== true) return this.#value();
    let name = this.#names.get(schema);
    if (name === undefined) {
      name = `value-${this.#nextName++}`;
      this.#names.set(schema, name);
      this.#depth++;
      const body = this.#body(keywords.parse(schema));
      this.#depth--;
      this.#rules.push(`${name} ::= ${body}`);
    }
    return name;
  }

  #rule(body: string): string {
    const name = `part-${this.#nextName++}`;
    this.#rules.push(`${name} ::= ${body}`);
    return name;
  }

  #body(schema: Keywords): string {
    if (schema.$ref !== undefined) return this.#value(this.#resolve(schema.$ref));
    if (schema.const !== undefined) return literal(schema.const);
    if (schema.enum?.length) return either(schema.enum.map(literal));
    const choices = schema.anyOf ?? schema.oneOf;
    if (choices?.length) return either(choices.map((choice) => this.#value(choice)));
    if (schema.allOf) return this.#body(this.#merge(schema));
    const types = schema.type?.length ? schema.type : schema.properties ? ["object"] : anyType;
    return either(types.map((type) => this.#typed(type, schema)));
  }

  #resolve(reference: string): unknown {
    if (!reference.startsWith("#")) return true;
    let target: unknown = this.root;
    for (const step of reference.split("/").slice(1)) {
      const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
      target = typeof target === "object" && target !== null ? Reflect.get(target, key) : undefined;
    }
    return target;
  }

  /** Each part counts once, so that parts which refer to one another come to an end. */
  #merge({ allOf = [], ...own }: Keywords, seen = new Set<unknown>()): Keywords {
    let merged: Keywords = own;
    for (const entry of allOf) {
      const { $ref } = keywords.parse(entry);
      const target = $ref === undefined ? entry : this.#resolve($ref);
      if (seen.has(target) || seen.size > maxDepth) continue;
      seen.add(target);
      let part = keywords.parse(target);
      if (part.allOf) part = this.#merge(part, seen);
      const properties = (merged.properties || part.properties) && { ...merged.properties, ...part.properties };
      merged = { ...merged, ...part, properties, required: [...(merged.required ?? []), ...(part.required ?? [])] };
    }
    return merged;
  }

  #typed(type: string, schema: Keywords): string {
    switch (type) {
      case "object":
        return `"{" gap ${this.#members(schema)} "}"`;
      case "array":
        return `"[" gap ${this.#items(schema)} "]"`;
      case "string":
        return String.raw`"\"" ${characters(schema)} "\""`;
      case "integer":
        return integerGrammar(schema);
      case "number":
        return numberGrammar(schema);
      case "boolean":
        return '("true" | "false")';
      default:
        return '"null"';
    }
  }

  #members({ properties = {}, required = [], additionalProperties, propertyNames }: Keywords): string {
    const names = keywords.parse(propertyNames);
    const keys = [...new Set([...Object.keys(properties), ...required, ...(names.enum ?? []).map(String)])];
    if (keys.length === 0) {
      if (additionalProperties === false) return "";
      const key = this.#rule(String.raw`"\"" ${characters(names)} "\""`);
      const entry = `${key} ":" " "? ${this.#value(additionalProperties)}`;
      return `(${entry} (${comma} ${entry})* gap)?`;
    }

    // Built from the last key back: `rest` follows a member, and `first` is the same without the leading comma.
    const needed = new Set(required);
    let rest = "gap";
    let first = "";
    for (const key of keys.toReversed()) {
      const value = this.#value(Object.hasOwn(properties, key) ? properties[key] : additionalProperties);
      const member = `${literal(key)} ":" " "? ${value}`;
      const isRequired = needed.has(key);
      first = this.#rule(isRequired ? `${member} ${rest}` : `${member} ${rest} | ${first || '""'}`);
      rest = this.#rule(`(${comma} ${member})${isRequired ? "" : "?"} ${rest}`);
    }
    return first;
  }

  #items({ prefixItems = [], items, minItems, maxItems }: Keywords): string {
    const isClosed = items === false || (prefixItems.length > 0 && items === undefined);
    const max = isClosed ? prefixItems.length : maxItems;
    if (max === 0) return "";
    const min = minItems ?? prefixItems.length;
    const fixed = (prefixItems.length > 0 ? prefixItems : [items]).map((item) => this.#value(item));
    const more = repeat(Math.max(min - fixed.length, 0), max === undefined ? undefined : max - fixed.length);
    let list = max !== undefined && max <= fixed.length ? "" : `${this.#rule(`${comma} ${this.#value(items)}`)}${more}`;
    for (const [index, item] of [...fixed.entries()].reverse()) {
      list = `(${index === 0 ? `${item} ${list} gap` : `${comma} ${item} ${list}`})${index < min ? "" : "?"}`;
    }
    return list;
  }
}

function characters({ format = "", pattern, minLength = 0, maxLength }: Keywords): string {
  const shaped = formats.get(format) ?? (pattern === undefined ? undefined : patternGrammar(pattern));
  return shaped ?? `character${repeat(minLength, maxLength)}`;
}

function repeat(min: number, max: number | undefined): string {
  return `{${Math.min(min, maxCount)},${max === undefined || max > maxCount ? "" : Math.max(max, min)}}`;
}

/** GBNF for the JSON text of a value. Its string syntax is JSON's, for all that JSON text can contain. */
function literal(value: unknown): string {
  return JSON.stringify(JSON.stringify(value));
}
