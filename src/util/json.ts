import { TroupeError } from "./errors.js";

const maxDepth = 200;
/** Well above the depth that `copyJson` allows, and well below the depth that overflows the stack. */
export const deepestJson = 500;

/**
 * A deep copy of a value that JSON can hold without loss, or an error that names the field at fault.
 * `JSON.stringify` would quietly turn a Date into text and a Map into `{}`, and a resumed run would then differ.
 */
export function copyJson<T>(value: T, field: string, { freeze = false } = {}): T {
  const keys: (string | number)[] = [];
  const parents: object[] = [];

  function refuse(what: string): never {
    const path = keys.slice(0, 12).map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`));
    throw new TroupeError(
      "NOT_JSON",
      `${field}${path.join("")} is ${what}, which JSON cannot hold. ` +
        "Use text, finite numbers, booleans, null, arrays and plain objects.",
    );
  }

  function copyAt(key: string | number, item: unknown): unknown {
    keys.push(key);
    const result = copy(item);
    keys.pop();
    return result;
  }

  function copy(item: unknown): unknown {
    if (item === null || typeof item === "string" || typeof item === "boolean") return item;
    if (typeof item === "number") return Number.isFinite(item) ? item : refuse(String(item));
    if (typeof item !== "object") return refuse(item === undefined ? "undefined" : `a ${typeof item}`);
    if (parents.includes(item)) return refuse("a circular reference");
    if (parents.length >= maxDepth) return refuse(`nested more than ${maxDepth} levels deep`);
    const prototype: object | null = Object.getPrototypeOf(item);
    const isPlain = Array.isArray(item) || prototype === null || Object.getPrototypeOf(prototype) === null;
    if (!isPlain) return refuse(`a ${item.constructor.name}`);

    parents.push(item);
    const result = Array.isArray(item)
      ? Array.from(item, (entry, index) => copyAt(index, entry))
      : Object.fromEntries(
          Object.entries(item)
            .filter(([, entry]) => entry !== undefined)
            .map(([key, entry]) => [key, copyAt(key, entry)]),
        );
    parents.pop();
    return freeze ? Object.freeze(result) : result;
  }

  return copy(value) as T;
}

/** The value of a JSON text, or undefined if it is not one, or is nested too deeply. */
export function tryJson(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return text.length > 2 * deepestJson && isTooDeep(value) ? undefined : value;
  } catch {
    return undefined;
  }
}

export function isTooDeep(value: unknown, depthLeft = deepestJson): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depthLeft === 0 || Object.values(value).some((part) => isTooDeep(part, depthLeft - 1));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
