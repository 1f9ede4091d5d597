import { z } from "zod";
import { startOf } from "../../util/text.js";
import { didYouMean, listOf, looseName, nearest } from "../../util/validate.js";
import { entriesOf, type Item, isBlank, keysIn, plainOf, spellingOf, Typed } from "./item.js";
import type { Report, Spot } from "./report.js";
import { edgeSchema, longestName, nodeSchema, storeSchema } from "./schema.js";

interface Place extends Spot {
  /** The keys that lead here, from the node or edge. */
  readonly path: readonly string[];
  /** The map around the one that is being read. */
  readonly outer?: { readonly schema: z.ZodObject; readonly entries: ReadonlyMap<string, Item> };
}

/** Where a key is at home. Where it is sent from there is checked with the address. */
const forKeys = /(^|\.)(api_key|base_url)$|^config\.tooling\.config\.(server|headers|env|args)\b/;
const booleanSchema = z.stringbool();

/**
 * Reads items by a schema, as people write them: keys and choices in any case, numbers and booleans in quotes or not,
 * one thing for a list of one, and an empty value for none. It reports each mistake and reads on without that value.
 */
export class Reader {
  readonly #report: Report;

  constructor(report: Report) {
    this.#report = report;
  }

  read<T>(schema: z.ZodType<T>, item: Item): T | undefined {
    return this.#read(schema, { item, path: [] }) as T | undefined;
  }

