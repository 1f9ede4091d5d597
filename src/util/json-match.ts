// Finds the parts of a new list or text that the old one already has. A poor match only makes a patch longer.

import { isSameJson } from "./json.js";

/** Positions from the first up to, and without, the second. */
export type Range = [from: number, to: number];

export const noMatch = -1;

const nearbyShifts = [1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6, 7, -7, 8, -8];
/** A shorter run of equal items may be chance, as in a list of booleans. */
const minTrustedRun = 16;
/** V8 hashes a very long string by its length alone, which would make a Map quadratic. */
const maxKeyLength = 1000;
const maxSampledValues = 64;
const anchorLength = 32;
/** Tried first, since in a repetitive text a short anchor is found in the wrong places too. */
const longAnchorLength = 256;
const maxTextSplits = 8;

/** For each item of `list`, the index of an equal item of `old`, or `noMatch`. */
export function matchEqualItems(old: readonly unknown[], list: readonly unknown[]): number[] {
  const sources: number[] = Array(list.length).fill(noMatch);
  const indexes = new Map<unknown, number>();
  for (let index = old.length - 1; index >= 0; index--) {
    const item = old[index];
    if (typeof item !== "string" || item.length <= maxKeyLength) indexes.set(item, index);
  }
  let shift = 0;
  for (let at = 0; at < list.length; ) {
    const known = indexes.get(list[at]);
    const candidates = [at + shift, known ?? noMatch];
    if (known === undefined || typeof list[at] !== "object")
      candidates.push(at, at + old.length - list.length, ...nearbyShifts.map((more) => at + shift + more));
    let [start, length] = [noMatch, 0];
    for (const from of candidates) {
      if (from < 0 || from === start) continue;
      const max = Math.min(old.length - from, list.length - at);
      let run = 0;
      while (run < max && isSameJson(old[from + run], list[at + run])) run++;
      if (run > length) [start, length] = [from, run];
    }
    if (length >= minTrustedRun) shift = start - at;
    for (let offset = 0; offset < length; offset++) sources[at + offset] = start + offset;
    at += Math.max(length, 1);
  }
  return sources;
}

/** For the items that have no equal, by their index: the unused item of `old` that each most likely comes from. */
export function matchSimilarItems(
  old: readonly unknown[],
  list: readonly unknown[],
  sources: readonly number[],
): Map<number, number> {
  const isUsed = new Uint8Array(old.length);
  const open: number[] = [];
  for (const [at, source] of sources.entries()) {
    if (source === noMatch) open.push(at);
    else isUsed[source] = 1;
  }
  const unused: number[] = [];
  for (let index = 0; index < old.length; index++) if (!isUsed[index]) unused.push(index);
  const pairs = new Map<number, number>();
  if (open.length === 0 || unused.length === 0) return pairs;

  const bySample = new Map<string, number>();
  const byValue = new Map<unknown, number>();
  for (const index of unused) {
    const sample = sampleOf(old[index]);
    bySample.set(sample.join(), index);
    for (const value of sample) byValue.set(value, (byValue.get(value) ?? index) === index ? index : noMatch);
  }
  for (const at of open) {
    const sample = sampleOf(list[at]);
    const index = bySample.get(sample.join()) ?? mostCommon(sample.map((value) => byValue.get(value) ?? noMatch));
    if (index !== noMatch) pairs.set(at, index);
  }
  // The rest are paired in order.
  const taken = new Set(pairs.values());
  const left = unused.filter((index) => !taken.has(index)).reverse();
  for (const at of open) if (!pairs.has(at) && left.length > 0) pairs.set(at, left.pop() as number);
  return pairs;
}

