import { AsyncLocalStorage } from "node:async_hooks";
import { Action } from "../../agent/action.js";
import { logOf, type Memory, memoryWith } from "../../agent/memory.js";
import { TroupeError } from "../../util/errors.js";
import { copyJson, tryCopyJson } from "../../util/json.js";
import { hasPrivateMembers } from "../../util/private-members.js";
import { isPlainRole, type Member } from "../member.js";
import { builtInFields } from "../persistence/saved-role.js";
import { resolveClassFields } from "../validation/class-fields.js";

/** The original, while a function in a field of one of its copies runs. */
const copied = new AsyncLocalStorage<Member>();

/** A copy with a memory, a state, JSON fields and actions of its own. */
export function copyRole<R extends Member>(role: R): R {
  if (!isPlainRole(role) && hasPrivateMembers(role)) throw notCopyable(role);
  resolveClassFields(role);
  const actions = new Map<unknown, Action>(role.actions.map((action) => [action, copyAction(action)]));
  const copy = copyFields(role, (field, key) => {
    if (builtInFields.has(key)) return field;
    return typeof field === "function"
      ? guarded(role, field as () => unknown)
      : (actions.get(field) ?? copyField(field));
  });
  return Object.assign(copy, {
    memory: copyMemory(role.memory),
    state: copyJson(role.state, `${role.name}'s state`),
    plan: undefined,
    actions: role.actions.map((action) => actions.get(action)),
  });
}

/** It may be of a subclass. */
function copyMemory(memory: Memory): Memory {
  const copy = Object.setPrototypeOf(memoryWith(logOf(memory).items), Object.getPrototypeOf(memory));
  return Object.assign(copy, copyFields(memory, copyField));
}

/** A subclass may keep data in fields. One that cannot be copied is shared, as actions are between roles. */
function copyAction(action: Action): Action {
  const hasFunctions = Object.values(action).some((field) => typeof field === "function");
  if (action.constructor === Action || hasFunctions || hasPrivateMembers(action)) return action;
  const settings = new Action();
  return copyFields(action, (field, key) => (key in settings ? field : copyField(field)));
}

function copyFields<T extends object>(original: T, copy: (field: unknown, key: string) => unknown): T {
  const fields = Object.entries(original).map(([key, field]) => [key, copy(field, key)]);
  // The first assignment is for the fields under symbols.
  return Object.assign(Object.create(Object.getPrototypeOf(original)), original, Object.fromEntries(fields));
}

/** JSON, a list, a map or a set of its own. Anything else, such as a client, is shared. */
function copyField(field: unknown): unknown {
  if (field instanceof Map) return new Map(field);
  if (field instanceof Set) return new Set(field);
  return tryCopyJson(field) ?? (Array.isArray(field) ? [...field] : field);
}

/** An arrow function is bound to the original. If a copy calls it, it may not use the original's data. */
function guarded(role: Member, fn: () => unknown): () => unknown {
  for (const [key, field] of Object.entries(Object.getOwnPropertyDescriptors(role))) {
    const isData = builtInFields.has(key)
      ? ["state", "memory", "plan"].includes(key)
      : typeof field.value !== "function";
    if (!isData || !field.writable || !field.configurable) continue;
    const allowed = (): PropertyDescriptor => {
      if (copied.getStore() === role) throw notCopyable(role);
      return field;
    };
    Object.defineProperty(role, key, {
      get: () => allowed().value,
      set(this: object, value: unknown) {
        if (this === role) allowed().value = value;
        else Object.defineProperty(this, key, { ...field, value });
      },
    });
  }
  // A proxy, since a function may have fields, as a client does.
  return new Proxy(fn, { apply: (...call) => copied.run(role, () => Reflect.apply(...call)) });
}

function notCopyable({ name }: Member): TroupeError {
  const why =
    "Inside another run, or on a worker, a role works as a copy of itself, which has no #private members and cannot use arrow functions that use its fields";
  return new TroupeError(
    "INVALID_ARGUMENT",
    `${name} cannot be copied. ${why}. Make them ordinary methods and fields.`,
    { role: name },
  );
}
