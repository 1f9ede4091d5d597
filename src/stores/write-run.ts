import { z } from "zod";
import { summarizeSnapshot } from "../store/snapshot-summary.js";
import type { Statement, Transaction } from "./database.js";
import { holdsLock } from "./lock.js";
import { bigintSchema, encodeName } from "./schema.js";

/** In characters. A snapshot is saved in parts, since it may be longer than a string or a column can be. */
const partLength = 4_000_000;

const keySchema = z.object({ run: bigintSchema });

/** Returns the key of the run. */
export function* insertRun(name: string, id: string, revision: string, parent: number | null): Transaction<number> {
  const saved = encodeName(name);
  yield [
    "insert into troupe_runs (name, id, revision, updated, parent) values ($1, $2, $3, $4, $5)",
    saved,
    id,
    revision,
    Date.now(),
    parent,
  ];
  const { rows } = yield ["select run from troupe_runs where name = $1 limit 1", saved];
  return keySchema.parse(rows[0]).run;
}

/** With its parts. */
export function* deleteRun(run: number): Transaction<void> {
  const runs = "select run from troupe_runs where run = $1 or parent = $1";
  for (const table of ["entries", "snapshots", "messages", "runs"])
    yield [`delete from troupe_${table} where run in (${runs})`, run];
}

/** One statement, so that it takes one round trip. It changes no row unless the lock with this token is held. */
export function appendRecords(run: number, length: number, token: string, records: readonly string[]): Statement {
  const values = records.map((_, index) => `(${index + 1}, $${index + 5})`).join(", ");
  return [
    `insert into troupe_entries (run, seq, written, record)
     select cast($1 as bigint), cast($2 as bigint) + column1, cast($3 as bigint), column2 from (values ${values}) as added
     where exists (${holdsLock("$4")})
     on conflict (run, seq) do update set record = excluded.record`,
    run,
    length,
    Date.now(),
    token,
    ...records,
  ];
}

export function* replaceSnapshot(run: number, pieces: readonly string[]): Transaction<void> {
  const parts = toParts(pieces);
  const summary = summarizeSnapshot(parts[0] as string) ?? "";
  yield ["delete from troupe_snapshots where run = $1", run];
  for (const [part, content] of parts.entries())
    yield ["insert into troupe_snapshots (run, part, content) values ($1, $2, $3)", run, part, content];
  yield ["update troupe_runs set summary = $2, updated = $3 where run = $1", run, summary, Date.now()];
}

/** All but the last end in a line break. */
function toParts(pieces: Iterable<string>): string[] {
  const parts: string[] = [];
  let text = "";
  for (const piece of pieces) {
    const end = text.length + piece.length > partLength ? piece.indexOf("\n") + 1 : 0;
    if (end > 0) parts.push(text + piece.slice(0, end));
    text = end > 0 ? piece.slice(end) : text + piece;
  }
  return [...parts, text];
}
