/** An unquoted number or boolean. Where text is wanted, as in `id: 1` or `any: [yes]`, it is its spelling. */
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

/** A value of a file, and where it stands. */
export interface Item {
  readonly file: string;
  readonly line: number;
  readonly value: string | TypedScalar | null | readonly Item[] | ReadonlyMap<string, Item>;
  /** In a text of several lines, the line on which a piece of it stands. */
  readonly lineOf?: (piece: string) => number;
  /** The names of the user's keys that went into it. */
  readonly keys?: readonly string[];
  /** The text that it starts with, if that came from the user and not from the file. */
  readonly userPrefix?: string;
  /** Set if a variable in it is undefined. That has been reported, and what follows from it is not. */
  readonly isUnfilled?: boolean;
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

/** JSON, as if it stood at a place in a file. */
export function toItem(json: unknown, { file, line }: Item): Item {
  const wrap = (value: Item["value"]): Item => ({ file, line, value });
  const at = wrap(null);
  if (typeof json === "number" || typeof json === "boolean") return wrap(new TypedScalar(String(json), json));
  if (Array.isArray(json)) return wrap(json.map((part) => toItem(part, at)));
  if (typeof json !== "object" || json === null) return wrap(json as string | null);
  return wrap(new Map(Object.entries(json).map(([key, part]) => [key, toItem(part, at)])));
}
