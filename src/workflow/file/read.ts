import { z } from "zod";
import { takeStart } from "../../util/text.js";
import { didYouMean, listOf, nearest, normalizeName } from "../../util/validate.js";
import { entriesOf, type Item, isEmpty, keysIn, missingField, sourceText, TypedScalar, toPlain } from "./item.js";
import type { Report, SourceLocation } from "./report.js";
import { edgeSchema, maxNameLength, nodeSchema, storeSchema } from "./schema.js";

interface ReadPosition extends SourceLocation {
  /** The keys that lead here, from the node or edge. */
  readonly path: readonly string[];
  /** The map around the one that is being read. */
  readonly outer?: { readonly schema: z.ZodObject; readonly entries: ReadonlyMap<string, Item> };
}

/** The fields that may contain an API key. Where it is sent is checked together with the address. */
const keyFields =
  /^(config|(graph\.|config\.config\.)?memory\.config(\.embedding)?)\.(api_key|base_url)$|^config\.tooling\.config\.(server|headers|env|args)\b/;
const booleanSchema = z.stringbool();

/**
 * Reads items by a schema, leniently: keys and choices in any case, numbers and booleans with or without quotes,
 * a single value for a list, and an empty value for none. It reports each problem and continues without that value.
 */
export class Reader {
  readonly #report: Report;

  constructor(report: Report) {
    this.#report = report;
  }

  read<T>(schema: z.ZodType<T>, item: Item): T | undefined {
    return this.#read(schema, { item, path: [] }) as T | undefined;
  }

