import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { copyJson, isTooDeep } from "../../src/util/json.js";
import { applyPatch, diffJson, newPartOf, patchSchema } from "../../src/util/json-patch.js";

const field = "state";
const freeze = (value) => copyJson(value, field, { freeze: true });
const isDeepFrozen = (value) =>
  typeof value !== "object" || value === null || (Object.isFrozen(value) && Object.values(value).every(isDeepFrozen));

/** Checks the patch as it is and after a trip through JSON, and returns its JSON. */
function roundTrip(before, after) {
  const patch = diffJson(before, after, { field });
  expect(patch === undefined).toBe(JSON.stringify(before) === JSON.stringify(after));
  if (!patch) return "";
  const json = JSON.stringify(patch);
  for (const each of [patch, patchSchema.parse(JSON.parse(json))]) {
    const result = applyPatch(before, each);
    expect(JSON.stringify(result)).toBe(JSON.stringify(after));
    expect(isDeepFrozen(result)).toBe(true);
  }
  return json;
}

const key = fc.constantFrom("a", "b", "c", "0", "7", "12", "__proto__", "constructor", "set", "at");
const longText = fc
  .array(fc.nat(30), { minLength: 30, maxLength: 60 })
  .map((words) => words.map((word) => `😀${word} ${"é𝄞".repeat(word % 9)}`).join(""));
const { value: json } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, 0, 1, "", "x"),
    longText,
    fc.array(tie("value"), { maxLength: 6 }),
    fc.array(fc.tuple(key, tie("value")), { maxLength: 5 }).map(Object.fromEntries),
  ),
}));

/** Changes a value at a random depth, and shares the rest. */
function change(value, other, pick) {
  if (typeof value === "string") {
    const [at, chars] = [pick(value.length + 1), [...value]];
    return chars
      .toSpliced(at, pick(5), "😁")
      .toSpliced(pick(chars.length + 1), pick(5), "𝄟")
      .join("");
  }
  if (typeof value !== "object" || value === null) return other;
  const entries = Object.entries(value);
  const at = pick(entries.length + 1);
  const changed = [
    () => entries.toSpliced(at, pick(3)),
    () => entries.toSpliced(at, 0, [["z", "3", "__proto__"][pick(3)], other]),
    () => entries.toReversed(),
    () => [...entries.slice(at), ...entries.slice(0, at + pick(2))],
    () => entries.map(([name, item]) => [name, pick(2) ? change(item, other, pick) : item]),
  ][pick(5)]();
  return Array.isArray(value) ? changed.map(([, item]) => item) : Object.fromEntries(changed);
}

test("a patch gives back the value that it was made from", () => {
  const picks = fc.infiniteStream(fc.noBias(fc.nat()));
  fc.assert(
    fc.property(json, json, picks, (value, other, numbers) => {
      const pick = (count) => numbers.next().value % count;
      const before = freeze(value);
      const after = change(change(before, other, pick), other, pick);
      for (const each of [other, after, copyJson(after, field), value])
        expect(roundTrip(before, each)).not.toMatch(/\\ud[89a-f]/);
    }),
    { seed: 7, numRuns: 500 },
  );
});

const item = (id) => ({ text: `${"x".repeat(200)}${id}`, id, tags: ["a"] });
const list = Array.from({ length: 300 }, (_, id) => item(id));
const byName = Object.fromEntries(list.map((each) => [`k${each.id}`, each]));
const byNumber = Object.fromEntries(list.map((each) => [each.id * 2, each]));
const text = list.map(({ id }) => `Line ${id} of a long text 😀\n`).join("");
const bits = fc.sample(fc.noBias(fc.nat(1)), { seed: 1, numRuns: 3000 });
const done = (each) => ({ ...each, done: true });

test.each([
  ["change an item", list, (l) => l.with(7, done(l[7])), 90],
  ["change three items", list, (l) => l.map((x) => (x.id % 100 === 5 ? done(x) : x)), 200],
  ["change every item", list, (l) => l.map(done), 300 * 45],
  ["change deep inside", { a: [{ b: list }] }, ({ a }) => ({ a: [{ b: a[0].b.with(9, done(a[0].b[9])) }] }), 140],
  ["append", list, (l) => [...l, 1], 12],
  ["prepend", list, (l) => [1, ...l], 40],
  ["insert", list, (l) => l.toSpliced(99, 0, 1), 50],
  ["insert before a changed item", list, (l) => l.toSpliced(99, 1, { id: -1 }, done(l[99])), 160],
  ["remove", list, (l) => l.toSpliced(99, 50), 40],
  ["slide a window", list, (l) => [...l.slice(1), item(300)], 300],
  ["slide a window far", list, (l) => [...l.slice(100), 1], 40],
  ["filter", list, (l) => l.filter(({ id }) => id % 3), 100 * 11],
  ["sort", list, (l) => l.toSorted((a, b) => ((a.id * 37) % 101) - ((b.id * 37) % 101)), 300 * 11],
  ["reverse", list, (l) => l.toReversed(), 30],
  ["change an item and move it", list, (l) => [done(l[200]), ...l.toSpliced(200, 1)], 90],
  ["flip three bits", bits, (l) => l.map((bit, at) => (at % 1000 === 5 ? 1 - bit : bit)), 150],
  ["slide a window of bits", bits, (l) => [...l.slice(3), 1, 1, 0], 80],
  ["add a key", byName, (o) => ({ ...o, z: 1 }), 30],
  ["add a first key", byName, (o) => ({ z: 1, ...o }), 60],
  ["remove a key", byName, ({ k9, ...o }) => o, 30],
  ["unset a key", byName, (o) => ({ ...o, k9: undefined }), 30],
  ["move a key to the end", byName, ({ k9, ...o }) => ({ ...o, k9 }), 60],
  ["add an integer key", byNumber, (o) => ({ ...o, 9: 1 }), 30],
  ["remove an integer key", byNumber, ({ 8: _, ...o }) => o, 30],
  ["append to a text", text, (t) => `${t}!`, 12],
  ["prepend to a text", text, (t) => `!${t}`, 30],
  ["slide a text", text, (t) => `${t.slice(5)}!`, 30],
  ["edit a text in three places", text, (t) => t.replace(/(Line (7|150|290) .*)😀/g, "$1😁"), 100],
])("the patch is small: %s", (_, value, update, maxLength) => {
  const before = freeze(value);
  for (const after of [update(before), update(structuredClone(value))])
    expect(roundTrip(before, after).length).toBeLessThanOrEqual(maxLength);
});

