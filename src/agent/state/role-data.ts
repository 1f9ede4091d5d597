import { isDeepStrictEqual } from "node:util";
import { serialize } from "node:v8";
import { isPlainObject, isRecord, isSameJson, ownField, setField, tryCopyJson } from "../../util/json.js";
import type { Actor } from "../action.js";
import { OwnChanges } from "./own-changes.js";

// A role's changed fields are saved inside its state, so they are committed, rolled back and forked along with it.
const changedKey = "<fields>";
const unsetKey = "<unset>";

interface Tracking {
  /** Fields that are not the subclass's own. */
  readonly builtIn: ReadonlySet<string>;
  /** Objects that another role holds too. They are not saved, since one role's failure must not undo another's work. */
  readonly shared: ReadonlySet<unknown>;
  /** Each field before the role first ran. Undefined for one that JSON cannot hold. */
  readonly initial: ReadonlyMap<string, unknown>;
}

const tracking = Symbol("tracking");
type Tracked = Actor & { readonly [tracking]?: Tracking };

/** Notes the roles' own fields, once for each role. From then on, a change to one is part of its data. */
export function trackFields(roles: readonly Actor[], builtIn: ReadonlySet<string>): void {
  const untracked = roles.filter((role) => !(tracking in role));
  if (untracked.length === 0) return;
  const shared = findShared(roles.map((role) => ownFields(role, builtIn).map(([, value]) => value)));
  for (const role of untracked) {
    const fields = ownFields(role, builtIn).filter(([, value]) => value !== undefined);
    const initial = new Map(fields.map(([key, value]) => [key, shared.has(value) ? undefined : tryCopyJson(value)]));
    const value: Tracking = { builtIn, shared, initial };
    Object.defineProperty(role, tracking, { value });
  }
}

/** The values that hold, at any depth, a list or an object which a value of another group holds too. */
function findShared(groups: readonly unknown[][]): Set<unknown> {
  const holders = new Map<unknown, { group: unknown[]; value: unknown }>();
  const shared = new Set<unknown>();
  for (const group of groups.length > 1 ? groups : []) {
    for (const value of group) {
      const parts = new Set([value].filter(isContainer));
      for (const part of parts) {
        const other = holders.get(part) ?? { group, value };
        holders.set(part, other);
        if (other.group !== group) shared.add(value).add(other.value);
        else
          for (const inner of Object.values(part)) if (isContainer(inner) && !Object.isFrozen(inner)) parts.add(inner);
      }
    }
  }
  return shared;
}

/** What is saved of a role: its `state` and its changed fields. It is not a copy, and `state` is not checked. */
export function readRoleData(role: Tracked): unknown {
  const known = role[tracking];
  if (!known || !isPlainObject(role.state)) return role.state;
  const fields = ownFields(role, known.builtIn);
  if (fields.length + known.initial.size === 0) return role.state;
  const changed = fields.filter(
    ([key, value]) =>
      !known.shared.has(value) && !isSameJson(known.initial.get(key), value) && tryCopyJson(value) !== undefined,
  );
  const unset = [...known.initial].flatMap(([key, json]) =>
    json !== undefined && Reflect.get(role, key) === undefined ? [key] : [],
  );
  return {
    ...role.state,
    ...(changed.length > 0 && { [changedKey]: Object.fromEntries(changed) }),
    ...(unset.length > 0 && { [unsetKey]: unset }),
  };
}

/**
 * Gives a role the state and the fields that `readRoleData` had found. For a rollback, give what is known of the failed
 * action's changes. It returns the names of the fields that it then had to leave as they are.
 */
export function writeRoleData(role: Tracked, data: unknown, rollBack?: OwnChanges): string[] {
  const { [changedKey]: _, [unsetKey]: __, ...state } = Object(data);
  // Always a new object, since code of a failed action may still hold the old one.
  role.state = structuredClone(isRecord(data) ? state : data);
  const known = role[tracking];
  if (!known) return [];
  const left: string[] = [];
  const wanted = fieldsIn(data, known);
  for (const [key, value] of ownFields(role, known.builtIn))
    if (!wanted.has(key) && tryCopyJson(value) !== undefined) Reflect.set(role, key, undefined);
  for (const [key, json] of wanted) {
    const value: unknown = Reflect.get(role, key);
    if (!isSavedField(role, key, known) || json === undefined || isSameJson(json, value)) continue;
    if (rollBack?.has(value) && !rollBack.canRollBack(value)) {
      left.push(key);
      continue;
    }
    // The program may hold the same object. It stays the role's, unless a loaded run would take something out of it.
    const saved = structuredClone(json);
    const keepsObject = isSameKind(value, saved) && (rollBack ? rollBack.has(value) : isPartOf(value, saved as object));
    if (keepsObject) refill(value, saved as object);
    else Reflect.set(role, key, saved);
  }
  return left;
}

