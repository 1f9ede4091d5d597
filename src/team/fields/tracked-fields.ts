import { isDeepStrictEqual } from "node:util";
import { serialize } from "node:v8";
import type { Actor } from "../../agent/context.js";
import { copyJson, isRecord } from "../../util/json.js";

// A role's changed fields are saved inside its state, so they are committed, taken back and forked along with it.
const changedKey = "<fields>";
const unsetKey = "<unset>";

interface Tracking {
  /** Fields that are not the subclass's own. */
  readonly builtIn: ReadonlySet<string>;
  /** Fields that hold an object which another role holds too. One role's failure must not take back another's work. */
  readonly shared: ReadonlySet<unknown>;
  /** Objects that the role was given. The program may change them too, so they are never emptied or taken back. */
  readonly given: ReadonlySet<unknown>;
  /** Each field as JSON before the role first ran. Undefined for one that JSON cannot hold. */
  readonly initial: ReadonlyMap<string, string | undefined>;
}

const tracking = Symbol("tracking");
type Tracked = Actor & { readonly [tracking]?: Tracking };

/** Notes how the roles' own fields stand, once for each role. From then on, a change to one is part of its state. */
export function trackFields(roles: readonly Actor[], builtIn: ReadonlySet<string>): void {
  const untracked = roles.filter((role) => !(tracking in role));
  if (untracked.length === 0) return;
  const shared = sharedAmong(roles.map((role) => ownFields(role, builtIn).map(([, value]) => value)));
  for (const role of untracked) {
    const fields = ownFields(role, builtIn).filter(([, value]) => value !== undefined);
    const initial = new Map(fields.map(([key, value]) => [key, shared.has(value) ? undefined : jsonOf(value)]));
    const given = new Set(fields.flatMap(([key, value]) => (isData(value) && !isMadeBy(role, key) ? [value] : [])));
    Object.defineProperty(role, tracking, { value: { builtIn, shared, given, initial } satisfies Tracking });
  }
}

/** The values that hold, at any depth, a list or an object which a value of another group holds too. */
function sharedAmong(groups: readonly unknown[][]): Set<unknown> {
  const holders = new Map<unknown, { group: unknown[]; value: unknown }>();
  const shared = new Set<unknown>();
  for (const group of groups.length > 1 ? groups : []) {
    for (const value of group) {
      const parts = new Set([value].filter(isData));
      for (const part of parts) {
        const other = holders.get(part) ?? { group, value };
        holders.set(part, other);
        if (other.group !== group) shared.add(value).add(other.value);
        else for (const inner of Object.values(part)) if (isData(inner) && !Object.isFrozen(inner)) parts.add(inner);
      }
    }
  }
  return shared;
}

/** Whether the role's class sets this field to a new list or object, as in `items = []`. Only its source tells. */
function isMadeBy(role: Actor, key: string): boolean {
  const literal = new RegExp(`\\b${key.replace(/\W/g, ".")}"?\\s*[=,]\\s*[[{]`);
  for (let level = Object.getPrototypeOf(role); level; level = Object.getPrototypeOf(level)) {
    if (literal.test(String(level.constructor))) return true;
  }
  return false;
}

/** `role.state` and the role's changed fields, as JSON. */
export function stateJsonOf(role: Tracked): string {
  const state = copyJson(role.state, `${role.name}'s state`);
  const known = role[tracking];
  if (!known || !isRecord(state)) return JSON.stringify(state);
  const fields = new Map(ownFields(role, known.builtIn));
  const changed = [...fields].filter(([key, value]) => {
    const json = known.shared.has(value) ? undefined : jsonOf(value);
    return json !== undefined && json !== known.initial.get(key);
  });
  const unset = [...known.initial].flatMap(([key, json]) => (json && fields.get(key) === undefined ? [key] : []));
  if (changed.length > 0) state[changedKey] = Object.fromEntries(changed);
  if (unset.length > 0) state[unsetKey] = unset;
  return JSON.stringify(state);
}

/** Gives a role the state and the fields that `stateJsonOf` had found. */
export function setState(role: Tracked, saved: Record<string, unknown>, { isRollBack = false } = {}): void {
  const { [changedKey]: changed, [unsetKey]: unset, ...state } = Object(saved);
  role.state = isRecord(saved) ? state : saved;
  const known = role[tracking];
  if (!known) return;
  const wanted = new Map(known.initial);
  for (const [key, value] of Object.entries(Object(changed))) wanted.set(key, JSON.stringify(value));
  for (const key of Array.isArray(unset) ? unset : []) wanted.delete(key);

  for (const [key, value] of ownFields(role, known.builtIn)) {
    if (!wanted.has(key) && jsonOf(value) !== undefined) Reflect.set(role, key, undefined);
  }
  for (const [key, json] of wanted) {
    const value: unknown = Reflect.get(role, key);
    if (!isSavedField(role, key) || json === undefined || json === jsonOf(value)) continue;
    if (!known.given.has(value)) Reflect.set(role, key, JSON.parse(json));
    else if (!isRollBack) Reflect.set(role, key, grownTo(value as object, JSON.parse(json)));
  }
}

/** Whether a saved run may set this field. It must not replace a role's config, tools or methods. */
function isSavedField(role: Tracked, key: string): boolean {
  const known = role[tracking];
  if (!known || known.builtIn.has(key)) return false;
  if (!Object.hasOwn(role, key)) return !(key in role);
  const value: unknown = Reflect.get(role, key);
  return typeof value !== "function" && !known.shared.has(value);
}

/** Notes the fields that JSON cannot hold. The function that it gives names those that have changed since. */
export function watchUnsavedFields(role: Tracked): () => string[] {
  const known = role[tracking];
  const read = (): [string, Buffer | undefined][] =>
    ownFields(role, known?.builtIn ?? new Set(Object.keys(role)))
      .filter(([, value]) => value !== undefined && !known?.shared.has(value) && jsonOf(value) === undefined)
      .map(([key, value]) => [key, bytesOf(value)]);
  const before = new Map(read());
  return () => read().flatMap(([key, bytes]) => (!bytes || before.get(key)?.equals(bytes) ? [] : [key]));
}

/** Undefined for what holds functions, such as a client. That is no data to be saved. */
function bytesOf(value: unknown): Buffer | undefined {
  try {
    return serialize(value);
  } catch {
    return undefined;
  }
}

/** The program's own list or object with the saved content, if that loses nothing. Otherwise the saved one. */
function grownTo(given: object, saved: unknown): unknown {
  const isPart =
    isData(saved) &&
    Array.isArray(given) === Array.isArray(saved) &&
    Object.entries(given).every(([key, part]) =>
      Array.isArray(given) ? isDeepStrictEqual(part, Reflect.get(saved, key)) : key in saved,
    );
  if (!isPart || !Object.isExtensible(given)) return saved;
  // Not by assignment, which a key named __proto__ would turn into a change of prototype.
  return Object.defineProperties(given, Object.getOwnPropertyDescriptors(saved));
}

function ownFields(role: Actor, builtIn: ReadonlySet<string>): [string, unknown][] {
  return Object.entries(role).filter(([key]) => !builtIn.has(key));
}

function isData(value: unknown): value is object {
  return Array.isArray(value) || (isRecord(value) && Object.getPrototypeOf(value) === Object.prototype);
}

/** Undefined for what JSON cannot hold without loss, such as a client. */
export function jsonOf(value: unknown): string | undefined {
  if (value === undefined || typeof value === "function") return undefined;
  try {
    return JSON.stringify(copyJson(value, "A field"));
  } catch {
    return undefined;
  }
}
