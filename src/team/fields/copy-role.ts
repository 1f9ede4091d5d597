import { Action } from "../../agent/action.js";
import { Memory } from "../../agent/memory.js";
import { TroupeError } from "../../util/errors.js";
import { copyJson } from "../../util/json.js";
import { builtInFields } from "../persistence/saved-role.js";
import type { Role } from "../role.js";
import { jsonOf } from "./tracked-fields.js";

/** A copy with a memory, a state, JSON fields and actions of its own. */
export function copyRole(role: Role): Role {
  if (!isCopyable(role)) {
    const why =
      "Inside another run, or on a worker, a role works as a copy of itself, which has no #private members and cannot use functions that are fields";
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `${role.name} cannot be copied. ${why}. Make them ordinary methods and fields.`,
      { role: role.name },
    );
  }
  const memory = new Memory();
  for (const message of role.memory.messages) memory.append(message);
  const actions = new Map<unknown, Action>(role.actions.map((action) => [action, copyAction(action)]));
  const fieldOf = (field: unknown): unknown => actions.get(field) ?? copyOf(field);
  return Object.assign(
    Object.create(Object.getPrototypeOf(role)),
    Object.fromEntries(
      Object.entries(role).map(([key, field]) => [key, builtInFields.has(key) ? field : fieldOf(field)]),
    ),
    { memory, state: copyJson(role.state, `${role.name}'s state`), plan: undefined },
    { actions: role.actions.map((action) => actions.get(action)) },
  );
}

/** A subclass may keep data in fields. Those that every action has are its settings, and stay as they are. */
function copyAction(action: Action): Action {
  if (action.constructor === Action || !isCopyable(action)) return action;
  const settings = new Action();
  const fields = Object.entries(action).map(([key, field]) => [key, key in settings ? field : copyOf(field)]);
  return Object.assign(Object.create(Object.getPrototypeOf(action)), Object.fromEntries(fields));
}

/** JSON, a list, a map or a set of its own. Anything else, such as a client, is shared. */
function copyOf(field: unknown): unknown {
  if (jsonOf(field) !== undefined) return copyJson(field, "A field");
  if (Array.isArray(field)) return [...field];
  return field instanceof Map ? new Map(field) : field instanceof Set ? new Set(field) : field;
}

/** An arrow function in a field would go on working on the original. */
function isCopyable(role: Role | Action): boolean {
  for (let level = Object.getPrototypeOf(role); level !== Object.prototype; level = Object.getPrototypeOf(level)) {
    if (/\bthis\.#/.test(String(level.constructor))) return false;
  }
  return !Object.values(role).some(
    (field) => typeof field === "function" && /\b(this|super)\??[.[]\S/.test(String(field)),
  );
}
