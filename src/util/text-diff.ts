// Only for reading older runs. New ones have the pieces of `matchText`.

import { z } from "zod";

/** A text as a change to an earlier one: how much of its start to keep, what follows, how much of its end to keep. */
export const editSchema = z.tuple([z.int().nonnegative(), z.string(), z.int().nonnegative()]);
type Edit = z.infer<typeof editSchema>;

export function applyEdit(before: string, [start, middle, end]: Edit): string {
  return before.slice(0, start) + middle + before.slice(before.length - end);
}
