import { z } from "zod";
import { damaged } from "../store/errors.js";
import { numberOfRecord, oldestRepeated } from "../store/repeats.js";
import { entriesIncluded } from "../store/snapshot-summary.js";
import type { ReadOptions, StoredRun } from "../store/store.js";
import type { Database, Transaction } from "./database.js";
import { bigintSchema, encodeName, isSaved, lastWritten, savedNameSchema } from "./schema.js";
import { type SharedMessages, withoutSharedMessages, withSharedMessages } from "./shared-messages.js";

const runRowSchema = z.object({
  run: bigintSchema,
  id: z.string(),
  revision: z.string(),
  /** The key of the run that it is a part of. */
  parent: bigintSchema.nullable(),
  /** Null until it has a snapshot, and empty if that has no summary. */
  summary: z.string().nullable(),
  updated: bigintSchema,
  /** How many records its journal has. */
  length: bigintSchema,
});
export type RunRow = z.infer<typeof runRowSchema>;

const ownerSchema = z.object({ name: savedNameSchema });
const partsSchema = z.array(z.object({ content: z.string() }));
const recordsSchema = z.array(z.object({ seq: bigintSchema, record: z.string() }));

export async function isRunSaved(database: Database, name: string): Promise<boolean> {
  const select = `select 1 from troupe_runs r where name = $1 and ${isSaved} limit 1`;
  return (await database.query(select, encodeName(name))).rows.length > 0;
}

/** The name whose lock is that of a run: its parent's, or else its own. */
export async function lockNameOf(database: Database, name: string): Promise<string> {
  const select = "select p.name from troupe_runs r join troupe_runs p on p.run = r.parent where r.name = $1";
  const [parent] = (await database.query(select, encodeName(name))).rows;
  return parent ? ownerSchema.parse(parent).name : name;
}

export function* findRun(name: string): Transaction<RunRow | undefined> {
  const { rows } = yield [
    `select run, id, revision, parent, summary, ${lastWritten} as updated,
       (select coalesce(max(seq), 0) from troupe_entries e where e.run = r.run) as length
     from troupe_runs r where name = $1 limit 1`,
    encodeName(name),
  ];
  return rows[0] ? runRowSchema.parse(rows[0]) : undefined;
}

/** `place` names the run and its database, for messages. */
export function* readRun(
  row: RunRow,
  place: string,
  { recent, historyOnly }: ReadOptions,
  shared: SharedMessages,
): Transaction<StoredRun> {
  const snapshotLocation = `The snapshot of ${place}`;
  const { rows } = yield ["select content from troupe_snapshots where run = $1 order by part", row.run];
  let snapshot = partsSchema.parse(rows).map(({ content }) => content);
  if (row.parent !== null)
    snapshot = historyOnly
      ? withoutSharedMessages(snapshot)
      : yield* withSharedMessages(row.parent, snapshot, shared, snapshotLocation);
  const records = (recent ? yield* readRecent(row, place) : undefined) ?? (yield* readRecords(row, place, 0));
  return { snapshot, snapshotLocation, journal: toJournal(row, place, records) };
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
