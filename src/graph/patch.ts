import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { copyJson, isRecord } from "../util/json.js";

/** A value as a change to the one before: a new value or none, more at the end of a list or a text, or changes to some fields. */
export type Patch = { set?: unknown } | { add: unknown } | { fields: Record<string, Patch> };

const patchSchema: z.ZodType<Patch> = z.lazy(() =>
  z.union([
    z.strictObject({ set: z.json().optional() }),
    z.strictObject({ add: z.json() }),
    z.strictObject({ fields: z.record(z.string(), patchSchema) }),
  ]),
);

export const patchesSchema = z.record(z.string(), patchSchema);

const shortText = 100;

/** So that a node that returns `[...state.log, line]` costs a line in the journal, and not the whole log. */
export function patchBetween(before: unknown, after: unknown, field: string): Patch {
  const copy = (value: unknown): unknown => copyJson(value, field, { freeze: true });
  if (after === undefined) return {};
  if (Array.isArray(before) && Array.isArray(after) && before.length > 0 && startsWith(after, before))
    return { add: copy(after.slice(before.length)) };
  if (typeof before === "string" && typeof after === "string" && before.length > shortText && after.startsWith(before))
    return { add: after.slice(before.length) };
  const isWider =
    isRecord(before) &&
    isRecord(after) &&
    after.constructor === Object &&
    isDeepStrictEqual(Object.keys(before), Object.keys(after).slice(0, Object.keys(before).length));
  return isWider ? { fields: patchesOf(before, after, field) } : { set: copy(after) };
}

function startsWith(list: readonly unknown[], frozen: readonly unknown[]): boolean {
  // Copying it is quicker than reading a frozen list item by item.
  const start = [...frozen];
  let same = 0;
  while (same < start.length && (start[same] === list[same] || isDeepStrictEqual(start[same], list[same]))) same++;
  return same === start.length;
}

export function patchesOf(
  before: Record<string, unknown>,
  update: Record<string, unknown>,
  field: string,
): Record<string, Patch> {
  const changed = Object.entries(update).filter(([key, value]) => value !== before[key]);
  return Object.fromEntries(
    changed.map(([key, value]) => [
      key,
      patchBetween(Object.hasOwn(before, key) ? before[key] : undefined, value, `${field}.${key}`),
    ]),
  );
}

export function applyPatch(before: unknown, patch: Patch): unknown {
  const frozen = (value: unknown): unknown =>
    Object.isFrozen(value) ? value : copyJson(value, "A saved update", { freeze: true });
  if ("add" in patch)
    return Array.isArray(before)
      ? Object.freeze([...before].concat([...(frozen(patch.add) as unknown[])]))
      : `${before}${patch.add}`;
  if (!("fields" in patch)) return frozen(patch.set);
  const old = before as Record<string, unknown>;
  const changed = Object.entries(patch.fields).map(([key, inner]) => [key, applyPatch(old[key], inner)]);
  const merged = { ...old, ...Object.fromEntries(changed) };
  for (const [key, value] of changed) if (value === undefined) delete merged[key as string];
  return Object.freeze(merged);
}
