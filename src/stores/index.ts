export { postgresStore } from "./postgres.js";
export type { PostgresClient, PostgresPool } from "./postgres-database.js";
export type { SqlStore, SqlStoreOptions } from "./sql-store.js";
export { sqliteStore } from "./sqlite.js";
