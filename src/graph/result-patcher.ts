import { z } from "zod";
import { cloneJson, isRecord } from "../util/json.js";
import { applyPatch, diffJson, type Patch, patchSchema } from "../util/json-patch.js";
import type { Secrets } from "../util/secrets.js";
import { withDecoder } from "./node-patches.js";

/** A result that is saved as a change to an earlier value. */
const patchedSchema = z.strictObject({ $patch: patchSchema });
type Patched = z.infer<typeof patchedSchema>;
/** A smaller result is saved whole, which is easier to read. */
const minPatchedLength = 10_000;

export function isPatched(saved: unknown): saved is Patched {
  return isRecord(saved) && "$patch" in saved && patchedSchema.safeParse(saved).success;
}

/** The whole value of a saved result. */
export function expandResult(base: unknown, saved: unknown): unknown {
  return isPatched(saved) ? applyPatch(base, saved.$patch) : cloneJson(saved, true);
}

/** Saves the large results of a repeated step as patches, each to the result before it. */
export class ResultPatcher<T extends object> {
  /** For the step. It keeps a saved value as it is, since a patch depends on the order of keys. */
  readonly schema: z.ZodType;
  #base: unknown;

  /** `base` stands for the result before the first. It must be deep-frozen. */
  constructor(whole: z.ZodType, base?: T) {
    this.#base = base;
    const schema = z.unknown().superRefine((saved, issues) => {
      if (isPatched(saved)) return;
      for (const { message, path } of whole.safeParse(saved).error?.issues ?? [])
        issues.addIssue({ code: "custom", message, path });
    });
    this.schema = withDecoder(schema, ([saved, today], asSaved) => {
      if (!isPatched(saved) && !isPatched(today)) return undefined;
      const savedBase = JSON.parse(asSaved(JSON.stringify(this.#base ?? null)));
      return [expandResult(savedBase, saved), expandResult(this.#base, today)];
    });
  }

  /** What to record for a result. */
  encode(value: T, secrets: Secrets): unknown {
    // Recorded as it is, it would be read back as a patch.
    if (isPatched(value)) return { $patch: { set: value } };
    const length = this.#base === undefined ? 0 : JSON.stringify(value).length;
    if (length < minPatchedLength) return value;
    const unchanged: Patch = Array.isArray(value) ? { add: [] } : { fields: {} };
    const patch =
      diffJson(this.#base, value, { field: "Its output", keepWhole: secrets.isSavedDifferently }) ?? unchanged;
    return JSON.stringify(patch).length < length / 2 ? { $patch: patch } : value;
  }

  /** The deep-frozen result for what was recorded. Call it once for each result, in order. */
  decode(saved: unknown): T {
    this.#base = expandResult(this.#base, saved);
    return this.#base as T;
  }
}
