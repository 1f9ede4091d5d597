import { z } from "zod";
import { isRecord, tryJson } from "../util/json.js";

// A summary is the little that a list of runs needs of a snapshot. storage/README.md describes it.

/** The start of the first long list, as `formatSnapshot` writes it, with its first item unless the text ends there. */
const firstList = /,\n {2}"\w+": \[\n(?: {4}(\{"[^\n]*)| {2}\]|$)/;
const maxTextLength = 400;
const maxSummaryLength = 16_000;

const headSchema = z.object({
  format: z.string(),
  version: z.number(),
  name: z.string().optional(),
  idea: z.string().optional(),
  input: z.record(z.string(), z.unknown()).optional(),
  run: z.object({ id: z.string(), started: z.string(), status: z.string(), entries: z.int(), spent: z.unknown() }),
  questions: z.array(z.unknown()).optional(),
});

const runPartSchema = headSchema.pick({ run: true });

/** The summary as JSON, from the first lines of a snapshot. Undefined if they are not laid out as Troupe writes them. */
export function summarizeSnapshot(start: string): string | undefined {
  // A small document that is not a run, such as the record of a thread, is its own summary.
  if (isOtherDocument(start)) return start.length <= maxSummaryLength ? start : undefined;
  const list = firstList.exec(start);
  const head = headSchema.safeParse(tryJson(list ? `${start.slice(0, list.index)}}` : start)).data;
  if (!head) return undefined;
  const firstItem = head.idea === undefined ? tryJson(list?.[1]?.replace(/,$/, "") ?? "") : undefined;
  const idea = head.idea ?? (isRecord(firstItem) ? firstItem.content : undefined);
  const summary = JSON.stringify({ ...head, idea, questions: head.questions?.length ?? 0 }, shorten);
  return summary.length > maxSummaryLength ? undefined : summary;
}

/** Whether this is one of Troupe's formats, and not that of a run. */
export function isOtherDocument(json: string): boolean {
  return /^\{"format":"troupe-(?!team"|graph")/.test(json);
}

/** How many entries of the journal the snapshot with this summary includes. */
export function entriesIncluded(summary: string): number | undefined {
  return runPartSchema.safeParse(tryJson(summary)).data?.run.entries;
}

function shorten(_key: string, value: unknown): unknown {
  return typeof value === "string" || Array.isArray(value) ? value.slice(0, maxTextLength) : value;
}
