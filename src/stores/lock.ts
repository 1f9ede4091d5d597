import { randomUUID } from "node:crypto";
import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { tryJson } from "../util/json.js";
import type { Database } from "./database.js";
import { hasEnded, processIdSchema, thisProcess } from "./process-id.js";
import { bigintSchema, encodeName } from "./schema.js";

const renewalsPerTimeout = 10;

const claimSchema = z.object({
  token: z.string(),
  held: z.int(),
  remaining: bigintSchema,
  process: z.string().transform(tryJson).pipe(processIdSchema),
});
/** A row of troupe_locks: a process that holds a name, or waits for it. */
export type Claim = z.infer<typeof claimSchema>;

const firstClaim = `select token, held, expires - :now as remaining, process from troupe_locks
  where name = $1 order by held desc, ticket limit 1`;

/** True while the lock with this token is held. It stays so until the transaction ends, which fences every write. */
export const holdsLock = (token: string): string =>
  `select 1 from troupe_locks where token = ${token} and held = 1 limit 1 for key share`;

/** Who holds the name, unless that process has ended or its lock has expired. */
export async function findHolder(database: Database, name: string): Promise<Claim | undefined> {
  const claim = await readFirst(database, name);
  return claim?.held && isLive(claim) ? claim : undefined;
}

export function inUseError(database: Database, name: string, { process, remaining }: Claim): TroupeError {
  const isHere = process.machine === thisProcess().machine;
  const holder = isHere ? `process ${process.pid}` : `process ${process.pid} on ${process.host}`;
  const expiry = isHere ? "" : ` If it has ended, its lock expires in ${Math.ceil(remaining / 1000)} s.`;
  const what = `The run ${name} in ${database.location} is in use by ${holder}.`;
  return new TroupeError("STORAGE_IN_USE", `${what} Wait for it, or stop it.${expiry}`);
}

async function readFirst(database: Database, name: string): Promise<Claim | undefined> {
  const [row] = (await database.query(firstClaim, encodeName(name))).rows;
  return row ? claimSchema.parse(row) : undefined;
}

function isLive({ remaining, process }: Claim): boolean {
  return remaining > 0 && !hasEnded(process);
}

/** One claim on a run's name, which is renewed until it is released. It is used once. */
export class Lock {
  readonly token = randomUUID();
  state: "new" | "waiting" | "held" | "lost" | "released" = "new";
  onInterrupt: (() => void) | undefined;
  readonly #database: Database;
  readonly #name: string;
  /** In milliseconds. */
  readonly #timeout: number;
  #timer: NodeJS.Timeout | undefined;
  #renewing: Promise<void> | undefined;

  constructor(database: Database, name: string, timeout: number) {
    this.#database = database;
    this.#name = name;
    this.#timeout = timeout;
  }

  /** Takes the lock, or throws STORAGE_IN_USE. It does not go before one who waits. */
  async takeNow(): Promise<void> {
    while (!(await this.#takeIfFree())) {
      const first = await this.#firstLive();
      if (first?.token === this.token) break;
      if (first) throw inUseError(this.#database, this.#name, first);
    }
    this.#enter("held");
  }

  /** Takes the lock if it is free, and else the last place in its queue. */
  async enqueue(): Promise<void> {
    if (await this.#takeIfFree()) return this.#enter("held");
    await this.#keepPlace();
    this.#enter("waiting");
  }

  /** After `enqueue`: takes the lock if it is this one's turn. Returns whether it has it. */
  async takeIfFirst(): Promise<boolean> {
    if (this.state !== "waiting") return true;
    const first = await this.#firstLive();
    if (!first) await this.#keepPlace();
    if (first?.token !== this.token) return false;
    const { changes } = await this.#database.query(
      `update troupe_locks set held = 1, expires = :now + $3 where token = $2
       and not exists (select 1 from troupe_locks where name = $1 and held = 1 and token <> $2)`,
      encodeName(this.#name),
      this.token,
      this.#timeout,
    );
    if (changes > 0) this.state = "held";
    return changes > 0;
  }

  interrupt(): void {
    if (this.state !== "held") return;
    // Later, so that an error in it is not taken for one of the database.
    if (this.onInterrupt) queueMicrotask(this.onInterrupt);
    this.onInterrupt = undefined;
  }

  /** It never fails, since a lock that could not be deleted expires. */
  async release(): Promise<void> {
    const hasRow = this.state === "held" || this.state === "waiting";
    this.state = "released";
    clearInterval(this.#timer);
    await this.#renewing;
    if (hasRow) await this.#database.query("delete from troupe_locks where token = $1", this.token).catch(() => {});
  }

  #enter(state: "waiting" | "held"): void {
    this.state = state;
    this.#timer = setInterval(() => {
      // If the database stays away, the next write reports it.
      this.#renewing ??= this.#renew()
        .catch(() => {})
        .finally(() => {
          this.#renewing = undefined;
        });
    }, this.#timeout / renewalsPerTimeout).unref();
  }

  async #renew(): Promise<void> {
    if (this.state === "waiting") return this.#keepPlace();
    const database = this.#database;
    const renew = "update troupe_locks set expires = :now + $2 where token = $1 and held = 1";
    if ((await database.query(renew, this.token, this.#timeout)).changes === 0) {
      if (this.state === "held") this.state = "lost";
      clearInterval(this.#timer);
    } else if (this.onInterrupt) {
      const asked = await database.query("select 1 from troupe_locks where token = $1 and interrupted = 1", this.token);
      if (asked.rows.length > 0) this.interrupt();
    }
  }

  async #takeIfFree(): Promise<boolean> {
    const { changes } = await this.#database.query(
      `insert into troupe_locks (name, token, held, expires, process) select cast($1 as text), $2, 1, :now + $3, $4
       where not exists (select 1 from troupe_locks where name = $1) on conflict do nothing`,
      ...this.#values(),
    );
    return changes > 0;
  }

  /** If its place has expired and was removed, it gets the last one. */
  async #keepPlace(): Promise<void> {
    await this.#database.query(
      `insert into troupe_locks (name, token, held, expires, process) values ($1, $2, 0, :now + $3, $4)
       on conflict (token) do update set expires = excluded.expires`,
      ...this.#values(),
    );
  }

  #values(): (string | number)[] {
    return [encodeName(this.#name), this.token, this.#timeout, JSON.stringify(thisProcess())];
  }

  /** The holder, or else the first who waits. Dead claims before it are removed. */
  async #firstLive(): Promise<Claim | undefined> {
    for (;;) {
      const claim = await readFirst(this.#database, this.#name);
      if (!claim || claim.token === this.token || isLive(claim)) return claim;
      // One that has only expired may be renewed at this very moment.
      const condition = hasEnded(claim.process) ? "" : " and expires <= :now";
      await this.#database.query(`delete from troupe_locks where token = $1${condition}`, claim.token);
    }
  }
}