test("the size of a patch follows the number of changes to a list", () => {
  const before = freeze(list);
  const edits = fc.array(fc.tuple(fc.nat(3), fc.nat(280), fc.nat(280)), { maxLength: 8 });
  fc.assert(
    fc.property(edits, fc.boolean(), (steps, isShared) => {
      const after = isShared ? [...before] : structuredClone(list);
      for (const [kind, at, to] of steps) {
        if (kind === 0) after.splice(at, 1);
        else if (kind === 1) after.splice(at, 0, { to });
        else if (kind === 2) after[at] = done(after[at]);
        else after.splice(to, 0, ...after.splice(at, 1));
      }
      expect(roundTrip(before, after).length).toBeLessThanOrEqual(steps.length * 110);
    }),
    { seed: 7, numRuns: 60 },
  );
});

test("the result shares what did not change, and nothing with the user's value", () => {
  const before = freeze({ list, other: { n: 1 } });
  const after = structuredClone(before);
  after.list[3].tags.push({ n: 1 });
  const result = applyPatch(before, diffJson(before, after, { field }));
  after.list[3].tags[1].n = 2;
  expect(result.other).toBe(before.other);
  expect(result.list[4]).toBe(before.list[4]);
  expect(result.list[3].tags).toEqual(["a", { n: 1 }]);
});

test.each([
  ["a Date", () => new Date()],
  ["a Map", () => new Map()],
  ["NaN", () => Number.NaN],
  ["a bigint", () => 1n],
  ["a symbol", () => Symbol()],
  ["undefined", () => undefined],
  ["a circular reference", (root) => root],
])("%s is refused with its path", (what, make) => {
  for (const old of [[1, {}], [1], [1, { a: [] }, 2], [1, null]]) {
    const after = { a: [1] };
    after.a.push(make(after));
    expect(() => diffJson(freeze({ a: old }), after, { field })).toThrow(`state.a[1] is ${what}, which JSON cannot`);
  }
});

test("keepWhole is asked only about changed texts, and such a text is set whole", () => {
  const keepWhole = vi.fn((each) => each.includes("KEY"));
  const before = freeze({ same: `${text}same`, had: `KEY${text}`, gets: [text] });
  expect(diffJson(before, { ...before, had: text, gets: [`${text}KEY`] }, { field, keepWhole })).toEqual({
    fields: { had: { set: text }, gets: { set: [`${text}KEY`] } },
  });
  expect(keepWhole).not.toHaveBeenCalledWith(before.same);
});

test("200 levels can be saved and read, and 201 are refused", () => {
  const nested = (depth, leaf) =>
    depth === 0 ? leaf : depth % 2 ? [0, nested(depth - 1, leaf)] : { a: nested(depth - 1, leaf) };
  const before = freeze(nested(200, 1));
  expect(isTooDeep(JSON.parse(roundTrip(before, nested(200, 2))))).toBe(false);
  expect(() => diffJson(before, nested(200, []), { field })).toThrow("nested more than 200 levels");
});

test("the patches of version 1 are read", () => {
  const patch = patchSchema.parse({ fields: { a: { set: null }, b: {}, c: { add: [2] }, d: { add: "y" } } });
  expect(applyPatch(freeze({ a: 1, b: 1, c: [1], d: "x" }), patch)).toEqual({ a: null, c: [1, 2], d: "xy" });
});

test.each([
  [null],
  [{ set: 1, add: [] }],
  [{ add: 1 }],
  [{ fields: { a: 1 } }],
  [{ items: [[-1, 2]] }],
  [{ text: [1] }],
])("%j is no patch", (value) => expect(patchSchema.safeParse(value).success).toBe(false));

test.each([
  [undefined, { add: "x" }, "value is not a text"],
  [{ a: 1 }, { fields: { a: { add: [1] } } }, "value.a is not a list"],
  [[], { fields: {} }, "value is not an object"],
  [[1], { items: [[0, 2]] }, "value has only 1 items"],
  [[1], { items: [{ at: 1, fields: {} }] }, "value has no item 1"],
  ["ab", { text: [[0, 3]] }, "value has only 2 characters"],
  [{ a: 1, b: 2 }, { fields: {}, order: [[0, 1]] }, "value has other keys"],
])("a patch that does not fit %j is refused", (before, patch, problem) => {
  expect(() => applyPatch(before, patch)).toThrow(
    expect.objectContaining({ code: "INVALID_SAVE", message: expect.stringContaining(problem) }),
  );
});

test("the new part of a patch has the shape of its value", () => {
  const before = freeze({ list, text, gone: 1 });
  const after = { list: [1, ...before.list.with(7, done(list[7]))], text: `!${text}` };
  expect(newPartOf(diffJson(before, after, { field }))).toEqual({ list: [1, { done: true }], text: "!…", gone: null });
});
