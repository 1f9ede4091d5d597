import { z } from "zod";
import { isMinified } from "../../util/class-names.js";
import { TroupeError } from "../../util/errors.js";

/** A name, or a class or instance that stands for its name. */
export type Named = string | { readonly name: string };

export const namedSchema = z.custom<Named>(
  (given) => typeof given === "string" || typeof (given as { name?: unknown } | undefined)?.name === "string",
  "expected a name, a class or an instance",
);
export const addressesSchema = z.union(
  [namedSchema, z.array(namedSchema)],
  "expected a name, a class, an instance or a list of them",
);

const actionNames = new WeakMap<object, string>();
const minifiedCauses = new Set<string>();
/** Role classes that a minifier has given the name of another role's, each with the message that says so. */
const ambiguousAddresses = new WeakMap<object, string>();

/** An action class stands for the name that its instances have, which its constructor may set. */
export function actionName(action: Named): string {
  if (typeof action !== "function") return typeof action === "string" ? action : action.name;
  const Class = action as new () => { name?: string };
  if (!actionNames.has(Class)) {
    // Set first, since the constructor may name its own class.
    actionNames.set(Class, Class.name);
    try {
      actionNames.set(Class, new Class().name ?? Class.name);
    } catch {
      // It needs arguments, so only its class name is known.
    }
    if (actionNames.get(Class) === Class.name && isMinified(Class)) minifiedCauses.add(Class.name);
  }
  return actionNames.get(Class) as string;
}

/** Whether `actionName` has given this name for a minified class. */
export function isMinifiedCause(name: string): boolean {
  return minifiedCauses.has(name);
}

/** From now on, a message that is sent to this class fails. */
export function refuseAsAddress(Class: object, message: string): void {
  ambiguousAddresses.set(Class, message);
}

function addressOf(given: Named): string {
  if (typeof given === "string") return given;
  const ambiguity = ambiguousAddresses.get(given);
  if (ambiguity) throw new TroupeError("INVALID_ARGUMENT", ambiguity);
  return given.name;
}

export function addressesOf(given: Named | readonly Named[] | undefined): string[] {
  if (given === undefined) return [];
  const all: readonly Named[] = Array.isArray(given) ? given : [given];
  return [...new Set(all.map(addressOf))].filter(Boolean);
}
