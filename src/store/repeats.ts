// A large value that mostly repeats one in a recent record is saved as a patch to that one. A record is an entry of the
// journal or a list item of a snapshot. Only writing and parsing know of this: all other code sees whole values.

import { crc32 } from "node:zlib";
import { z } from "zod";
import { cloneJson, isRecord, isTooDeep, ownField, setField, tryJson } from "../util/json.js";
import { applyPatch, diffJson, type Patch, patchSchema } from "../util/json-patch.js";
import { canBeSimilar, type Sketch, similarity, sketchOf } from "../util/min-hash.js";
import { hasConcealed } from "../util/secrets.js";
import { check } from "../util/validate.js";

/** storage/README.md describes it. */
const repeatSchema = z.object({
  at: z.array(z.string()).min(1),
  of: z.tuple([z.int()], z.string()),
  patch: patchSchema.optional(),
  crc: z.int().optional(),
});
type Repeat = z.infer<typeof repeatSchema>;
type Fields = Record<string, unknown>;

interface LargeValue {
  /** The number of its record, and its keys in that. */
  readonly place: Repeat["of"];
  readonly value: unknown;
  readonly json: string;
  /** Made on first need. */
  sketch?: Sketch;
}

interface Match {
  readonly base: LargeValue;
  /** Undefined if the two are equal. */
  readonly patch: Patch | undefined;
  readonly isClose: boolean;
}

/** A smaller value is saved whole, which is quicker and easier to read. */
const minLength = 4000;
const maxLargeParts = 4;
/** A patch is nested deeper than its value, and must stay within what can be read back. */
const maxDepth = 50;
const maxRecent = 16;
const maxRecentLength = 32_000_000;
const maxCandidates = 3;
/** These entries are searched for and read without the ones before them. */
const wholeKinds = new Set<unknown>(["fork", "hire", "image"]);

/** Shortens the records of one file, in order. */
export class RepeatWriter {
  /** The newest comes first. */
  #recent: LargeValue[] = [];
  readonly #withChecksums: boolean;

  /** Checksums are for a file that people may edit. */
  constructor({ withChecksums = false } = {}) {
    this.#withChecksums = withChecksums;
  }

  /** Keys must be concealed in `json` already. Later records may refer to this one, so it must be saved. */
  shorten(json: string): string {
    const record = json.length < minLength ? undefined : tryJson(json);
    if (!isRecord(record) || typeof record.n !== "number" || wholeKinds.has(record.kind)) return json;
    const repeats: Repeat[] = [];
    for (const at of largeKeys(record).flatMap((key) => largePlaces(record[key], [key]))) {
      const value = valueAt(record, at);
      if (isTooDeep(value, maxDepth)) continue;
      const text = JSON.stringify(value);
      const large: LargeValue = { place: [record.n, ...at], value, json: text };
      // A document stays whole too, but a message that carries it may refer to it.
      const match = record.kind === "document" ? undefined : this.#bestMatch(large);
      // A new version takes the place of the old one, so that one value cannot push out all others.
      this.#remember(large, match?.isClose ? match.base : undefined);
      if (!match) continue;
      const crc = this.#withChecksums ? crc32(large.json) : undefined;
      repeats.push({ at, of: match.base.place, patch: match.patch, crc });
      setAt(record, at, null);
    }
    return repeats.length > 0 ? JSON.stringify({ ...record, repeats }) : json;
  }

  #bestMatch(large: LargeValue): Match | undefined {
    let best: Match | undefined;
    let shortest = large.json.length / 2;
    for (const base of likeliestBases(large, this.#recent)) {
      // `hasConcealed` is asked of saved text, so the first placeholder must not be cut into pieces.
      const keepWhole = hasConcealed(base.json) ? undefined : hasConcealed;
      const patch = diffJson(base.value, large.value, { field: "A saved value", keepWhole });
      const length = JSON.stringify(patch ?? {}).length;
      if (length >= shortest) continue;
      shortest = length;
      best = { base, patch, isClose: length < Math.max(minLength / 10, large.json.length / 100) };
      if (best.isClose) break;
    }
    return best;
  }

  #remember(large: LargeValue, replaced: LargeValue | undefined): void {
    let total = 0;
    const others = this.#recent.filter((other) => {
      if (other !== replaced) total += other.json.length;
      return other !== replaced && total <= maxRecentLength;
    });
    this.#recent = [large, ...others].slice(0, maxRecent);
  }
}

/** Gives back the whole records of one file, in order. */
export class RepeatReader {
  readonly #records = new Map<unknown, Fields>();
  /** By their place. They share all that did not change, so callers get copies. */
  readonly #patched = new Map<string, unknown>();
  #skipped: string[] = [];

  /** For records that the caller does not need. They are parsed only if a later record has repeats. */
  skip(records: readonly string[]): void {
    this.#skipped = this.#skipped.concat(records.filter(mayBeBase));
  }