/** Call it as an action begins. Undefined if the role has no saved fields. */
export function watchOwnChanges(role: Tracked, committed: unknown): OwnChanges | undefined {
  const known = role[tracking];
  if (!known || (known.initial.size === 0 && !ownField(Object(committed), changedKey))) return undefined;
  const containers = [...fieldsIn(committed, known)].flatMap(([key, json]): [object, unknown][] => {
    const value: unknown = Reflect.get(role, key);
    return json !== undefined && isContainer(value) ? [[value, json]] : [];
  });
  return new OwnChanges(containers);
}

/** The function that it gives says whether the role's data has changed since. */
export function watchRoleData(role: Actor): () => boolean {
  const before = tryCopyJson(readRoleData(role));
  return () => before === undefined || !isSameJson(before, readRoleData(role));
}

/** Notes the fields that JSON cannot hold. The function that it gives names those that have changed since. */
export function watchUnsavedFields(role: Tracked): () => string[] {
  const known = role[tracking];
  const read = (): [string, Buffer | undefined][] =>
    ownFields(role, known?.builtIn ?? new Set(Object.keys(role)))
      .filter(([, value]) => value !== undefined && !known?.shared.has(value) && tryCopyJson(value) === undefined)
      .map(([key, value]) => [key, trySerialize(value)]);
  const before = new Map(read());
  return () => read().flatMap(([key, bytes]) => (!bytes || before.get(key)?.equals(bytes) ? [] : [key]));
}

/** Every field that a role with this data has. */
function fieldsIn(data: unknown, { initial }: Tracking): Map<string, unknown> {
  const unset = ownField(Object(data), unsetKey);
  const fields = new Map([...initial, ...Object.entries(Object(ownField(Object(data), changedKey)))]);
  for (const key of Array.isArray(unset) ? unset : []) fields.delete(key);
  return fields;
}

/** Whether a saved run may set this field. It must not replace a role's config, tools or methods. */
function isSavedField(role: Actor, key: string, { builtIn, shared }: Tracking): boolean {
  if (builtIn.has(key)) return false;
  if (!Object.hasOwn(role, key)) return !(key in role);
  const value: unknown = Reflect.get(role, key);
  return typeof value !== "function" && !shared.has(value);
}

function isSameKind(value: unknown, other: unknown): value is object {
  return (
    isContainer(value) &&
    isContainer(other) &&
    Array.isArray(value) === Array.isArray(other) &&
    Object.isExtensible(value)
  );
}

function isPartOf(part: object, whole: object): boolean {
  return Object.entries(part).every(([key, item]) =>
    Array.isArray(part) ? isDeepStrictEqual(item, Reflect.get(whole, key)) : key in whole,
  );
}

function refill(target: object, content: object): void {
  if (Array.isArray(target)) target.length = 0;
  for (const key of Object.keys(target)) Reflect.deleteProperty(target, key);
  for (const [key, item] of Object.entries(content)) setField(target as Record<string, unknown>, key, item);
}

/** Undefined for what holds functions, such as a client. That is no data to be saved. */
function trySerialize(value: unknown): Buffer | undefined {
  try {
    return serialize(value);
  } catch {
    return undefined;
  }
}

function ownFields(role: Actor, builtIn: ReadonlySet<string>): [string, unknown][] {
  const fields: [string, unknown][] = [];
  // Unlike `Object.keys`, this allocates nothing, and it runs for every action.
  for (const key in role) if (!builtIn.has(key) && Object.hasOwn(role, key)) fields.push([key, Reflect.get(role, key)]);
  return fields;
}

function isContainer(value: unknown): value is object {
  return Array.isArray(value) || isPlainObject(value);
}