  #read(schema: z.core.$ZodType, position: ReadPosition): unknown {
    const { item } = position;
    const isAbsent = isEmpty(item);
    if (schema instanceof z.ZodOptional) return isAbsent ? undefined : this.#read(schema.unwrap(), position);
    if (schema instanceof z.ZodNullable) return item.value === null ? null : this.#read(schema.unwrap(), position);
    if (schema instanceof z.ZodLazy) return this.#read(schema.unwrap(), position);
    if (schema instanceof z.ZodPrefault)
      return this.#read(schema.unwrap(), isAbsent ? { ...position, item: { ...item, value: new Map() } } : position);
    if (schema instanceof z.ZodDefault) {
      const takesNull = item.value === null && schema.unwrap() instanceof z.ZodNullable;
      const value = isAbsent && !takesNull ? undefined : this.#read(schema.unwrap(), position);
      return value === undefined ? schema.def.defaultValue : value;
    }
    if (schema instanceof z.ZodUnknown) return this.#plain(position);
    if (schema === nodeSchema) return this.#node(position);
    if (schema === storeSchema) return this.#store(position);
    if (schema === edgeSchema) return this.#object(edgeSchema, edgePosition(position));
    if (schema instanceof z.ZodDiscriminatedUnion) return this.#variant(schema.options as z.ZodObject[], position);
    // The only other unions are of a short form and a long one.
    if (schema instanceof z.ZodUnion)
      return this.#read(schema.options[Number(item.value instanceof Map)] as z.ZodType, position);
    if (schema instanceof z.ZodObject) return this.#object(schema, position);
    if (schema instanceof z.ZodArray) return this.#list(schema.element, position);
    if (schema instanceof z.ZodRecord) return this.#record(schema.valueType, position);
    return this.#scalar(schema as z.ZodType, position);
  }

  #refuse(position: ReadPosition, problem: string): undefined {
    return this.#report.error(position, "INVALID_VALUE", `${position.path.join(".") || "this"} ${problem}`);
  }

  #warnOfKeys(position: ReadPosition): void {
    const path = position.path.join(".");
    for (const name of keyFields.test(path) ? [] : keysIn(position.item))
      this.#report.warn(
        position,
        "KEY_EXPOSED",
        `${path} holds \${${name}}, so a model may be sent it. Unless you mean that, take it out.`,
      );
  }

  #plain(position: ReadPosition): unknown {
    this.#warnOfKeys(position);
    return toPlain(position.item);
  }

  #scalar(schema: z.ZodType, position: ReadPosition): unknown {
    const { value, keys: [secret] = [] } = position.item;
    const source = value === null ? "" : sourceText(position.item);
    if (source === undefined)
      return this.#refuse(
        position,
        `must be one value, not a ${Array.isArray(value) ? "list" : "map"}. If it is text, put it in quotes.`,
      );
    const shown = secret ? `\${${secret}}` : takeStart(source, 60);
    if (secret && position.path.at(-1) === "id")
      return this.#refuse(position, `holds ${shown}, and ids are shown and saved. Take it out.`);
    this.#warnOfKeys(position);

    if (schema instanceof z.ZodEnum) {
      const choices = schema.options.map(String);
      const hint = (): string => didYouMean(shown, choices) || ` It takes ${listOf(choices)}.`;
      return matching(source, choices) ?? this.#refuse(position, `cannot be "${shown}".${hint()}`);
    }
    if (schema instanceof z.ZodBoolean)
      return (
        booleanSchema.safeParse(source.trim()).data ?? this.#refuse(position, `must be true or false, not "${shown}".`)
      );
    let given: string | number = source;
    if (schema instanceof z.ZodNumber) {
      given =
        value instanceof TypedScalar && typeof value.value === "number"
          ? value.value
          : Number(source.trim() || Number.NaN);
      if (!Number.isFinite(given)) return this.#refuse(position, `must be a number, such as 3 or 0.5, not "${shown}".`);
    }
    const { data, error } = schema.safeParse(given);
    return error ? this.#refuse(position, `is "${shown}", but ${error.issues[0]?.message}.`) : data;
  }

  #list(element: z.core.$ZodType, position: ReadPosition): unknown[] {
    const { item } = position;
    const values: unknown[] = [];
    const kept: Item[] = [];
    const parts: readonly Item[] = Array.isArray(item.value) ? item.value : [item];
    for (const part of parts) {
      const value =
        part.value === null ? undefined : this.#read(element, { ...position, item: part, outer: undefined });
      if (value === undefined) continue;
      values.push(value);
      kept.push(part);
    }
    const hasGaps = kept.length < parts.filter(({ value }) => value !== null).length;
    this.#report.register(values, { ...position, item: { ...item, value: kept }, hasGaps });
    return values;
  }

  #entries(position: ReadPosition, example: string): ReadonlyMap<string, Item> | undefined {
    if (position.item.value instanceof Map) return position.item.value;
    return this.#refuse(position, `must be a map of indented "key: value" lines, such as "${example}: ...".`);
  }

  #record(element: z.core.$ZodType, position: ReadPosition): object | undefined {
    const entries = this.#entries(position, "NAME");
    const read = ([key, item]: [string, Item]): unknown[] => [
      key,
      this.#read(element, { ...position, item, path: [...position.path, key] }),
    ];
    return entries && Object.fromEntries([...entries].map(read));
  }

  #variant(options: readonly z.ZodObject[], position: ReadPosition): object | undefined {
    const entries = this.#entries(position, "type");
    if (!entries) return undefined;
    const types = options.map(({ shape }) => (shape.type as z.ZodLiteral<string>).value);
    const item = findField(entries, "type");
    if (!item) return this.#refuse(position, `needs a type, one of ${listOf(types)}.`);
    const type = this.#scalar(z.enum(types), { ...position, item, path: [...position.path, "type"] });
    const schema = options[types.indexOf(type as string)];
    return schema && this.#object(schema, position);
  }

  #node(position: ReadPosition): object | undefined {
    const id = textIn(position.item, "id");
    const own = { item: position.item, path: [], node: id, subject: id === undefined ? "a node" : `node "${id}"` };
    const node = this.#variant(nodeSchema.options, own);
    if (node || id === undefined) return node;
    // An invalid node becomes a passthrough, so that its edges can still be checked.
    const placeholder = { id, type: "passthrough", context_window: 0, log_output: true, config: {} };
    this.#report.register(placeholder, own);
    return placeholder;
  }

  #store(position: ReadPosition): object | undefined {
    const [store, name] = [this.#variant(storeSchema.options, position), textIn(position.item, "name")];
    if (store || name === undefined) return store;
    // So that the nodes that refer to it are not reported too.
    const placeholder = { name, type: "blackboard", config: { max_items: 1 } };
    this.#report.register(placeholder, position);
    return placeholder;
  }

  #object(schema: z.ZodObject, position: ReadPosition): object | undefined {
    const entries = this.#entries(position, Object.keys(schema.shape)[0] ?? "key");
    if (!entries) return undefined;
    const { known, others } = this.#partitionKeys(schema, entries, position);
    const result: Record<string, unknown> = {};
    let isWhole = true;
    for (const [key, field] of Object.entries<z.ZodType>(schema.shape)) {
      const item = known.get(key);
      const isRequired = field._zod.optin === undefined;
      const path = [...position.path, key];
      if (field instanceof z.ZodLiteral) result[key] = field.value;
      else if (isRequired && isEmpty(item))
        this.#report.error(
          { ...position, item: item ?? missingField(position.item, key) },
          "MISSING_FIELD",
          `${path.join(".")} is missing. Add it.`,
        );
      else {
        const empty = { ...missingField(position.item, key), value: "" };
        result[key] = this.#read(field, { ...position, item: item ?? empty, path, outer: { schema, entries } });
      }
      if (result[key] === undefined && !(field instanceof z.ZodOptional)) isWhole = false;
    }
    const further = [...others].map(([key, item]) => [
      key,
      this.#plain({ ...position, item, path: [...position.path, key] }),
    ]);
    const whole = { ...Object.fromEntries(further), ...result };
    this.#report.register(whole, { ...position, item: { ...position.item, value: new Map([...others, ...known]) } });
    return isWhole ? whole : undefined;
  }

  /** Splits the entries into those that the schema names, under its spelling, and the extra ones that it allows. */
  #partitionKeys(schema: z.ZodObject, entries: ReadonlyMap<string, Item>, position: ReadPosition) {
    const keys = Object.keys(schema.shape);
    const inner = keysUnder(schema, "config");
    const known = new Map<string, Item>();
    const others = new Map<string, Item>();
    for (const [written, item] of entries) {
      const key = matching(written, keys);
      if (key && key !== written && entries.has(key))
        this.#report.warn(
          { ...position, item },
          "REPEATED_NAME",
          `"${written}" is ignored, since "${key}" is set too. Keep one.`,
        );
      else if (key) known.set(key, item);
      else if (schema.def.catchall) others.set(written, item);
      else if (written === "dynamic" && isEmpty(item)) continue;
      else if (!/^(x-|_)/.test(written) && !(inner.includes(written) && isAllowedBesideConfig(written))) {
        // Between braces, a comma ends a text, and what follows it is read as a key with no value.
        const hint =
          item.value === null
            ? " If it is the rest of a text, put that text in quotes."
            : hintFor(takeStart(written, 100), schema, position);
        // Without a space, "api_key:sk-1" is parsed as one key, and the secret in it must not be shown.
        const name = [...position.path, takeStart(written.replace(/[:=].*/s, "…"), 100)].join(".");
        this.#report.warn({ ...position, item }, "UNKNOWN_KEY", `the key "${name}" is unknown, and is ignored.${hint}`);
      }
    }
    for (const key of position.path.at(-1) === "config" ? keys.filter(isAllowedBesideConfig) : []) {
      const beside = position.outer?.entries.get(key);
      if (beside && !known.has(key)) known.set(key, beside);
    }
    return { known, others };
  }
}

