import { z } from "zod";

/** A text as a change to an earlier one: how much of its start to keep, what follows, how much of its end to keep. */
export const editSchema = z.tuple([z.int().nonnegative(), z.string(), z.int().nonnegative()]);
export type Edit = z.infer<typeof editSchema>;

export function editBetween(before: string, after: string): Edit {
  const shorter = Math.min(before.length, after.length);
  const start = longestMatch(shorter, (from, to) => before.slice(from, to) === after.slice(from, to));
  const tail = (text: string, from: number, to: number): string => text.slice(text.length - to, text.length - from);
  const end = longestMatch(shorter - start, (from, to) => tail(before, from, to) === tail(after, from, to));
  return [start, after.slice(start, after.length - end), end];
}

export function applyEdit(before: string, [start, middle, end]: Edit): string {
  return before.slice(0, start) + middle + before.slice(before.length - end);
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
