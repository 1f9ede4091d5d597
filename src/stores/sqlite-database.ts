import { mkdirSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type Libsql from "libsql";
import { messageOf, TroupeError } from "../util/errors.js";
import { makePrivate, privateFile, privateFolder } from "../util/file-modes.js";
import { loadOptional } from "../util/optional.js";
import { type Database, type Result, retryTime, type Statement, type Transaction } from "./database.js";
import { checkVersion, createTables } from "./schema.js";
import { LogSync } from "./sqlite-log.js";

export const inMemory = ":memory:";
/** SQLite blocks the event loop while it waits, so it waits only this many milliseconds at a time. */
const busyTimeout = 20;
const now = "cast(unixepoch('subsec') * 1000 as integer)";

export class SqliteDatabase implements Database {
  readonly location: string;
  readonly secrets = [];
  #connection: Connection | undefined;
  #inode: number | undefined;
  #log: LogSync | undefined;

  constructor(path: string) {
    this.location = path;
  }

  query(...statement: Statement): Promise<Result> {
    if (isSelect(statement[0])) return this.#use((connection) => connection.execute(statement));
    return this.transaction("write", () => only(statement));
  }

  transaction<T>(mode: "read" | "write", body: () => Transaction<T>): Promise<T> {
    return this.#use((connection) => {
      if (mode === "write") this.#log?.noteWrite();
      return connection.transaction(mode, body());
    });
  }

  async sync(): Promise<void> {
    await this.#log?.sync().catch((error) => Promise.reject(this.#toError(error)));
  }

  async close(): Promise<void> {
    try {
      await this.sync();
    } finally {
      this.#disconnect();
    }
  }

  async #use<T>(work: (connection: Connection) => T): Promise<T> {
    for (const until = performance.now() + retryTime; ; await sleep(1 + Math.random() * busyTimeout)) {
      try {
        return work(this.#connect());
      } catch (error) {
        if (!isBusy(error) || performance.now() > until) throw this.#toError(error);
      }
    }
  }

  #connect(): Connection {
    const path = this.location;
    const readInode = (): number | undefined =>
      path === inMemory ? 0 : statSync(path, { throwIfNoEntry: false })?.ino;
    // The file may have been deleted or replaced since, and writes to the old one would be lost.
    if (this.#connection && this.#inode === readInode()) return this.#connection;
    this.#disconnect();
    const Driver = loadOptional<typeof Libsql>("libsql", "A SQLite store");
    if (readInode() === undefined) {
      mkdirSync(dirname(path), { recursive: true, mode: privateFolder });
      // SQLite gives its -wal and -shm files the mode of this one.
      writeFileSync(path, "", { flag: "a", mode: privateFile });
    }
    const realPath = path === inMemory ? path : realpathSync(path);
    const connection = new Connection(new Driver(realPath));
    try {
      connection.setUp(realPath);
    } catch (error) {
      connection.close();
      throw error;
    }
    [this.#connection, this.#inode] = [connection, readInode()];
    if (path !== inMemory) this.#log = new LogSync(realPath);
    return connection;
  }

  #disconnect(): void {
    this.#connection?.close();
    this.#log?.close();
    [this.#connection, this.#log] = [undefined, undefined];
  }

  #toError(cause: unknown): TroupeError {
    if (cause instanceof TroupeError) return cause;
    const remedy = isBusy(cause)
      ? "Another process keeps it locked. Stop that one, and resume."
      : "Check the disk and the path. If the file is damaged, restore it from a copy.";
    const message = `Cannot use the store ${this.location} (${messageOf(cause)}). ${remedy}`;
    return new TroupeError("STORAGE_FAILED", message, { cause });
  }
}

type Prepared = (values: unknown[]) => Result;

class Connection {
  readonly #driver: Libsql.Database;
  readonly #prepared = new Map<string, Prepared>();

  constructor(driver: Libsql.Database) {
    this.#driver = driver;
  }

  setUp(path: string): void {
    this.#driver.exec(`pragma busy_timeout = ${busyTimeout}; pragma secure_delete = on; pragma synchronous = normal`);
    const isEmpty = this.transaction("read", checkIfEmpty(path));
    if (path !== inMemory) for (const suffix of ["", "-wal", "-shm"]) makePrivate(path + suffix);
    this.#driver.exec("pragma journal_mode = wal");
    // In either case this opens the log.
    this.transaction(isEmpty ? "write" : "read", createIfEmpty(path));
  }

  execute([sql, ...values]: Statement): Result {
    return (this.#prepared.get(sql) ?? this.#prepare(sql))(values);
  }

  #prepare(sql: string): Prepared {
    const translated = translate(sql);
    const statement = this.#driver.prepare(translated);
    const isOneRow = translated.endsWith(" limit 1");
    const select = (values: unknown[]): unknown[] =>
      isOneRow ? [statement.get(values)].filter(Boolean) : statement.all(values);
    const prepared: Prepared = isSelect(sql)
      ? (values) => ({ rows: select(values), changes: 0 })
      : (values) => ({ rows: [], changes: statement.run(values).changes });
    this.#prepared.set(sql, prepared);
    return prepared;
  }

  transaction<T>(mode: "read" | "write", body: Transaction<T>): T {
    // A transaction that takes the write lock midway could not wait for another process.
    // It is not prepared, since the driver leaves a prepared statement running if the file is busy.
    this.#driver.exec(mode === "write" ? "begin immediate" : "begin");
    try {
      let step = body.next();
      while (!step.done) step = body.next(this.execute(step.value));
      this.execute(["commit"]);
      return step.value;
    } catch (error) {
      if (this.#driver.inTransaction) this.#driver.exec("rollback");
      throw error;
    }
  }

  close(): void {
    this.#prepared.clear();
    this.#driver.close();
  }
}

function* only(statement: Statement): Transaction<Result> {
  return yield statement;
}

/** It refuses another program's database, and a newer version. */
function* checkIfEmpty(path: string): Transaction<boolean> {
  if ((yield ["select 1 from sqlite_schema limit 1"]).rows.length === 0) return true;
  if ((yield ["select 1 from sqlite_schema where name = 'troupe_schema'"]).rows.length === 0)
    throw new TroupeError(
      "INVALID_SAVE",
      `${path} is some other database, and was left as it is. Choose another path.`,
    );
  yield* checkVersion(path);
  return false;
}

function* createIfEmpty(path: string): Transaction<void> {
  if (yield* checkIfEmpty(path)) yield* createTables({ serial: "integer primary key autoincrement", name: "text" });
}

function translate(sql: string): string {
  return sql.replaceAll("$", "?").replaceAll(":now", now).replaceAll(" for key share", "");
}

function isSelect(sql: string): boolean {
  return sql.startsWith("select");
}

function isBusy(error: unknown): boolean {
  return !(error instanceof TroupeError) && /database is (locked|busy)/i.test(messageOf(error));
}
