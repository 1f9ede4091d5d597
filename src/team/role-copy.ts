import { Memory } from "../agent/memory.js";
import { jsonOf } from "../agent/role-state.js";
import { TroupeError } from "../run/errors.js";
import { copyJson } from "../run/json.js";
import type { Role } from "./role.js";
import { builtInFields } from "./saved-role.js";

/** A copy with a memory, a state and JSON fields of its own. */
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
  return Object.assign(
    Object.create(Object.getPrototypeOf(role)),
    Object.fromEntries(
      Object.entries(role).map(([key, field]) => [key, builtInFields.has(key) ? field : copyOf(field)]),
    ),
    { memory, state: copyJson(role.state, `${role.name}'s state`), plan: undefined },
  );
}

/** JSON, a list, a map or a set of its own. Anything else, such as a client, is shared. */
function copyOf(field: unknown): unknown {
  if (jsonOf(field) !== undefined) return copyJson(field, "A field");
  if (Array.isArray(field)) return [...field];
  return field instanceof Map ? new Map(field) : field instanceof Set ? new Set(field) : field;
}

/** An arrow function in a field would go on working on the original. */
function isCopyable(role: Role): boolean {
  for (let level = Object.getPrototypeOf(role); level !== Object.prototype; level = Object.getPrototypeOf(level)) {
    if (/\bthis\.#/.test(String(level.constructor))) return false;
  }
  return !Object.values(role).some(
    (field) => typeof field === "function" && /\b(this|super)\??[.[]\S/.test(String(field)),
  );
}