  /** Undefined if it is not JSON. */
  parse(json: string): unknown {
    const record = tryJson(json);
    return mayBeBase(json) ? this.expand(record) : record;
  }

  /** Puts the repeated values back into a parsed record. It throws if they do not fit. */
  expand(record: unknown): unknown {
    if (!isRecord(record)) return record;
    if (record.repeats !== undefined) for (const json of this.#skipped.splice(0)) this.#read(tryJson(json));
    for (const [at, value] of this.#read(record)) setAt(record, at, cloneJson(value));
    if (record.repeats !== undefined) delete record.repeats;
    return record;
  }

  #read(record: unknown): [at: string[], value: unknown][] {
    if (!isRecord(record)) return [];
    this.#records.set(record.n, record);
    if (record.repeats === undefined) return [];
    return check(repeatSchema.array(), record.repeats, "its repeats are not valid").map(({ at, of, patch, crc }) => {
      const [n, ...keys] = of;
      const base = this.#patched.get(JSON.stringify(of)) ?? valueAt(this.#records.get(n), keys);
      const problem = (what: string): Error =>
        new Error(`${at.join(".")} of number ${record.n} repeats ${keys.join(".")} of number ${n}, ${what}`);
      if (base === undefined || base === null) throw problem("which is missing");
      if (valueAt(record, at) !== null) throw problem("so it must be null");
      const value = patch ? applyPatch(base, patch) : base;
      if (crc !== undefined && crc !== crc32(JSON.stringify(value) ?? "")) throw problem("which was changed");
      this.#patched.set(JSON.stringify([record.n, ...at]), value);
      return [at, value];
    });
  }
}

/** The `n` of a record. It is the first field as Troupe writes it, so there is seldom a need to parse. */
export function numberOfRecord(json: string): number {
  return Number(/^\{"n":(\d+),/.exec(json)?.[1] ?? Object(tryJson(json)).n);
}

/** The number of the oldest record that this one repeats. Infinity if it repeats none. */
export function oldestRepeated(json: string): number {
  const repeats = json.includes('"repeats":') ? Object(tryJson(json)).repeats : undefined;
  return (repeatSchema.array().safeParse(repeats).data ?? []).reduce((min, { of }) => Math.min(min, of[0]), Infinity);
}

function mayBeBase(json: string): boolean {
  return json.length >= minLength || json.includes('"repeats":');
}

/** The keys that lead to each large value. What only wraps a few large parts is left out, so that those may move. */
function largePlaces(value: unknown, at: string[]): string[][] {
  if (typeof value === "string" || at.length >= maxDepth) return [at];
  const large: [string, unknown][] = [];
  let rest = 0;
  for (const [key, part] of Object.entries(value as Fields)) {
    const length = lengthUpTo(minLength, part);
    if (length >= minLength) large.push([key, part]);
    else rest += key.length + length;
    if (rest >= minLength || large.length > maxLargeParts) return [at];
  }
  return large.length === 0 ? [at] : large.flatMap(([key, part]) => largePlaces(part, [...at, key]));
}

function largeKeys(record: Fields): string[] {
  return Object.keys(record).filter((key) => lengthUpTo(minLength, record[key]) >= minLength);
}

/** About the length of a value's JSON, but never more. It stops counting at `max`. */
function lengthUpTo(max: number, value: unknown): number {
  if (typeof value !== "object" || value === null) return String(value).length;
  let length = 1;
  const isList = Array.isArray(value);
  for (const key of isList ? value.keys() : Object.keys(value)) {
    if (length >= max) break;
    length += (isList ? 1 : String(key).length + 4) + lengthUpTo(max - length, (value as Fields)[key]);
  }
  return length;
}

/** The values of the same type that share text with this one, or had the same keys. A patch is slower to make. */
function likeliestBases(large: LargeValue, recent: readonly LargeValue[]): LargeValue[] {
  const { place, value, json } = large;
  const keys = place.slice(1).join();
  const scored = recent.map((base) => {
    if (base.json[0] !== json[0]) return { base, score: 0 };
    // Short items may all have moved, so that no stretch of the text is the same.
    const isInPlace = typeof value !== "string" && base.place.slice(1).join() === keys;
    return { base, score: sharedText(large, base) + Number(isInPlace) };
  });
  const found = scored.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score);
  return found.slice(0, maxCandidates).map(({ base }) => base);
}

function sharedText(a: LargeValue, b: LargeValue): number {
  if (!canBeSimilar(a.json.length, b.json.length)) return 0;
  a.sketch ??= sketchOf(a.json);
  b.sketch ??= sketchOf(b.json);
  return similarity(a.sketch, b.sketch);
}

function valueAt(record: unknown, keys: readonly string[]): unknown {
  return keys.reduce((value, key) => (typeof value === "object" ? ownField(Object(value), key) : undefined), record);
}

function setAt(record: Fields, keys: readonly string[], value: unknown): void {
  setField(valueAt(record, keys.slice(0, -1)) as Fields, keys.at(-1) as string, value);
}
