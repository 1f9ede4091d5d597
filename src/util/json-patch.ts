import { z } from "zod";
import { TroupeError } from "./errors.js";
import { copyJson, isPlainObject, isRecord, isSameJson, JsonWalk, maxJsonDepth, ownField, setField } from "./json.js";
import { matchEqualItems, matchSimilarItems, matchText, noMatch, type Range } from "./json-match.js";

/** A JSON value as a change to the one before. storage/README.md describes the forms. */
export type Patch =
  | { set?: unknown }
  | { add: string | readonly unknown[] }
  | { fields: Record<string, Patch>; order?: Range[] }
  | { items: ListPiece[] }
  | { text: (Range | string)[] };

/** Old items (backwards if the range is), new items, or the old item `at` an index with a patch. */
type ListPiece = Range | { add: unknown[] } | (Patch & { at: number });

interface DiffOptions {
  /** The name of the value, for errors. */
  readonly field: string;
  /** A text for which this is true, before or after, is never edited by offsets. It is set whole, unless `canAppend`. */
  readonly keepWhole?: (text: string) => boolean;
  /** Whether what was appended to such a text may be saved by itself. By default it may not. */
  readonly canAppend?: (before: string, added: string) => boolean;
}

// Shorter texts are saved whole, which is easier to read.
const minAppendedLength = 100;
const minEditedLength = 500;

/** An unfrozen copy of each list that was made by appending. The next append takes it over, and so copies only once. */
const workingCopies = new WeakMap<readonly unknown[], unknown[]>();

// Not a zod union, which would copy every value, drop a key `__proto__` and try each form at each level.
export const patchSchema = z.custom<Patch>((value) => isPatch(value, 0), "expected a patch");

function isPatch(value: unknown, depth: number): boolean {
  if (!isRecord(value) || depth > maxJsonDepth) return false;
  const isInner = (inner: unknown): boolean => isPatch(inner, depth + 1);
  const isPiece = (piece: unknown): boolean => {
    if (!isRecord(piece)) return isRange(piece);
    const { at, ...patch } = piece;
    return (at === undefined ? Array.isArray(patch.add) : isIndex(at)) && isInner(patch);
  };
  const { add, fields, order = [], items, text } = value;
  const form = Object.keys(value).sort().join();
  if (form === "fields" || form === "fields,order")
    return isRecord(fields) && Object.values(fields).every(isInner) && Array.isArray(order) && order.every(isRange);
  if (form === "items") return Array.isArray(items) && items.every(isPiece);
  if (form === "text") return Array.isArray(text) && text.every((piece) => typeof piece === "string" || isRange(piece));
  if (form === "add") return typeof add === "string" || Array.isArray(add);
  return form === "set" || Object.keys(value).length === 0;
}

function isIndex(value: unknown): boolean {
  return Number.isInteger(value) && (value as number) >= 0;
}

function isRange(value: unknown): boolean {
  return Array.isArray(value) && value.length === 2 && value.every(isIndex);
}

/**
 * The patch from `before`, which is deep-frozen JSON, to `after`. Undefined if they are equal, key order included.
 * New parts are checked and copied as by `copyJson`.
 */
export function diffJson(before: unknown, after: unknown, options: DiffOptions): Patch | undefined {
  if (before === after) return undefined;
  return after === undefined ? {} : diff(before, after, new JsonWalk(options.field, true), options);
}

function diff(before: unknown, after: unknown, walk: JsonWalk, options: DiffOptions): Patch | undefined {
  if (before === after) return undefined;
  if (typeof before === "string" && typeof after === "string") return diffText(before, after, options);
  const areLists = Array.isArray(before) && Array.isArray(after);
  if (!areLists && !(isRecord(before) && isPlainObject(after))) return { set: walk.copy(after) };
  walk.enter(after as object);
  const patch = areLists
    ? diffList(before, after, walk, options)
    : diffObject(before as Record<string, unknown>, after as Record<string, unknown>, walk, options);
  walk.leave();
  return patch;
}

function diffText(before: string, after: string, { keepWhole, canAppend }: DiffOptions): Patch {
  if (before.length <= minAppendedLength) return { set: after };
  if (keepWhole?.(before) || keepWhole?.(after)) {
    const add = canAppend && after.startsWith(before) ? structuredClone(after.slice(before.length)) : undefined;
    return add && canAppend?.(before, add) ? { add } : { set: after };
  }
  // A slice would keep all of `after` in memory for as long as the patch.
  const text: (Range | string)[] = JSON.parse(JSON.stringify(matchText(before, after)));
  const [first, second] = text;
  if (text.length === 2 && isWhole(first, before) && typeof second === "string") return { add: second };
  const added = text.reduce((sum, piece) => sum + (typeof piece === "string" ? piece.length : 0), 0);
  return after.length >= minEditedLength && added < after.length * 0.75 ? { text } : { set: after };
}

