import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { isRecord, ownField, setField } from "../util/json.js";
import { applyPatch, diffJson, type Patch, patchSchema } from "../util/json-patch.js";
import { hasConcealed, type Secrets } from "../util/secrets.js";
import { type Fields, pick } from "./keys.js";

export const patchesSchema = z.record(z.string(), patchSchema);
/** The saved result of a StateGraph's node. */
export const stateUpdateSchema = z.object({ update: patchesSchema, next: z.string().optional() });

type Results = readonly [saved: unknown, today: unknown];
/** `asSaved` redacts today's JSON in the way that saving it would. */
type Decoder = (results: Results, asSaved: (json: string) => string) => [saved: unknown, today: unknown] | undefined;

const decoders = new WeakMap<object, Decoder>();

/** Tells `decodeResults` how to read the results of the steps that have this schema. */
export function withDecoder<Schema extends object>(schema: Schema, decoder: Decoder): Schema {
  decoders.set(schema, decoder);
  return schema;
}

/** A copy of the schema, with a decoder for patches to the fields that `base` returns. */
export function withBase<Schema extends typeof patchesSchema | typeof stateUpdateSchema>(
  schema: Schema,
  base: () => Fields,
): Schema {
  type Update = z.infer<typeof stateUpdateSchema>;
  const isUpdate = schema === stateUpdateSchema;
  const decode = ({ update, next }: Update, before: Fields): unknown => {
    const after = applyPatch(before, { fields: update }) as Fields;
    return isUpdate ? { update: after, next } : pick(after, Object.keys(update));
  };
  return withDecoder(schema.clone() as Schema, (results, asSaved) => {
    if (!schema.safeParse(results[0]).success) return undefined;
    const [saved, today] = results.map((result) => (isUpdate ? result : { update: result })) as [Update, Update];
    const before = pick(base(), Object.keys({ ...saved.update, ...today.update }));
    return [decode(saved, JSON.parse(asSaved(JSON.stringify(before)))), decode(today, before)];
  });
}

/**
 * A saved result and today's, with values in place of patches, since different patches can make the same change.
 * Undefined if they have no patches, or if the saved ones do not apply.
 */
export function decodeResults(
  schema: z.ZodType,
  results: Results,
  asSaved: (json: string) => string,
): ReturnType<Decoder> {
  try {
    return decoders.get(schema)?.(results, asSaved);
  } catch (error) {
    if (error instanceof TroupeError && error.code === "INVALID_SAVE") return undefined;
    throw error;
  }
}

/** A StateGraph's update as it is saved: a patch for each key that was given another value, even an equal one. */
export function updatePatches(state: Fields, update: Fields, secrets: Secrets): Record<string, Patch> {
  const patches: Record<string, Patch> = {};
  for (const key of Object.keys(update)) {
    const before = ownField(state, key);
    if (update[key] !== before) setField(patches, key, createPatch(before, update[key], `state.${key}`, secrets));
  }
  return patches;
}

/** A field of a function's output, as a change to its last value. */
export function outputPatch(last: unknown, value: unknown, key: string, secrets?: Secrets): Patch {
  return createPatch(last, value, `Its output.${key}`, secrets);
}

/** An equal value gets a patch too, which records that the node returned it. */
function createPatch(before: unknown, after: unknown, field: string, secrets: Secrets | undefined): Patch {
  const keepWhole = secrets?.isSavedDifferently ?? hasConcealed;
  const patch = diffJson(before, after, { field, keepWhole, canAppend: secrets?.canSaveApart });
  if (patch) return patch;
  if (Array.isArray(before)) return before.length > 0 ? { add: [] } : { set: before };
  if (isRecord(before)) return { fields: {} };
  return typeof before === "string" && before.length > 100 && !keepWhole(before) ? { add: "" } : { set: before };
}
