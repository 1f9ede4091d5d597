import { resolve } from "node:path";
import { z } from "zod";
import { check } from "../util/validate.js";
import { createSqlStore, lockTimeoutOf, type SqlStore, type SqlStoreOptions } from "./sql-store.js";
import { inMemory, SqliteDatabase } from "./sqlite-database.js";
import { setStoreFile } from "./store-file.js";

const pathSchema = z
  .string()
  .min(1)
  .refine((path) => !/^\w{2,}:\/\//.test(path), "expected the path of a file, and not a URL");

const stores = new Map<string, SqlStore>();

/**
 * Saves runs in a SQLite file, which the processes of one machine can share. The file is created on first use. The
 * same arguments give the same store, except that each ":memory:" is a new one.
 */
export function sqliteStore(path: string, options: SqlStoreOptions = {}): SqlStore {
  check(pathSchema, path, "sqliteStore()");
  const lockTimeout = lockTimeoutOf(options, "sqliteStore()");
  if (path === inMemory) return createSqlStore(new SqliteDatabase(path), lockTimeout);
  const key = `${lockTimeout} ${resolve(path)}`;
  const store = stores.get(key) ?? createSqlStore(new SqliteDatabase(resolve(path)), lockTimeout);
  setStoreFile(store, resolve(path));
  stores.set(key, store);
  return store;
}
