import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type Libsql from "libsql";
import { messageOf, TroupeError } from "../util/errors.js";
import { makePrivate, privateFile, privateFolder } from "../util/file-modes.js";
import { loadOptional } from "../util/optional.js";

const version = 1;
/** Marks the file as ours: "TRPE". */
const applicationId = 0x54525045;
const busyTimeout = 30_000;

// storage/README.md describes these.
const tables = `
  create table entries (
    id integer primary key autoincrement, namespace text not null, hash text not null,
    sent_from text not null, content text not null, time integer not null, unique (namespace, hash));
  create index entries_in_order on entries (namespace, id);
  create table seen (namespace text, message text, primary key (namespace, message)) without rowid;
  create virtual table words using fts5 (terms, tokenize = 'porter unicode61 remove_diacritics 2');
  insert into words (words, rank) values ('secure-delete', 1);
  create table spaces (id integer primary key, namespace text, model text, upto integer not null, unique (namespace, model));
  create table vectors (id integer primary key, entry integer, space integer, vector blob, unique (entry, space));
  pragma application_id = ${applicationId};
  pragma user_version = ${version};`;

/** Created separately, since an existing file of this version may lack it. */
const writersTable = `
  create table if not exists writers (entry integer, run text, family text, primary key (entry, run)) without rowid;
  create index if not exists writers_by_family on writers (family, run)`;

const opened = new Map<string, Database>();

/** A SQLite file of memories. A process has one connection to each, and any number of processes may share it. */
export class Database {
  readonly #connection: Libsql.Database;
  readonly #statements = new Map<string, Libsql.Statement<unknown[]>>();
  readonly #inode: number;
  #hasVectors = false;

  private constructor(path: string) {
    const Connection = loadOptional<typeof Libsql>("libsql", "Long-term memory");
    mkdirSync(dirname(path), { recursive: true, mode: privateFolder });
    // SQLite gives its -wal and -shm files the mode of this one.
    if (!existsSync(path)) writeFileSync(path, "", { flag: "a", mode: privateFile });
    this.#connection = new Connection(path);
    this.#inode = statSync(path).ino;
    this.#connection.exec(
      `pragma busy_timeout = ${busyTimeout}; pragma secure_delete = on; pragma synchronous = normal`,
    );
    if (this.#isEmpty(path)) this.transaction(() => this.#isEmpty(path) && this.#connection.exec(tables));
    if (this.all("select 1 from sqlite_schema where name = 'writers'").length === 0)
      this.transaction(() => this.#connection.exec(writersTable));
    for (const suffix of ["", "-wal", "-shm"]) makePrivate(path + suffix);
    // Changing the journal mode ignores busy_timeout, so retry while another process is opening the file.
    for (const until = Date.now() + busyTimeout; ; ) {
      try {
        this.all("pragma journal_mode = wal");
        break;
      } catch (error) {
        if (!/locked|busy/i.test(messageOf(error)) || Date.now() > until) throw error;
      }
    }
  }

  /** Calls `work` with the database at this absolute path. The file is created if it does not exist. */
  static use<T>(path: string, work: (database: Database) => T): T {
    try {
      const known = opened.get(path);
      // The file may have been deleted or replaced since, and writes to the old one would be lost.
      const database =
        known && known.#inode === statSync(path, { throwIfNoEntry: false })?.ino ? known : new Database(path);
      opened.set(path, database);
      return work(database);
    } catch (cause) {
      if (cause instanceof TroupeError) throw cause;
      const remedy = "Check the disk and the path. If the file is damaged, restore it from a copy or move it away.";
      throw new TroupeError("STORAGE_FAILED", `Cannot use the memory store ${path} (${messageOf(cause)}). ${remedy}`, {
        cause,
      });
    }
  }

  /** Closes this process's connection to a file. */
  static close(path: string): void {
    const database = opened.get(path);
    if (database) database.#connection.close();
    opened.delete(path);
  }

  all<Row>(sql: string, ...values: unknown[]): Row[] {
    return this.#prepared(sql).all(values) as Row[];
  }

  /** Returns the id of the inserted row, or undefined if no row changed. */
  run(sql: string, ...values: unknown[]): number | undefined {
    const { changes, lastInsertRowid } = this.#prepared(sql).run(values);
    return changes > 0 ? Number(lastInsertRowid) : undefined;
  }

  /** An immediate transaction, since one that takes the write lock midway cannot wait for another process. */
  transaction<T>(work: () => T): T {
    return this.#connection.transaction(work).immediate();
  }

  /** The id of a namespace's index for one embedding model. With no model, the id of its keyword index. */
  spaceId(namespace: string, model = ""): number {
    const [found] = this.all<{ id: number }>(
      "select id from spaces where namespace = ? and model = ?",
      namespace,
      model,
    );
    if (found) return found.id;
    this.run("insert or ignore into spaces (namespace, model, upto) values (?, ?, 0)", namespace, model);
    return this.spaceId(namespace, model);
  }

  /** Loads the vector index. A store that is searched only by keywords never needs it. */
  withVectors(): this {
    if (this.#hasVectors) return this;
    const extension = loadOptional<typeof import("sqlite-vec")>("sqlite-vec", "Long-term memory");
    this.#connection.loadExtension(extension.getLoadablePath());
    this.transaction(() =>
      this.#connection.exec(
        "create virtual table if not exists sketches using vec0 (space integer partition key, bits bit[512])",
      ),
    );
    this.#hasVectors = true;
    return this;
  }

  #prepared(sql: string): Libsql.Statement<unknown[]> {
    const statement = this.#statements.get(sql) ?? this.#connection.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #isEmpty(path: string): boolean {
    const [found] = this.all<{ owner: number; format: number; size: number }>(
      `select application_id as owner, user_version as format, (select count(*) from sqlite_schema) as size
       from pragma_application_id, pragma_user_version`,
    );
    if (!found?.size) return true;
    if (found.owner !== applicationId)
      throw new TroupeError(
        "INVALID_SAVE",
        `${path} is some other database, and was left as it is. Choose another path.`,
      );
    if (found.format <= version) return false;
    throw new TroupeError(
      "INVALID_SAVE",
      `${path} has the newer format ${found.format}; this Troupe reads ${version}. Upgrade Troupe to open it.`,
    );
  }
}
