import type { RunStore, Store } from "../store/store.js";
import type { Connection } from "./connection.js";
import { ValkeyRunStore, type WriteAccess } from "./valkey-run-store.js";

/** The runs of one queue. A run's name is its id. Without `access`, they can only be read. */
export class ValkeyStore implements Store {
  readonly #connection: Connection;
  readonly #access: WriteAccess | undefined;

  constructor(connection: Connection, access?: WriteAccess) {
    this.#connection = connection;
    this.#access = access;
  }

  run(id: string): RunStore {
    return new ValkeyRunStore(this, id, this.#connection, this.#access);
  }

  /** It includes runs that are submitted and have not started. */
  async list(start = ""): Promise<string[]> {
    const connection = this.#connection;
    const prefix = connection.key("run");
    const keys = await connection.send(() =>
      connection.redis.scanStream({ match: `${prefix}*`, count: 1000 }).toArray(),
    );
    return [...new Set<string>(keys.flat())]
      .map((key) => key.slice(prefix.length))
      .filter((id) => id.startsWith(start));
  }
}
