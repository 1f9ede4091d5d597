import fc from "fast-check";
import { expect, test } from "vitest";
import { ContextWindow, estimateTokens } from "../../src/llm/context-window.js";
import { PrefixCache } from "../../src/llm/prefix-cache.js";

const range = (length) => Array.from({ length }, (_, index) => index);

/** Gives a function that sums a list, and says how many items it had to read. */
function countingSum() {
  const cache = new PrefixCache<number, number>((cached, items) => {
    const index = cached.findIndex((item, at) => item !== items[at]);
    return index < 0 ? cached.length : index;
  });
  return (items: number[], key?: string): number => {
    let read = 0;
    const next = (sum, chunk) => {
      read += chunk.length;
      return chunk.reduce((a, b) => a + b, sum);
    };
    expect(cache.reduce(items, { key, initial: () => 0, next })).toBe(items.reduce((a, b) => a + b, 0));
    return read;
  };
}

test("two lists that alternate each go on from their own prefix, and short lists do not evict them", () => {
  const sum = countingSum();
  const even = (length) => range(length).map((n) => 2 * n);
  expect([sum(range(800)), sum(even(800))]).toEqual([800, 800]);
  for (const n of range(200)) sum([n], `${n}`);
  expect([sum(range(803)), sum(even(802)), sum(range(803), "another key")]).toEqual([3, 2, 803]);
});

test("only the most recent of many long lists are kept", () => {
  const [sum, items] = [countingSum(), range(8000)];
  for (const n of range(40)) sum(items, `${n}`);
  expect([sum(items, "8"), sum(items, "7")]).toEqual([0, 8000]);
});

test("a window drops the oldest droppable parts, in whole steps, whatever it has measured before", () => {
  const part = fc.record({
    role: fc.constant("user" as const),
    content: fc.nat(120).map((length) => "é".repeat(length)),
    droppable: fc.nat(20).map((n) => n > 0),
  });
  const change = fc.tuple(fc.nat(12), fc.array(part, { maxLength: 40, size: "max" }));
  const property = fc.property(fc.array(change, { minLength: 3, maxLength: 6 }), (changes) => {
    const window = new ContextWindow({ context_length: 2000 });
    let parts = [];
    for (const [removed, added] of changes) {
      parts = [...parts.slice(0, Math.max(parts.length - removed, 0)), ...added];
      let toFree = Math.ceil((estimateTokens(parts) - 1500) / 750) * 750;
      const kept = parts.filter((each) => {
        if (toFree <= 0 || !each.droppable) return true;
        toFree -= estimateTokens([each]);
        return false;
      });
      const fitted = window.fit(parts);
      expect(fitted.parts.filter(({ content }) => !content.includes("left out"))).toEqual(kept);
      expect([fitted.estimate, fitted.dropped]).toEqual([estimateTokens(kept), parts.length - kept.length]);
    }
  });
  fc.assert(property, { seed: 19, numRuns: 80 });
});
