/**
 * SQL that both databases accept, and its values. It is written as for PostgreSQL, with `$1` for the first value and
 * `:now` for the database's clock in milliseconds. SQLite leaves out `for key share`, and is quicker with a `limit 1`.
 */
export type Statement = readonly [sql: string, ...values: (string | number | null)[]];

export interface Result {
  readonly rows: readonly unknown[];
  /** How many rows were inserted, updated or deleted. */
  readonly changes: number;
}

/**
 * The body of a transaction yields each statement, and is given its result. As a generator, it runs on SQLite with no
 * `await` in between, so the file is never locked while other code runs.
 *
 * Declare a body that runs often at the top level or as a method. V8 gives each new `function*` a prototype and hidden
 * classes of its own, which keep all that it refers to alive until a full garbage collection.
 */
export type Transaction<T> = Generator<Statement, T, Result>;

/**
 * What the SQL store needs of SQLite or PostgreSQL. It connects on first use, and throws only `TroupeError`s.
 * After a broken connection the work is run again, even if it had been committed, so all of it must be idempotent.
 */
export interface Database {
  /** For messages. It has no password. */
  readonly location: string;
  readonly secrets: readonly string[];
  query(...statement: Statement): Promise<Result>;
  /** All the statements of a "read" see the database at one moment. */
  transaction<T>(mode: "read" | "write", body: () => Transaction<T>): Promise<T>;
  /** Waits until all that is committed would survive a power failure. */
  sync(): Promise<void>;
  close(): Promise<void>;
}

/** How long a busy or unreachable database is tried again, in milliseconds. */
export const retryTime = 30_000;