  #read(schema: z.core.$ZodType, place: Place): unknown {
    const { item } = place;
    const isAbsent = isBlank(item);
    if (schema instanceof z.ZodOptional) return isAbsent ? undefined : this.#read(schema.unwrap(), place);
    if (schema instanceof z.ZodNullable) return item.value === null ? null : this.#read(schema.unwrap(), place);
    if (schema instanceof z.ZodLazy) return this.#read(schema.unwrap(), place);
    if (schema instanceof z.ZodPrefault)
      return this.#read(schema.unwrap(), isAbsent ? { ...place, item: { ...item, value: new Map() } } : place);
    if (schema instanceof z.ZodDefault) {
      const takesNull = item.value === null && schema.unwrap() instanceof z.ZodNullable;
      const value = isAbsent && !takesNull ? undefined : this.#read(schema.unwrap(), place);
      return value === undefined ? schema.def.defaultValue : value;
    }
    if (schema instanceof z.ZodUnknown) return this.#plain(place);
    if (schema === nodeSchema) return this.#node(place);
    if (schema === storeSchema) return this.#store(place);
    if (schema === edgeSchema) return this.#object(edgeSchema, edgePlace(place));
    if (schema instanceof z.ZodDiscriminatedUnion) return this.#kind(schema.options as z.ZodObject[], place);
    // The only other unions are of a short form and a long one.
    if (schema instanceof z.ZodUnion)
      return this.#read(schema.options[Number(item.value instanceof Map)] as z.ZodType, place);
    if (schema instanceof z.ZodObject) return this.#object(schema, place);
    if (schema instanceof z.ZodArray) return this.#list(schema.element, place);
    if (schema instanceof z.ZodRecord) return this.#record(schema.valueType, place);
    return this.#scalar(schema as z.ZodType, place);
  }

  #refuse(place: Place, problem: string): undefined {
    return this.#report.error(place, "INVALID_VALUE", `${place.path.join(".") || "this"} ${problem}`);
  }

  #guard(place: Place): void {
    const path = place.path.join(".");
    for (const name of forKeys.test(path) ? [] : keysIn(place.item))
      this.#report.warn(
        place,
        "KEY_EXPOSED",
        `${path} holds \${${name}}, so a model may be sent it. Unless you mean that, take it out.`,
      );
  }

  #plain(place: Place): unknown {
    this.#guard(place);
    return plainOf(place.item);
  }

  #scalar(schema: z.ZodType, place: Place): unknown {
    const { value, keys: [secret] = [] } = place.item;
    const spelling = value === null ? "" : spellingOf(place.item);
    if (spelling === undefined)
      return this.#refuse(
        place,
        `must be one value, not a ${Array.isArray(value) ? "list" : "map"}. If it is text, put it in quotes.`,
      );
    const shown = secret ? `\${${secret}}` : startOf(spelling, 60);
    if (secret && place.path.at(-1) === "id")
      return this.#refuse(place, `holds ${shown}, and ids are shown and saved. Take it out.`);
    this.#guard(place);

    if (schema instanceof z.ZodEnum) {
      const choices = schema.options.map(String);
      const hint = (): string => didYouMean(shown, choices) || ` It takes ${listOf(choices)}.`;
      return matching(spelling, choices) ?? this.#refuse(place, `cannot be "${shown}".${hint()}`);
    }
    if (schema instanceof z.ZodBoolean)
      return (
        booleanSchema.safeParse(spelling.trim()).data ?? this.#refuse(place, `must be true or false, not "${shown}".`)
      );
    let given: string | number = spelling;
    if (schema instanceof z.ZodNumber) {
      given =
        value instanceof Typed && typeof value.value === "number" ? value.value : Number(spelling.trim() || Number.NaN);
      if (!Number.isFinite(given)) return this.#refuse(place, `must be a number, such as 3 or 0.5, not "${shown}".`);
    }
    const { data, error } = schema.safeParse(given);
    return error ? this.#refuse(place, `is "${shown}", but ${error.issues[0]?.message}.`) : data;
  }

  #list(element: z.core.$ZodType, place: Place): unknown[] {
    const { item } = place;
    const values: unknown[] = [];
    const kept: Item[] = [];
    const parts: readonly Item[] = Array.isArray(item.value) ? item.value : [item];
    for (const part of parts) {
      const value = part.value === null ? undefined : this.#read(element, { ...place, item: part, outer: undefined });
      if (value === undefined) continue;
      values.push(value);
      kept.push(part);
    }
    const hasGaps = kept.length < parts.filter(({ value }) => value !== null).length;
    this.#report.note(values, { ...place, item: { ...item, value: kept }, hasGaps });
    return values;
  }

  #entries(place: Place, example: string): ReadonlyMap<string, Item> | undefined {
    if (place.item.value instanceof Map) return place.item.value;
    return this.#refuse(place, `must be a map of indented "key: value" lines, such as "${example}: ...".`);
  }

  #record(element: z.core.$ZodType, place: Place): object | undefined {
    const entries = this.#entries(place, "NAME");
    const read = ([key, item]: [string, Item]): unknown[] => [
      key,
      this.#read(element, { ...place, item, path: [...place.path, key] }),
    ];
    return entries && Object.fromEntries([...entries].map(read));
  }

  #kind(options: readonly z.ZodObject[], place: Place): object | undefined {
    const entries = this.#entries(place, "type");
    if (!entries) return undefined;
    const types = options.map(({ shape }) => (shape.type as z.ZodLiteral<string>).value);
    const item = fieldOf(entries, "type");
    if (!item) return this.#refuse(place, `needs a type, one of ${listOf(types)}.`);
    const type = this.#scalar(z.enum(types), { ...place, item, path: [...place.path, "type"] });
    const schema = options[types.indexOf(type as string)];
    return schema && this.#object(schema, place);
  }

  #node(place: Place): object | undefined {
    const id = textIn(place.item, "id");
    const own = { item: place.item, path: [], node: id, subject: id === undefined ? "a node" : `node "${id}"` };
    const node = this.#kind(nodeSchema.options, own);
    if (node || id === undefined) return node;
    // It stands in the graph as a passthrough, so that its edges can be checked.
    const standIn = { id, type: "passthrough", context_window: 0, log_output: true, config: {} };
    this.#report.note(standIn, own);
    return standIn;
  }

  #store(place: Place): object | undefined {
    const [store, name] = [this.#kind(storeSchema.options, place), textIn(place.item, "name")];
    if (store || name === undefined) return store;
    // So that the nodes which name it are not blamed too.
    const standIn = { name, type: "blackboard", config: { max_items: 1 } };
    this.#report.note(standIn, place);
    return standIn;
  }

  #object(schema: z.ZodObject, place: Place): object | undefined {
    const entries = this.#entries(place, Object.keys(schema.shape)[0] ?? "key");
    if (!entries) return undefined;
    const { known, others } = this.#sort(schema, entries, place);
    const result: Record<string, unknown> = {};
    let isWhole = true;
    for (const [key, field] of Object.entries<z.ZodType>(schema.shape)) {
      const item = known.get(key);
      const isRequired = field._zod.optin === undefined;
      const path = [...place.path, key];
      if (field instanceof z.ZodLiteral) result[key] = field.value;
      else if (isRequired && isBlank(item))
        this.#report.error(
          { ...place, item: item ?? place.item },
          "MISSING_FIELD",
          `${path.join(".")} is missing. Add it.`,
        );
      else {
        const blank = { ...place.item, value: "" };
        result[key] = this.#read(field, { ...place, item: item ?? blank, path, outer: { schema, entries } });
      }
      if (result[key] === undefined && !(field instanceof z.ZodOptional)) isWhole = false;
    }
    const further = [...others].map(([key, item]) => [
      key,
      this.#plain({ ...place, item, path: [...place.path, key] }),
    ]);
    const whole = { ...Object.fromEntries(further), ...result };
    this.#report.note(whole, { ...place, item: { ...place.item, value: new Map([...others, ...known]) } });
    return isWhole ? whole : undefined;
  }

  /** The entries that the schema knows, under its spelling, and those that it takes besides. */
  #sort(schema: z.ZodObject, entries: ReadonlyMap<string, Item>, place: Place) {
    const keys = Object.keys(schema.shape);
    const inner = keysUnder(schema, "config");
    const known = new Map<string, Item>();
    const others = new Map<string, Item>();
    for (const [written, item] of entries) {
      const key = matching(written, keys);
      if (key && key !== written && entries.has(key))
        this.#report.warn(
          { ...place, item },
          "REPEATED_NAME",
          `"${written}" is ignored, since "${key}" is set too. Keep one.`,
        );
      else if (key) known.set(key, item);
      else if (schema.def.catchall) others.set(written, item);
      else if (written === "dynamic" && isBlank(item)) continue;
      else if (!/^(x-|_)/.test(written) && !(inner.includes(written) && isTakenBeside(written))) {
        // Between braces, a comma ends a text, and what follows it is read as a key with no value.
        const hint =
          item.value === null
            ? " If it is the rest of a text, put that text in quotes."
            : hintFor(startOf(written, 100), schema, place);
        // "api_key:sk-1" without its space is all key, and must not be repeated.
        const name = [...place.path, startOf(written.replace(/[:=].*/s, "…"), 100)].join(".");
        this.#report.warn({ ...place, item }, "UNKNOWN_KEY", `the key "${name}" is unknown, and is ignored.${hint}`);
      }
    }
    for (const key of place.path.at(-1) === "config" ? keys.filter(isTakenBeside) : []) {
      const beside = place.outer?.entries.get(key);
      if (beside && !known.has(key)) known.set(key, beside);
    }
    return { known, others };
  }
}