/** ChatDev's guide writes these beside `config`, though its engine looks only under it. */
function isAllowedBesideConfig(key: string): boolean {
  return key === "pattern" || key === "json_path";
}

/** The keys of a map that may be left out whole, such as `config` or `params`. */
function keysUnder({ shape }: z.ZodObject, key: string): string[] {
  const field = shape[key];
  return field instanceof z.ZodPrefault ? Object.keys((field.unwrap() as z.ZodObject).shape) : [];
}

function hintFor(written: string, schema: z.ZodObject, { outer, path }: ReadPosition): string {
  const keys = Object.keys(schema.shape);
  if (matching(written, keysUnder(schema, "config"))) return " Indent it under config.";
  if (outer && matching(written, Object.keys(outer.schema.shape)))
    return ` It belongs beside ${path.at(-1)}, not under it.`;
  if (written === "dynamic") return " Put it on the edge that leads here.";
  if (written === "model" && keys.includes("provider")) return ' The model goes under "name".';
  const param = nearest(written, keysUnder(schema, "params"));
  return param
    ? ` Did you mean "${param}", under params?`
    : didYouMean(written, keys) || ` There are: ${listOf(keys)}.`;
}

function matching(written: string, names: readonly string[]): string | undefined {
  return names.includes(written) ? written : names.find((name) => normalizeName(name) === normalizeName(written));
}

/** The entry of a map whose key is this one, in any case. */
export function findField(entries: ReadonlyMap<string, Item>, key: string): Item | undefined {
  const item = entries.get(matching(key, [...entries.keys()]) ?? key);
  return isEmpty(item) ? undefined : item;
}

function textIn(map: Item, key: string): string | undefined {
  const item = findField(entriesOf(map), key);
  const text = item && sourceText(item);
  return text && takeStart(text, maxNameLength);
}

function edgePosition({ item }: ReadPosition): ReadPosition {
  const [from, to] = [textIn(item, "from"), textIn(item, "to")];
  return { item, path: [], node: from, subject: `edge "${from ?? "?"}" -> "${to ?? "?"}"` };
}
