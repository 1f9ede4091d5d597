import { TroupeError } from "./errors.js";

const maxDepth = 200;
/** Well above the depth that `copyJson` allows, and well below the depth that overflows the stack. */
export const maxJsonDepth = 500;

/**
 * A deep copy of a value that JSON can hold without loss, or an error that names the field at fault.
 * `JSON.stringify` would quietly turn a Date into text and a Map into `{}`, and a resumed run would then differ.
 */
export function copyJson<T>(value: T, field: string, { freeze = false } = {}): T {
  return new JsonWalk(field, freeze).copy(value) as T;
}

/** A deep copy of a value that is known to be JSON. It checks nothing, and is faster than `structuredClone`. */
export function cloneJson<T>(value: T, freeze = false): T {
  if (typeof value !== "object" || value === null) return value;
  const copy = Array.isArray(value) ? [...value].map((item) => cloneJson(item, freeze)) : {};
  for (const [key, field] of Array.isArray(value) ? [] : Object.entries(value))
    if (field !== undefined) setField(copy, key, cloneJson(field, freeze));
  return (freeze ? Object.freeze(copy) : copy) as T;
}

/** Tracks the position within a value, to check what is there and to name it in an error. */
export class JsonWalk {
  readonly #field: string;
  readonly #freeze: boolean;
  readonly #parents: object[] = [];
  /** For each parent, the key of the child that is being visited. */
  readonly #keys: (string | number)[] = [];

  constructor(field: string, freeze: boolean) {
    this.#field = field;
    this.#freeze = freeze;
  }

  enter(item: object): void {
    if (this.#parents.includes(item)) this.#refuse("a circular reference");
    if (this.#parents.length >= maxDepth) this.#refuse(`nested more than ${maxDepth} levels deep`);
    if (!Array.isArray(item) && !isPlainObject(item)) this.#refuse(`a ${item.constructor.name}`);
    this.#parents.push(item);
    this.#keys.push(0);
  }

  moveTo(key: string | number): void {
    this.#keys[this.#keys.length - 1] = key;
  }

  leave(): void {
    this.#parents.pop();
    this.#keys.pop();
  }

  copy(item: unknown): unknown {
    if (item === null || typeof item === "string" || typeof item === "boolean") return item;
    if (typeof item === "number") return Number.isFinite(item) ? item : this.#refuse(String(item));
    if (typeof item !== "object") return this.#refuse(item === undefined ? "undefined" : `a ${typeof item}`);
    this.enter(item);
    const result = Array.isArray(item) ? this.#copyList(item) : this.#copyObject(item as Record<string, unknown>);
    this.leave();
    return this.#freeze ? Object.freeze(result) : result;
  }

  #copyList(list: readonly unknown[]): unknown[] {
    const result = [...list];
    for (let index = 0; index < result.length; index++) {
      this.moveTo(index);
      result[index] = this.copy(result[index]);
    }
    return result;
  }

  #copyObject(object: Record<string, unknown>): object {
    const result = {};
    for (const key of Object.keys(object)) {
      const value = object[key];
      if (value === undefined) continue;
      this.moveTo(key);
      setField(result, key, this.copy(value));
    }
    return result;
  }

  #refuse(what: string): never {
    const path = this.#keys.slice(0, 12).map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`));
    throw new TroupeError(
      "NOT_JSON",
      `${this.#field}${path.join("")} is ${what}, which JSON cannot hold. ` +
        "Use text, finite numbers, booleans, null, arrays and plain objects.",
    );
  }
}

/** An assignment that is safe for any key, `__proto__` included. */
export function setField(object: Record<string, unknown>, key: string, value: unknown): void {
  if (key === "__proto__")
    Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
  else object[key] = value;
}

export function ownField(object: Readonly<Record<string, unknown>>, key: string): unknown {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Whether `value` is the same JSON as `json`, key order included. Its undefined fields count as absent. */
export function isSameJson(json: unknown, value: unknown): boolean {
  if (json === value) return true;
  if (typeof json !== "object" || json === null) return false;
  if (Array.isArray(json)) {
    if (!Array.isArray(value) || value.length !== json.length) return false;
    for (let index = 0; index < json.length; index++) if (!isSameJson(json[index], value[index])) return false;
    return true;
  }
  if (!isPlainObject(value)) return false;
  const keys = Object.keys(json);
  let count = 0;
  for (const key in value) {
    const field = value[key];
    if (field === undefined) continue;
    if (key !== keys[count++] || !isSameJson((json as typeof value)[key], field)) return false;
  }
  return count === keys.length;
}

/** The value of a JSON text, or undefined if it is not one, or is nested too deeply. */
export function tryJson(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return text.length > 2 * maxJsonDepth && isTooDeep(value) ? undefined : value;
  } catch {
    return undefined;
  }
}

export function isTooDeep(value: unknown, depthLeft = maxJsonDepth): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depthLeft === 0 || Object.values(value).some((part) => isTooDeep(part, depthLeft - 1));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Not an instance of a class. It may come from another realm. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (!isRecord(value)) return false;
  const prototype: object | null = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Undefined for what JSON cannot hold without loss, such as a client. */
export function tryCopyJson(value: unknown): unknown {
  if (value === undefined || typeof value === "function") return undefined;
  try {
    return copyJson(value, "A field");
  } catch {
    return undefined;
  }
}