/** The first few scalars within a value, with a text as its start and its end. The cost is bounded, even for a cycle. */
function sampleOf(item: unknown): unknown[] {
  const sample: unknown[] = [];
  const queue = [item];
  for (const value of queue) {
    if (typeof value === "string") sample.push(value.slice(0, anchorLength), value.slice(-anchorLength));
    else if (typeof value === "number" || typeof value === "boolean") sample.push(value);
    else if (typeof value === "object" && value !== null)
      queue.push(...(Array.isArray(value) ? value : Object.values(value)).slice(0, maxSampledValues - queue.length));
  }
  return sample;
}

function mostCommon(indexes: readonly number[]): number {
  const counts = new Map<number, number>();
  let best = noMatch;
  for (const index of indexes) {
    if (index === noMatch) continue;
    const count = (counts.get(index) ?? 0) + 1;
    counts.set(index, count);
    if (count > (counts.get(best) ?? 0)) best = index;
  }
  return best;
}

/** `after` as ranges of `before` and new texts. No piece begins or ends inside a surrogate pair. */
export function matchText(before: string, after: string): (Range | string)[] {
  const pieces: (Range | string)[] = [];

  function add(text: string): void {
    if (typeof pieces.at(-1) === "string") pieces.push(pieces.pop() + text);
    else if (text !== "") pieces.push(text);
  }

  function keep(from: number, to: number): void {
    const last = pieces.at(-1);
    if (Array.isArray(last) && last[1] === from) last[1] = to;
    else if (to - from < anchorLength / 2) add(before.slice(from, to));
    else pieces.push([from, to]);
  }

  function match(old: string, offset: number, text: string, splits: number): void {
    let [start, end] = commonEnds(old, text);
    if (splitsPair(text, start)) start--;
    if (splitsPair(text, text.length - end)) end--;
    const [oldMiddle, middle] = [old.slice(start, old.length - end), text.slice(start, text.length - end)];
    keep(offset, offset + start);
    const anchor =
      splits < maxTextSplits &&
      (findAnchor(oldMiddle, middle, longAnchorLength) ?? findAnchor(oldMiddle, middle, anchorLength));
    if (anchor) {
      const [oldAt, at] = anchor;
      match(oldMiddle.slice(0, oldAt), offset + start, middle.slice(0, at), splits + 1);
      match(oldMiddle.slice(oldAt), offset + start + oldAt, middle.slice(at), splits + 1);
    } else add(middle);
    keep(offset + old.length - end, offset + old.length);
  }

  match(before, 0, after, 0);
  return pieces;
}

/** How many characters two texts begin with alike, and how many of the rest they end with alike. */
export function commonEnds(before: string, after: string): [start: number, end: number] {
  const shorter = Math.min(before.length, after.length);
  const start = longestMatch(shorter, (from, to) => before.slice(from, to) === after.slice(from, to));
  const tail = (text: string, from: number, to: number): string => text.slice(text.length - to, text.length - from);
  const end = longestMatch(shorter - start, (from, to) => tail(before, from, to) === tail(after, from, to));
  return [start, end];
}

// Bisecting compares whole slices natively, which is far quicker than a loop over characters.
function longestMatch(limit: number, matches: (from: number, to: number) => boolean): number {
  let low = 0;
  let high = limit;
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (matches(low, middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** A position in each text from which the two go on alike. */
function findAnchor(old: string, text: string, length: number): [oldAt: number, at: number] | undefined {
  if (Math.min(old.length, text.length) < 2 * length) return undefined;
  for (const share of [1 / 2, 1 / 4, 3 / 4, 1 / 8, 7 / 8]) {
    let at = Math.floor((text.length - length) * share);
    if (splitsPair(text, at)) at--;
    const anchor = text.slice(at, at + length);
    if (!old.includes(anchor)) continue;
    // The nearest, since a text may repeat itself.
    const [next, previous] = [old.indexOf(anchor, at), old.lastIndexOf(anchor, at)];
    const oldAt = next < 0 || (previous >= 0 && at - previous < next - at) ? previous : next;
    return [oldAt, at];
  }
  return undefined;
}

function splitsPair(text: string, at: number): boolean {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff;
}
