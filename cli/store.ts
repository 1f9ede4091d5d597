import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Store } from "../src/index.js";
import { isPostgresUrl, parsePostgresUrl } from "../src/stores/postgres-url.js";
import { usageError } from "./print.js";

export interface StoreFlags {
  readonly store?: string;
}

/** The store that `--store` names, if it is given. Only with `create` may a SQLite file be new. */
export async function openStoreFlag({ store: url }: StoreFlags, { create = false } = {}): Promise<Store | undefined> {
  if (!url) return undefined;
  const { postgresStore, sqliteStore } = await import("../src/stores/index.js");
  if (isPostgresUrl(url)) return postgresStore(url);
  const path = sqlitePath(url);
  if (!create && !existsSync(path)) throw usageError(`${path}: there is no such file. Give that of a SQLite store.`);
  return sqliteStore(path);
}

/** The flag that names this store in another command. A URL with a password is replaced by a placeholder. */
export function storeArguments({ store: url }: StoreFlags): string[] {
  if (!url || url === process.env.TROUPE_STORE) return [];
  return ["--store", isPostgresUrl(url) && parsePostgresUrl(url).secrets.length > 0 ? "URL" : url];
}

function sqlitePath(url: string): string {
  if (url.startsWith("file:///")) return fileURLToPath(url);
  const path = /^(?:sqlite|file):(?:\/\/)?(.+)$/is.exec(url)?.[1] ?? /^(?!.*:\/\/).+\.(db|sqlite3?)$/is.exec(url)?.[0];
  if (path !== undefined && path !== ":memory:") return path;
  // What was given is not shown, since it may have a password.
  throw usageError(
    "--store takes sqlite:PATH, a file that ends in .db or .sqlite, or postgres://USER:PASSWORD@HOST/DATABASE.",
  );
}