function diffObject(
  before: Record<string, unknown>,
  after: Record<string, unknown>,
  walk: JsonWalk,
  options: DiffOptions,
): Patch | undefined {
  const oldKeys = Object.keys(before);
  const isRemoved = (key: string): boolean => ownField(after, key) === undefined;
  const changes: [string, Patch][] = [];
  let next = 0;
  let isInOrder = true;
  let keepsAny = false;
  for (const key of Object.keys(after)) {
    const value = after[key];
    if (value === undefined) continue;
    while (next < oldKeys.length && key !== oldKeys[next] && isRemoved(oldKeys[next] as string))
      changes.push([oldKeys[next++] as string, {}]);
    const isInPlace = key === oldKeys[next];
    if (isInPlace) next++;
    else if (next < oldKeys.length) isInOrder = false;
    walk.moveTo(key);
    const patch = diff(isInPlace ? before[key] : ownField(before, key), value, walk, options);
    keepsAny ||= !patch || !("set" in patch);
    if (patch) changes.push([key, patch]);
  }
  for (; next < oldKeys.length; next++)
    if (isRemoved(oldKeys[next] as string)) changes.push([oldKeys[next] as string, {}]);
  if (isInOrder && changes.length === 0) return undefined;

  const fields = Object.fromEntries(changes);
  if (!keepsAny && (!isInOrder || oldKeys.some(isRemoved))) return { set: applyPatch({}, { fields }) };
  if (isInOrder) return { fields };
  const keys = Object.keys(after).filter((key) => !isRemoved(key));
  const added = keys.filter((key) => !Object.hasOwn(before, key));
  const order = orderOf(keys, [...oldKeys.filter((key) => !isRemoved(key)), ...added]);
  return order ? { fields, order } : { fields };
}

/** The ranges that give `keys` from an object whose keys were set in the order `assigned`, unless it has that order. */
function orderOf(keys: readonly string[], assigned: readonly string[]): Range[] | undefined {
  if (isSameJson(keys, assigned)) return undefined;
  // An object puts integer keys first by itself.
  const natural = Object.keys(Object.fromEntries(assigned.map((key) => [key, true])));
  if (isSameJson(keys, natural)) return undefined;
  const indexes = new Map(natural.map((key, index) => [key, index]));
  const order: Range[] = [];
  for (const key of keys) pushIndex(order, indexes.get(key) as number);
  return order;
}

function diffList(
  frozen: readonly unknown[],
  given: readonly unknown[],
  walk: JsonWalk,
  options: DiffOptions,
): Patch | undefined {
  const before = unfrozen(frozen);
  const after = unfrozen(given);
  const shorter = Math.min(before.length, after.length);
  const start = commonPrefixLength(before, after, shorter);
  if (start === before.length && start === after.length) return undefined;
  if (start === before.length && start > 0) {
    const add = after.slice(start).map((item, index) => {
      walk.moveTo(start + index);
      return walk.copy(item);
    });
    return { add };
  }
  let end = 0;
  while (start + end < shorter && isSameJson(before[before.length - 1 - end], after[after.length - 1 - end])) end++;

  const [old, list] = [before.slice(start, before.length - end), after.slice(start, after.length - end)];
  const sources = matchEqualItems(old, list);
  const similar = matchSimilarItems(old, list, sources);
  const items: ListPiece[] = start > 0 ? [[0, start]] : [];
  for (let at = 0; at < list.length; at++) {
    const [item, equal] = [list[at], sources[at] as number];
    const source = equal === noMatch ? similar.get(at) : equal;
    walk.moveTo(start + at);
    let patch: Patch | undefined;
    if (source === undefined) patch = { set: walk.copy(item) };
    else if (equal === noMatch) patch = diff(old[source], item, walk, options);
    const last = items.at(-1);
    if (!patch) pushIndex(items, start + (source as number));
    else if (!("set" in patch)) items.push({ at: start + (source as number), ...patch });
    else if (last && isAddition(last)) last.add.push(patch.set);
    else items.push({ add: [patch.set] });
  }
  if (end > 0) items.push([before.length - end, before.length]);

  const [first = { add: [] }, second] = items;
  if (!second && isAddition(first)) return { set: Object.freeze(first.add) };
  return items.length === 2 && isWhole(first, before) && isAddition(second as ListPiece)
    ? (second as Patch)
    : { items };
}

/** V8 copies a frozen array much faster than it reads one item by item. */
function unfrozen(list: readonly unknown[]): readonly unknown[] {
  return Object.isFrozen(list) ? (workingCopies.get(list) ?? [...list]) : list;
}

function append(list: readonly unknown[], items: readonly unknown[]): readonly unknown[] {
  const copy = workingCopies.get(list) ?? [...list];
  workingCopies.delete(list);
  for (const item of items) copy.push(item);
  const longer = Object.freeze(copy.slice());
  workingCopies.set(longer, copy);
  return longer;
}

/** A small function of its own, so that V8 optimises it early. */
function commonPrefixLength(before: readonly unknown[], after: readonly unknown[], max: number): number {
  let at = 0;
  // On a long list of texts, `Object.is` is faster than `===`.
  while (at < max && (Object.is(before[at], after[at]) || isSameJson(before[at], after[at]))) at++;
  return at;
}

