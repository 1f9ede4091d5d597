import { z } from "zod";
import { newerFormat } from "../store/errors.js";
import { TroupeError } from "../util/errors.js";
import type { Transaction } from "./database.js";

const version = 1;
/** An index of PostgreSQL takes about 2,700. */
const maxNameBytes = 1000;
/** Sorts after every character that a saved name can have. */
const lastCharacter = "\u{10ffff}";

/** The column types that differ between the databases. */
interface ColumnTypes {
  /** A primary key that counts up, and is never used again. */
  readonly serial: string;
  /** A text that is compared by its bytes. */
  readonly name: string;
}

/** storage/README.md describes the tables. */
export function* createTables({ serial, name }: ColumnTypes): Transaction<void> {
  yield ["create table troupe_schema (version integer not null)"];
  yield [
    `create table troupe_runs (run ${serial}, name ${name} not null unique, id text not null,
      revision text not null, updated bigint not null, summary text, parent bigint)`,
  ];
  yield ["create index troupe_runs_parts on troupe_runs (parent) where parent is not null"];
  yield [
    "create table troupe_messages (run bigint not null, seq bigint not null, message text not null, primary key (run, seq))",
  ];
  yield [
    "create table troupe_snapshots (run bigint not null, part integer not null, content text not null, primary key (run, part))",
  ];
  yield [
    `create table troupe_entries (run bigint not null, seq bigint not null, written bigint not null,
      record text not null, primary key (run, seq))`,
  ];
  yield [
    `create table troupe_locks (ticket ${serial}, name ${name} not null, token text not null unique,
      held integer not null, interrupted integer not null default 0, expires bigint not null, process text not null)`,
  ];
  yield ["create unique index troupe_locks_holder on troupe_locks (name) where held = 1"];
  yield ["create index troupe_locks_queue on troupe_locks (name, held desc, ticket)"];
  yield ["insert into troupe_schema (version) values ($1)", version];
}

export function* checkVersion(location: string): Transaction<void> {
  const { rows } = yield ["select version from troupe_schema"];
  const found = z.object({ version: z.int() }).parse(rows[0]).version;
  if (found > version) throw newerFormat(location, found, version);
}

/** A name is saved as in a JSON string, since a column can hold neither NUL nor a lone surrogate. */
export function encodeName(name: string): string {
  const encoded = JSON.stringify(name).slice(1, -1).replaceAll(lastCharacter, "\\udbff\\udfff");
  if (Buffer.byteLength(encoded) <= maxNameBytes) return encoded;
  const what = `The name of the run ${encoded.slice(0, 40)}... has over ${maxNameBytes} bytes.`;
  throw new TroupeError("INVALID_ARGUMENT", `${what} Choose a shorter one.`);
}

export const savedNameSchema = z.string().transform((encoded): string => JSON.parse(`"${encoded}"`));

/** The saved names that begin with a prefix are at least the first of these, and less than the second. */
export function rangeOfPrefix(prefix: string): [from: string, to: string] {
  const from = encodeName(prefix);
  return [from, from + lastCharacter];
}

/** When the row `r` of troupe_runs, or its journal, was last written. An append does not update that row. */
export const lastWritten = `coalesce((select case when written > r.updated then written else r.updated end
  from troupe_entries e where e.run = r.run order by seq desc limit 1), r.updated)`;

/** Whether the row `r` of troupe_runs has a snapshot. Until then, the run does not count as saved. */
export const isSaved = "r.summary is not null";

/** PostgreSQL's client gives a `bigint` as a string. */
export const bigintSchema = z.coerce.number();