/** ChatDev's guide writes these beside `config`, though its engine looks only under it. */
function isTakenBeside(key: string): boolean {
  return key === "pattern" || key === "json_path";
}

/** The keys of a map that may be left out whole, such as `config` or `params`. */
function keysUnder({ shape }: z.ZodObject, key: string): string[] {
  const field = shape[key];
  return field instanceof z.ZodPrefault ? Object.keys((field.unwrap() as z.ZodObject).shape) : [];
}

function hintFor(written: string, schema: z.ZodObject, { outer, path }: Place): string {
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
  return names.includes(written) ? written : names.find((name) => looseName(name) === looseName(written));
}

/** The entry of a map whose key is this one, in any case. */
export function fieldOf(entries: ReadonlyMap<string, Item>, key: string): Item | undefined {
  const item = entries.get(matching(key, [...entries.keys()]) ?? key);
  return isBlank(item) ? undefined : item;
}

function textIn(map: Item, key: string): string | undefined {
  const item = fieldOf(entriesOf(map), key);
  const text = item && spellingOf(item);
  return text && startOf(text, longestName);
}

function edgePlace({ item }: Place): Place {
  const [from, to] = [textIn(item, "from"), textIn(item, "to")];
  return { item, path: [], node: from, subject: `edge "${from ?? "?"}" -> "${to ?? "?"}"` };
}
