import { z } from "zod";
import { check } from "../util/validate.js";
import { PostgresDatabase, type PostgresPool } from "./postgres-database.js";
import { createSqlStore, lockTimeoutOf, type SqlStore, type SqlStoreOptions } from "./sql-store.js";

const isPool = (given: Partial<PostgresPool> | null): boolean =>
  typeof given?.connect === "function" && typeof given.totalCount === "number";
const sourceSchema = z.custom<string | PostgresPool>(
  (given) => typeof given === "string" || isPool(given as PostgresPool),
  'expected a postgres:// URL, or a Pool of the package "pg"',
);

/** For each URL or pool, by their lock timeouts. */
const ofUrl = new Map<string, Map<number, SqlStore>>();
const ofPool = new WeakMap<PostgresPool, Map<number, SqlStore>>();

/**
 * Saves runs in PostgreSQL, which any number of machines can share. The tables are created on first use. The same
 * arguments give the same store.
 */
export function postgresStore(urlOrPool: string | PostgresPool, options: SqlStoreOptions = {}): SqlStore {
  const source = check(sourceSchema, urlOrPool, "postgresStore()");
  const lockTimeout = lockTimeoutOf(options, "postgresStore()");
  const stores = (typeof source === "string" ? ofUrl.get(source) : ofPool.get(source)) ?? new Map<number, SqlStore>();
  const store = stores.get(lockTimeout) ?? createSqlStore(new PostgresDatabase(source, lockTimeout), lockTimeout);
  stores.set(lockTimeout, store);
  if (typeof source === "string") ofUrl.set(source, stores);
  else ofPool.set(source, stores);
  return store;
}
