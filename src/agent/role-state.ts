import { copyJson, isRecord } from "../run/json.js";
import type { Actor } from "./context.js";

// A role's changed fields are saved inside its state, so they are committed, taken back and forked along with it.
const changedKey = "<fields>";
const unsetKey = "<unset>";

interface Tracking {
  /** Fields that are not the subclass's own. */
  readonly builtIn: ReadonlySet<string>;
  /** Objects that other roles hold too. One role's failure must not take back another's work on them. */
  readonly shared: ReadonlySet<unknown>;
  /** Each field as JSON before the role first ran. Undefined for one that JSON cannot hold. */
  readonly initial: ReadonlyMap<string, string | undefined>;
  /** The size of each Map and Set at that time. */
  readonly sizes: ReadonlyMap<string, number>;
}

const tracking = Symbol("tracking");
type Tracked = Actor & { readonly [tracking]?: Tracking };

/** Notes how the roles' own fields stand, once for each role. From then on, a change to one is part of its state. */
export function trackFields(roles: readonly Actor[], builtIn: ReadonlySet<string>): void {
  const untracked = roles.filter((role) => !(tracking in role));
  if (untracked.length === 0) return;
  const [seen, shared] = [new Set<unknown>(), new Set<unknown>()];
  for (const role of roles) {
    const objects = ownFields(role, builtIn).flatMap(([, value]) =>
      typeof value === "object" && value ? [value] : [],
    );
    for (const value of new Set(objects)) (seen.has(value) ? shared : seen).add(value);
  }
  for (const role of untracked) {
    const fields = ownFields(role, builtIn).filter(([, value]) => value !== undefined);
    const initial = new Map(fields.map(([key, value]) => [key, shared.has(value) ? undefined : jsonOf(value)]));
    const sizes = new Map(fields.flatMap(([key, value]) => (isCollection(value) ? [[key, value.size]] : [])));
    Object.defineProperty(role, tracking, { value: { builtIn, shared, initial, sizes } satisfies Tracking });
  }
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
export function setState(role: Tracked, saved: Record<string, unknown>): void {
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
    Reflect.set(role, key, refilled(value, JSON.parse(json)));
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

/** The fields that have changed and cannot be saved. */
export function unsavedFields(role: Tracked): string[] {
  const known = role[tracking];
  if (!known) return [];
  const isLost = ([key, value]: [string, unknown]): boolean =>
    isCollection(value)
      ? value.size !== (known.sizes.get(key) ?? 0)
      : (Array.isArray(value) || value instanceof Date || Object(value).constructor === Object) &&
        known.initial.get(key) !== undefined &&
        value !== undefined &&
        jsonOf(value) === undefined;
  return ownFields(role, known.builtIn)
    .filter(isLost)
    .map(([key]) => key);
}

/** The same list or object with new content where that can be, since the program may hold it too. */
function refilled(current: unknown, content: unknown): unknown {
  if (!Object.isExtensible(current)) return content;
  if (Array.isArray(current) && Array.isArray(content)) current.length = 0;
  else if (isRecord(content) && isRecord(current) && current.constructor === Object)
    for (const key of Object.keys(current)) delete current[key];
  else return content;
  // Not by assignment, which a key named __proto__ would turn into a change of prototype.
  return Object.defineProperties(current, Object.getOwnPropertyDescriptors(content as object));
}

function ownFields(role: Actor, builtIn: ReadonlySet<string>): [string, unknown][] {
  return Object.entries(role).filter(([key]) => !builtIn.has(key));
}

function isCollection(value: unknown): value is Map<unknown, unknown> | Set<unknown> {
  return value instanceof Map || value instanceof Set;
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
