/** An unquoted number or boolean. Where text is expected, as in `id: 1` or `any: [yes]`, its source text is used. */
export class TypedScalar {
  readonly source: string;
  readonly value: number | boolean;

  constructor(source: string, value: number | boolean) {
    this.source = source;
    this.value = value;
  }

  /** As Python prints it, which is how ChatDev puts it into a text. */
  get printed(): string {
    if (typeof this.value === "boolean") return this.value ? "True" : "False";
    const isFloat = /^[^x]*[.e]/i.test(this.source);
    if (!isFloat && !Number.isSafeInteger(this.value)) return this.source;
    return isFloat ? asFloat(this.value) : String(this.value);
  }
}

/** As Python prints a float. */
export function asFloat(value: number): string {
  return Number.isSafeInteger(value) ? value.toFixed(1) : String(value);
}

/** A YAML value with its location. */
export interface Item {
  readonly file: string;
  readonly line: number;
  /** The keys that lead to where it is written, as a JSON Pointer. The editor finds its field by this. */
  readonly pointer?: string;
  readonly value: string | TypedScalar | null | readonly Item[] | ReadonlyMap<string, Item>;
  /** For a multi-line text: the line number of a substring. */
  readonly lineOf?: (piece: string) => number;
  /** The names of the variables with API keys that were substituted into it. */
  readonly keys?: readonly string[];
  /** Its prefix, if that came from the user's variable and not from the file. */
  readonly userPrefix?: string;
  /** Set if it uses an undefined variable. That is reported, and the problems that follow from it are not. */
  readonly isUnfilled?: boolean;
}

/** The pointer of a key or an index under `parent`. */
export function pointerTo(parent: string | undefined, key: string | number): string {
  return `${parent ?? ""}/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

/** The location of a field that a map lacks. */
export function missingField(map: Item, key: string | number): Item {
  return { ...map, pointer: pointerTo(map.pointer, key) };
}

export function entriesOf(item: Item | undefined): ReadonlyMap<string, Item> {
  return item?.value instanceof Map ? item.value : new Map();
}

export function isEmpty(item: Item | undefined): boolean {
  return item === undefined || item.value === null || item.value === "";
}

export function sourceText({ value }: Item): string | undefined {
  return value instanceof TypedScalar ? value.source : typeof value === "string" ? value : undefined;
}

export function keysIn({ value, keys = [] }: Item): string[] {
  const parts: Item[] = value instanceof Map ? [...value.values()] : Array.isArray(value) ? value : [];
  return [...keys, ...parts.flatMap(keysIn)];
}

export function toPlain({ value }: Item): unknown {
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, item]) => [key, toPlain(item)]));
  return Array.isArray(value) ? value.map(toPlain) : value instanceof TypedScalar ? value.value : value;
}

/** Converts JSON to an item with the given location. */
export function toItem(json: unknown, { file, line }: Item): Item {
  const wrap = (value: Item["value"]): Item => ({ file, line, value });
  const at = wrap(null);
  if (typeof json === "number" || typeof json === "boolean") return wrap(new TypedScalar(String(json), json));
  if (Array.isArray(json)) return wrap(json.map((part) => toItem(part, at)));
  if (typeof json !== "object" || json === null) return wrap(json as string | null);
  return wrap(new Map(Object.entries(json).map(([key, part]) => [key, toItem(part, at)])));
}
