import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { isRecord, ownField } from "../util/json.js";
import { applyPatch, diffJson, type Patch, patchSchema } from "../util/json-patch.js";
import { hasConcealed, type Secrets } from "../util/secrets.js";
import { type Fields, pick } from "./keys.js";

export const patchesSchema = z.record(z.string(), patchSchema);
/** A StateGraph's node, as it is saved. */
export const firingSchema = z.object({ update: patchesSchema, next: z.string().optional() });

const bases = new WeakMap<z.ZodType, () => Fields>();

/** A copy of the schema of a step's result, by which `decodeResults` finds the values that its patches change. */
export function withBase<Schema extends typeof patchesSchema | typeof firingSchema>(
  schema: Schema,
  base: () => Fields,
): Schema {
  const copy = schema.clone() as Schema;
  bases.set(copy, base);
  return copy;
}

/**
 * A saved result and today's, with values in place of patches, since different patches can make the same change.
 * Undefined if they hold no patches, or if the saved ones do not fit.
 */
export function decodeResults(
  schema: z.ZodType,
  results: readonly [saved: unknown, today: unknown],
  asSaved: (json: string) => string,
): [saved: unknown, today: unknown] | undefined {
  const base = bases.get(schema)?.();
  if (!base || !schema.safeParse(results[0]).success) return undefined;
  const isFiring = schema instanceof z.ZodObject;
  type Firing = z.infer<typeof firingSchema>;
  const [saved, today] = results.map((result) => (isFiring ? result : { update: result })) as [Firing, Firing];
  const todaysBase = pick(base, Object.keys({ ...saved.update, ...today.update }));
  const decode = ({ update, next }: Firing, before: Fields): unknown => {
    const after = applyPatch(before, { fields: update }) as Fields;
    return isFiring ? { update: after, next } : pick(after, Object.keys(update));
  };
  try {
    return [decode(saved, JSON.parse(asSaved(JSON.stringify(todaysBase)))), decode(today, todaysBase)];
  } catch (error) {
    if (error instanceof TroupeError && error.code === "INVALID_SAVE") return undefined;
    throw error;
  }
}

/** A StateGraph's update as it is saved: a patch for each key that was given another value, even an equal one. */
export function updatePatches(state: Fields, update: Fields, secrets: Secrets): Record<string, Patch> {
  const given = Object.entries(update).filter(([key, value]) => value !== ownField(state, key));
  return Object.fromEntries(
    given.map(([key, value]) => [key, patchOf(ownField(state, key), value, `state.${key}`, secrets)]),
  );
}

/** A field of a function's output, as a change to its last value. */
export function outputPatch(last: unknown, value: unknown, key: string, secrets?: Secrets): Patch {
  return patchOf(last, value, `Its output.${key}`, secrets);
}

/** An equal value gets a patch too, which records that the node returned it. */
function patchOf(before: unknown, after: unknown, field: string, secrets: Secrets | undefined): Patch {
  const keepWhole = (text: string): boolean => secrets?.isSavedDifferently(text) ?? hasConcealed(text);
  const patch = diffJson(before, after, { field, keepWhole });
  if (patch) return patch;
  if (Array.isArray(before)) return before.length > 0 ? { add: [] } : { set: before };
  if (isRecord(before)) return { fields: {} };
  return typeof before === "string" && before.length > 100 && !keepWhole(before) ? { add: "" } : { set: before };
}
