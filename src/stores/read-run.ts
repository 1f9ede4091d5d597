import { z } from "zod";
import { damaged } from "../store/errors.js";
import { numberOfRecord, oldestRepeated } from "../store/repeats.js";
import { entriesIncluded } from "../store/snapshot-summary.js";
import type { StoredRun } from "../store/store.js";
import type { Transaction } from "./database.js";
import { bigintSchema, encodeName, lastWritten } from "./schema.js";

const runRowSchema = z.object({
  run: bigintSchema,
  id: z.string(),
  revision: z.string(),
  /** Null until it has a snapshot, and empty if that has no summary. */
  summary: z.string().nullable(),
  updated: bigintSchema,
  /** How many records its journal has. */
  length: bigintSchema,
});
export type RunRow = z.infer<typeof runRowSchema>;

const partsSchema = z.array(z.object({ content: z.string() }));
const recordsSchema = z.array(z.object({ seq: bigintSchema, record: z.string() }));

export function* findRun(name: string): Transaction<RunRow | undefined> {
  const { rows } = yield [
    `select run, id, revision, summary, ${lastWritten} as updated,
       (select coalesce(max(seq), 0) from troupe_entries e where e.run = r.run) as length
     from troupe_runs r where name = $1`,
    encodeName(name),
  ];
  return runRowSchema.optional().parse(rows[0]);
}

/** `place` names the run and its database, for messages. */
export function* readRun(row: RunRow, place: string, recent: boolean): Transaction<StoredRun> {
  const { rows } = yield ["select content from troupe_snapshots where run = $1 order by part", row.run];
  const snapshot = partsSchema.parse(rows).map(({ content }) => content);
  const records = (recent ? yield* readRecent(row, place) : undefined) ?? (yield* readRecords(row, place, 0));
  return { snapshot, snapshotLocation: `The snapshot of ${place}`, journal: toJournal(row, place, records) };
}

/** `records` are the last ones of the run. */
export function toJournal({ id, length }: RunRow, place: string, records: string[]): StoredRun["journal"] {
  const skipped = length - records.length;
  return { run: id, records, locateRecord: (index) => locate(place, skipped + index + 1) };
}

/** The records after the first `skipped`, up to number `last`. */
export function* readRecords(row: RunRow, place: string, skipped: number, last = row.length): Transaction<string[]> {
  if (skipped >= last) return [];
  const select = "select seq, record from troupe_entries where run = $1 and seq > $2 and seq <= $3 order by seq";
  const rows = recordsSchema.parse((yield [select, row.run, skipped, last]).rows);
  if (rows.length === last - skipped) return rows.map(({ record }) => record);
  const gap = rows.findIndex(({ seq }, index) => seq !== skipped + index + 1);
  throw damaged(locate(place, skipped + (gap < 0 ? rows.length : gap) + 1), "it is missing");
}

/** The last record that the snapshot includes, all after it, and those that they repeat. Undefined if all are needed. */
function* readRecent(row: RunRow, place: string): Transaction<string[] | undefined> {
  const included = entriesIncluded(row.summary ?? "");
  if (included === undefined || row.length === 0) return undefined;
  let records = yield* readRecords(row, place, row.length - 1);
  const newest = numberOfRecord(records[0] as string);
  // After a kill at a start, the snapshot is ahead of the journal, and the whole journal is needed to repair that.
  if (!(newest >= included)) return undefined;
  for (let oldest = included, added = records; ; ) {
    oldest = added.reduce((min, record) => Math.min(min, oldestRepeated(record)), oldest);
    const skipped = Math.max(row.length - (newest - oldest) - 1, 0);
    added = yield* readRecords(row, place, skipped, row.length - records.length);
    if (added.length === 0) return records;
    records = added.concat(records);
  }
}

function locate(place: string, seq: number): string {
  return `Record ${seq} of ${place}`;
}
