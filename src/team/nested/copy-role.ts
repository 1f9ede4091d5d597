import { AsyncLocalStorage } from "node:async_hooks";
import { Action } from "../../agent/action.js";
import { memoryWith } from "../../agent/memory.js";
import { useKey } from "../../agent/middleware/use.js";
import { tryCopyJson } from "../../agent/state/role-data.js";
import { TroupeError } from "../../util/errors.js";
import { copyJson } from "../../util/json.js";
import type { Member } from "../member.js";
import { builtInFields } from "../persistence/saved-role.js";

const copies = new WeakSet<Member>();
/** For each original whose code is running on behalf of a copy: that copy. */
const activeCopies = new AsyncLocalStorage<ReadonlyMap<object, object>>();

/** A copy with a memory, a state, JSON fields and actions of its own. */
export function copyRole<R extends Member>(role: R): R {
  const actions = new Map<unknown, Action>(role.actions.map((action) => [action, copyAction(action)]));
  const copy = copyFields(role, (key) => builtInFields.has(key), actions);
  copies.add(copy);
  return Object.assign(copy, {
    memory: memoryWith(role.memory.get()),
    state: copyJson(role.state, `${role.name}'s state`),
    plan: undefined,
    actions: role.actions.map((action) => actions.get(action)),
  });
}

/** JavaScript cannot copy `#private` members, and tells of them only when one is used. */
export function explainIfCopied(role: Member, error: unknown): unknown {
  if (!copies.has(role) || !(error instanceof TypeError) || !/private member|Receiver must be/.test(error.message))
    return error;
  const why = "Inside another run, or on a worker, a role works as a copy of itself, which has no #private members";
  return new TroupeError(
    "INVALID_ARGUMENT",
    `${role.name} cannot be copied. ${why}. Make them ordinary methods and fields.`,
    {
      cause: error,
    },
  );
}

/** A subclass may keep data in fields. Its methods run on the original, which has its `#private` members. */
function copyAction(action: Action): Action {
  const settings = new Action();
  const isSetting = (key: string): boolean => key in settings && key !== "run";
  if (action.constructor === Action || Object.keys(action).every(isSetting)) return action;
  const copy = copyFields(action, isSetting);
  for (
    let level = Object.getPrototypeOf(action);
    level && level.constructor.name !== "Action";
    level = Object.getPrototypeOf(level)
  ) {
    for (const [key, { value, get }] of Object.entries(Object.getOwnPropertyDescriptors(level))) {
      if (key === "constructor" || Object.hasOwn(copy, key)) continue;
      const onOriginal = (fn: () => unknown): (() => unknown) => redirected(action, copy, fn.bind(action));
      if (get || typeof value === "function")
        Object.defineProperty(copy, key, get ? { get: onOriginal(get) } : { value: onOriginal(value), writable: true });
    }
  }
  return copy;
}

function copyFields<T extends object>(
  original: T,
  isShared: (key: string) => boolean,
  known?: Map<unknown, unknown>,
): T {
  const copy: T = Object.create(Object.getPrototypeOf(original));
  const copyOf = (field: unknown): unknown => {
    if (typeof field === "function") return redirected(original, copy, field as () => unknown);
    if (field instanceof Map) return new Map(field);
    if (field instanceof Set) return new Set(field);
    // Anything else, such as a client, is shared.
    return known?.get(field) ?? tryCopyJson(field) ?? (Array.isArray(field) ? [...field] : field);
  };
  const fields = Object.entries(original).map(([key, field]) => [key, isShared(key) ? field : copyOf(field)]);
  return Object.assign(copy, Object.fromEntries(fields), useKey in original && { [useKey]: original[useKey] });
}

/** An arrow function is bound to the original. While it runs for a copy, the original's fields are that copy's. */
function redirected(original: object, copy: object, fn: () => unknown): () => unknown {
  for (const [key, field] of Object.entries(Object.getOwnPropertyDescriptors(original))) {
    if (!field.writable || !field.configurable || !field.enumerable) continue;
    const own = { [key]: field.value };
    const holder = (): object => activeCopies.getStore()?.get(original) ?? own;
    Object.defineProperty(original, key, {
      get: () => Reflect.get(holder(), key),
      set(this: object, value: unknown) {
        if (this === original) Reflect.set(holder(), key, value);
        else Object.defineProperty(this, key, { value, writable: true, enumerable: true, configurable: true });
      },
    });
  }
  // A proxy, since a function may have fields, as a client does.
  return new Proxy(fn, {
    apply: (...call) =>
      activeCopies.run(new Map(activeCopies.getStore()).set(original, copy), () => Reflect.apply(...call)),
  });
}
