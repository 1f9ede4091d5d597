import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { messageOf, TroupeError } from "../util/errors.js";
import { loadOptional } from "../util/optional.js";
import { redacted } from "../util/secrets.js";
import { type Database, type Result, retryTime, type Statement, type Transaction } from "./database.js";
import { parsePostgresUrl } from "./postgres-url.js";
import { checkVersion, createTables } from "./schema.js";

/** What the store uses of a `Pool` of the package "pg". */
export interface PostgresPool {
  /** Only a pool has it, so a single `Client` is rejected. */
  readonly totalCount: number;
  /** Takes a connection from the pool. */
  connect(): Promise<PostgresClient>;
}

/** What the store uses of a `PoolClient` of the package "pg". */
export interface PostgresClient {
  /** Runs SQL with these parameter values. */
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[]; rowCount: number | null }>;
  /** Returns the connection to the pool, or with `destroy` closes it. */
  release(destroy?: boolean): void;
  /** Adds a listener for connection errors. */
  on(event: "error", listener: () => void): unknown;
  /** Removes a listener for connection errors. */
  off(event: "error", listener: () => void): unknown;
}

type OwnPool = PostgresPool & { end(): Promise<void> };

const now = "cast(extract(epoch from clock_timestamp()) * 1000 as bigint)";
const connectTimeout = 10_000;
/** The key of the advisory lock under which the tables are created: "TRPE". */
const setupLock = 0x54525045;
/** A broken connection, a restart, too many clients, a deadlock, or two who took one lock at the same moment. */
const temporaryCodes =
  /^(08...|57P0[1235]|25P03|53300|40001|40P01|23505|E(CONN|HOST|NET|PIPE|TIMEDOUT|AI_AGAIN|NOENT|NOTFOUND).*)$/;
/** The client's own errors have no code. */
const temporaryMessages = /connection terminated|connection error|timeout exceeded/i;

export class PostgresDatabase implements Database {
  readonly location: string;
  readonly #secrets: readonly string[];
  readonly #source: string | PostgresPool;
  readonly #lockTimeout: number;
  #ownPool: Promise<OwnPool> | undefined;
  #settingUp: Promise<void> | undefined;

  constructor(source: string | PostgresPool, lockTimeout: number) {
    const url = typeof source === "string" ? parsePostgresUrl(source) : undefined;
    this.location = url?.location ?? "PostgreSQL";
    this.#secrets = url?.secrets ?? [];
    this.#source = source;
    this.#lockTimeout = lockTimeout;
  }

  get secrets(): readonly string[] {
    return this.#secrets;
  }

  query(...statement: Statement): Promise<Result> {
    return this.#use((client) => execute(client, statement));
  }

  transaction<T>(mode: "read" | "write", body: () => Transaction<T>): Promise<T> {
    return this.#use((client) => this.#transaction(client, mode, body()));
  }

  /** A commit is durable already. */
  async sync(): Promise<void> {}

  async close(): Promise<void> {
    const pool = this.#ownPool;
    [this.#ownPool, this.#settingUp] = [undefined, undefined];
    await (await pool?.catch(() => undefined))?.end();
  }

  /** The first connection is not tried again, so that a wrong URL is reported at once. */
  async #use<T>(work: (client: PostgresClient) => Promise<T>): Promise<T> {
    this.#settingUp ??= this.#withClient((client) => this.#transaction(client, "write", setUp(this.location))).catch(
      (error) => {
        this.#settingUp = undefined;
        throw this.#toError(error);
      },
    );
    await this.#settingUp;
    let until: number | undefined;
    for (let wait = 5; ; wait = Math.min(wait * 2, 500)) {
      try {
        return await this.#withClient(work);
      } catch (error) {
        until ??= performance.now() + retryTime;
        if (!isTemporary(error) || performance.now() > until) throw this.#toError(error);
      }
      await sleep(wait);
    }
  }

  /** No connection is kept between two calls, so a pool of one serves any number of runs. */
  async #withClient<T>(work: (client: PostgresClient) => Promise<T>): Promise<T> {
    const client = await (await this.#pool()).connect();
    // With no listener, a broken connection would end the process. The query in progress fails with the same error.
    const ignore = (): void => {};
    client.on("error", ignore);
    try {
      const result = await work(client);
      client.off("error", ignore);
      client.release();
      return result;
    } catch (error) {
      const isHealthy = error instanceof TroupeError;
      if (isHealthy) client.off("error", ignore);
      client.release(!isHealthy);
      throw error;
    }
  }

  async #transaction<T>(client: PostgresClient, mode: "read" | "write", body: Transaction<T>): Promise<T> {
    // The timeout keeps a process that is suspended in a transaction from blocking the one that takes over its run.
    await client.query(
      mode === "read"
        ? "begin isolation level repeatable read read only"
        : `begin isolation level read committed; set local idle_in_transaction_session_timeout = ${this.#lockTimeout}`,
    );
    try {
      let step = body.next();
      while (!step.done) step = body.next(await execute(client, step.value));
      await client.query("commit");
      return step.value;
    } catch (error) {
      // After any other error, the connection is closed.
      if (error instanceof TroupeError) await client.query("rollback");
      throw error;
    }
  }

  #pool(): PostgresPool | Promise<PostgresPool> {
    if (typeof this.#source !== "string") return this.#source;
    this.#ownPool ??= createPool(this.#source);
    return this.#ownPool;
  }

  /** It has no `cause`, since the client's errors may hold the URL or the client itself. */
  #toError(error: unknown): TroupeError {
    if (error instanceof TroupeError) return error;
    const why = this.#secrets.reduce((text, secret) => text.replaceAll(secret, redacted), messageOf(error));
    const remedy = "Check that the server is running, and the address, the login and its rights.";
    return new TroupeError("STORAGE_FAILED", `Cannot use the store ${this.location} (${why}). ${remedy}`);
  }
}

async function createPool(connectionString: string): Promise<OwnPool> {
  const pg = loadOptional<typeof import("pg")>("pg", "A PostgreSQL store");
  const options = { allowExitOnIdle: true, keepAlive: true, connectionTimeoutMillis: connectTimeout };
  // The pool drops an idle connection that breaks, and makes another when it needs one.
  return new pg.Pool({ connectionString, ...options }).on("error", () => {});
}

async function execute(client: PostgresClient, [sql, ...values]: Statement): Promise<Result> {
  const { rows, rowCount } = await client.query(sql.replaceAll(":now", now), values);
  return { rows, changes: rowCount ?? 0 };
}

/** If the tables exist, it needs no right to create any. */
function* setUp(location: string): Transaction<void> {
  yield ["select pg_advisory_xact_lock($1)", setupLock];
  const { rows } = yield [
    `select current_setting('server_encoding') as encoding,
       exists (select 1 from pg_tables where tablename = 'troupe_schema' and schemaname = current_schema()) as found`,
  ];
  const { encoding, found } = z.object({ encoding: z.string(), found: z.boolean() }).parse(rows[0]);
  if (encoding !== "UTF8") {
    const what = `The database ${location} has the encoding ${encoding}, which cannot hold every text.`;
    throw new TroupeError("STORAGE_FAILED", `${what} Create one with ENCODING 'UTF8'.`);
  }
  if (found) yield* checkVersion(location);
  else yield* createTables({ serial: "bigint generated always as identity primary key", name: 'text collate "C"' });
}

function isTemporary(error: unknown): boolean {
  if (error instanceof TroupeError) return false;
  return temporaryCodes.test(String(Object(error).code)) || temporaryMessages.test(messageOf(error));
}
