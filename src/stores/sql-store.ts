import { z } from "zod";
import type { ListedRun, RunStore, RunStoreOptions, Store } from "../store/store.js";
import { checkOptions } from "../util/validate.js";
import type { Database } from "./database.js";
import { Locks } from "./locks.js";
import { bigintSchema, isSaved, lastWritten, rangeOfPrefix, savedNameSchema } from "./schema.js";
import { SqlRunStore } from "./sql-run-store.js";

/** The options of `sqliteStore` and `postgresStore`. */
export interface SqlStoreOptions {
  /**
   * How many seconds a writer may be silent before another can take its run. By default 10. The run of a process that
   * has ended on the same machine can be taken at once.
   */
  readonly lockTimeout?: number;
}

/** A store in SQLite or PostgreSQL. It connects on first use, and does not keep the process alive while it is idle. */
export interface SqlStore extends Store {
  /** A new handle on the run with this name. It always has `lock` and `interrupt`. */
  run(name: string, options?: RunStoreOptions): RunStore & Required<Pick<RunStore, "lock" | "interrupt">>;
  /** The runs whose names begin with `prefix`, each with enough to show it in a list. */
  summaries(prefix?: string): Promise<ListedRun[]>;
  /** Closes its connections, but not a pool that it was given. If it is used later, it connects again. */
  close(): Promise<void>;
}

const optionsSchema = z.object({ lockTimeout: z.number().min(0.1).max(86_400).default(10) });
const nameRowSchema = z.object({ name: savedNameSchema });
const listedSchema = nameRowSchema
  .extend({ updated: bigintSchema, summary: z.string(), last: z.string().nullable() })
  .transform(({ summary, last, ...run }) => ({ ...run, summary: summary || undefined, lastRecord: last ?? undefined }));

const withPrefix = `from troupe_runs r where name >= $1 and name < $2 and ${isSaved} order by name`;
/** Enough for the record of a stop. */
const maxLastRecordLength = 16_000;

/** In milliseconds. */
export function lockTimeoutOf(options: SqlStoreOptions, what: string): number {
  return Math.round(checkOptions(optionsSchema, options, what).lockTimeout * 1000);
}

export function createSqlStore(database: Database, lockTimeout: number): SqlStore {
  const locks = new Locks(database, lockTimeout);
  const store: SqlStore = {
    run: (name, options) => new SqlRunStore(store, name, database, locks, options?.parent),
    async list(prefix = "") {
      const { rows } = await database.query(`select name ${withPrefix}`, ...rangeOfPrefix(prefix));
      return rows.map((row) => nameRowSchema.parse(row).name);
    },
    async summaries(prefix = "") {
      const { rows } = await database.query(
        `select name, summary, ${lastWritten} as updated,
           (select substr(record, 1, ${maxLastRecordLength}) from troupe_entries e where e.run = r.run
            order by seq desc limit 1) as last
         ${withPrefix}`,
        ...rangeOfPrefix(prefix),
      );
      return rows.map((row) => listedSchema.parse(row));
    },
    secrets: () => database.secrets,
    close: () => database.close(),
  };
  return store;
}
