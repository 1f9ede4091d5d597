import { expect } from "vitest";
import { parse } from "yaml";
import { toValue } from "../../src/workflow/edit/value.js";
import type { WorkflowText } from "../../src/workflow/edit/workflow-text.js";

/** Every place below this one. */
export const placesUnder = (place) =>
  (place.isMap
    ? place.keys.map((key) => place.entry(key))
    : Array.isArray(place.item.value)
      ? place.elements
      : []
  ).flatMap((child) => [child, ...placesUnder(child)]);

export const isLeaf = (place) => !place.isMap && !Array.isArray(place.item.value);
/** What the YAML library reads, with no object shared. */
export const dataOf = (text) => JSON.parse(JSON.stringify(parse(text, { merge: true, uniqueKeys: false })));

/** The first and last line of `before` that differ in `after`, from 1. For added lines, last is first - 1. */
export function changedRange(before, after) {
  const [old, now] = [before, after].map((text) => text.split(/(?<=\n)/));
  let [start, end] = [0, 0];
  const shorter = Math.min(old.length, now.length);
  while (start < shorter && old[start] === now[start]) start++;
  while (start + end < shorter && old.at(-1 - end) === now.at(-1 - end)) end++;
  return [start + 1, old.length - end];
}

/** Sets one value that is written in its own place, and expects that nothing else changes, in the data or in the lines. */
export function expectOwnLinesOnly(before: WorkflowText, place, json) {
  const after = before.apply([{ path: place.path, value: toValue(json) }]).text;
  const expected = dataOf(before.text);
  place.path.slice(0, -1).reduce((data, key) => data[key], expected)[place.path.at(-1)] = json;
  expect(dataOf(after)).toEqual(expected);
  const { line } = place.item;
  const lines = placesUnder(before.root).map(({ item }) => item.line);
  const nextLine = Math.min(...lines.filter((other) => other > line));
  const [first, last] = changedRange(before.text, after);
  if (after !== before.text) expect([first >= line, last < nextLine], after).toEqual([true, true]);
  return after;
}
