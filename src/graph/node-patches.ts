import { z } from "zod";
import { isRecord, ownField } from "../util/json.js";
import { diffJson, type Patch, patchSchema } from "../util/json-patch.js";
import { hasConcealed, type Secrets } from "../util/secrets.js";
import type { Fields } from "./keys.js";

export const patchesSchema = z.record(z.string(), patchSchema);

/** The saved form of a text with an API key has other offsets, so an edit would not fit it. */
function holdsKey(text: string, secrets: Secrets | undefined): boolean {
  return hasConcealed(text) || (secrets !== undefined && secrets.scrub(text) !== text);
}

/** A StateGraph's update as it is saved: a patch for each key that changes. */
export function updatePatches(state: Fields, update: Fields, secrets: Secrets): Record<string, Patch> {
  const keepWhole = (text: string): boolean => holdsKey(text, secrets);
  const patches: [string, Patch][] = [];
  for (const [key, value] of Object.entries(update)) {
    const patch = diffJson(ownField(state, key), value, { field: `state.${key}`, keepWhole });
    if (patch) patches.push([key, patch]);
  }
  return Object.fromEntries(patches);
}

/** A field of a function's output, as a change to its last value. An equal value needs a patch too, to be in the output. */
export function outputPatch(last: unknown, value: unknown, key: string, secrets?: Secrets): Patch {
  const keepWhole = (text: string): boolean => holdsKey(text, secrets);
  const patch = diffJson(last, value, { field: `Its output.${key}`, keepWhole });
  if (patch) return patch;
  if (Array.isArray(last)) return { add: [] };
  if (isRecord(last)) return { fields: {} };
  return typeof last === "string" && last.length > 100 && !keepWhole(last) ? { add: "" } : { set: last };
}