/** Extends the last range if it can, forwards or backwards. */
function pushIndex(pieces: ListPiece[], index: number): void {
  const last = pieces.at(-1);
  if (!Array.isArray(last)) return void pieces.push([index, index + 1]);
  const [from, to] = last;
  if (from < to && index === to) last[1]++;
  else if (from > to && index === to - 1) last[1]--;
  else if (to === from + 1 && index === from - 1) pieces[pieces.length - 1] = [to, index];
  else pieces.push([index, index + 1]);
}

function isAddition(piece: ListPiece): piece is { add: unknown[] } {
  return "add" in piece && !("at" in piece);
}

function isWhole(piece: unknown, base: { readonly length: number }): boolean {
  return Array.isArray(piece) && piece[0] === 0 && piece[1] === base.length;
}

/** The deep-frozen result, which shares with `before` all that did not change. */
export function applyPatch(before: unknown, patch: Patch): unknown {
  return apply(before, patch, "value");
}

function apply(before: unknown, patch: Patch, path: string): unknown {
  if ("fields" in patch) {
    if (!isRecord(before)) throw misfit(path, "is not an object");
    const changed = Object.keys(patch.fields);
    if (changed.length === 0 && !patch.order) return before;
    const result: Record<string, unknown> = {};
    // Several times faster than spread syntax for a large object.
    for (const key of Object.keys(before)) setField(result, key, before[key]);
    for (const key of changed) {
      const value = apply(ownField(before, key), patch.fields[key] as Patch, `${path}.${key}`);
      if (value === undefined) delete result[key];
      else setField(result, key, value);
    }
    return Object.freeze(patch.order ? reordered(result, patch.order, path) : result);
  }
  if ("text" in patch || ("add" in patch && typeof patch.add === "string")) {
    if (typeof before !== "string") throw misfit(path, "is not a text");
    if (!("text" in patch)) return before + patch.add;
    const fits = (piece: Range | string): boolean =>
      typeof piece === "string" || (piece[0] <= piece[1] && piece[1] <= before.length);
    if (!patch.text.every(fits)) throw misfit(path, `has only ${before.length} characters`);
    return patch.text.map((piece) => (typeof piece === "string" ? piece : before.slice(...piece))).join("");
  }
  if (!("items" in patch || "add" in patch)) return frozen(patch.set, path);
  if (!Array.isArray(before)) throw misfit(path, "is not a list");
  if ("add" in patch && patch.add.length === 0) return before;
  if (!("items" in patch))
    return append(
      before,
      (patch.add as unknown[]).map((item) => frozen(item, path)),
    );
  const old = unfrozen(before);
  const parts = patch.items.map((piece) => {
    if (Array.isArray(piece)) return slice(old, piece, path);
    if (isAddition(piece)) return piece.add.map((item) => frozen(item, path));
    const item = piece.at < old.length ? apply(old[piece.at], piece, `${path}[${piece.at}]`) : undefined;
    if (item === undefined) throw misfit(path, `has no item ${piece.at}`);
    return [item];
  });
  // `concat` is much faster than `flat`, but the number of arguments is limited.
  return Object.freeze(parts.length < 1000 ? ([] as unknown[]).concat(...parts) : parts.flat());
}

function slice<T>(list: readonly T[], [from, to]: Range, path: string): T[] {
  if (Math.max(from, to) > list.length) throw misfit(path, `has only ${list.length} items`);
  return from <= to ? list.slice(from, to) : list.slice(to, from).reverse();
}

function reordered(object: Record<string, unknown>, order: readonly Range[], path: string): object {
  const keys = Object.keys(object);
  const ordered = order.flatMap((range) => slice(keys, range, path));
  if (new Set(ordered).size !== keys.length) throw misfit(path, "has other keys");
  return Object.fromEntries(ordered.map((key) => [key, object[key]]));
}

/** What `diffJson` made is frozen all through. What was read from a file is not frozen at all. */
function frozen(value: unknown, path: string): unknown {
  return Object.isFrozen(value) ? value : copyJson(value, `The saved ${path}`, { freeze: true });
}

function misfit(path: string, problem: string): TroupeError {
  return new TroupeError(
    "INVALID_SAVE",
    `A saved change does not fit the value before it: ${path} ${problem}. ` +
      "Undo any edit of the saved run, or of the code that makes the first value, or start a new run.",
  );
}

/** What a patch spells out, in the shape of its value, for people to read. A removed value is null. */
export function newPartOf(patch: Patch): unknown {
  if ("fields" in patch)
    return Object.fromEntries(Object.entries(patch.fields).map(([key, inner]) => [key, newPartOf(inner)]));
  if ("text" in patch) return patch.text.map((piece) => (typeof piece === "string" ? piece : "…")).join("");
  if ("items" in patch)
    return patch.items.flatMap((piece) =>
      Array.isArray(piece) ? [] : isAddition(piece) ? piece.add : [newPartOf(piece)],
    );
  return "add" in patch ? patch.add : (patch.set ?? null);
}
