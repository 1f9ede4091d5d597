import type { Redis } from "ioredis";
import { z } from "zod";
import type { Message } from "../agent/message.js";
import type { RunEvent } from "../run/reporting/events.js";
import { tryJson } from "../util/json.js";
import type { Connection } from "./connection.js";

/** An event of the run, or a message that its team has published. */
export type ClusterEvent =
  RunEvent | { readonly type: "message"; readonly message: Message; readonly run: string; readonly time: number };

const batchSchema = z.array(z.looseObject({ type: z.string() }));
/** A notification may be lost with a connection, so a subscriber also polls this often, in milliseconds. */
const pollInterval = 1000;

/** @internal Returns a function that reads the events added since its last call. */
export function eventReader(connection: Connection, id: string, since = "-"): () => Promise<ClusterEvent[]> {
  let from = since;
  return async () => {
    const batches = await connection.send(() => connection.redis.xrange(connection.key("events", id), from, "+"));
    if (batches.length > 0) from = `(${batches.at(-1)?.[0]}`;
    return batches.flatMap(([, fields]) => batchSchema.parse(tryJson(fields[1] ?? "")) as unknown as ClusterEvent[]);
  };
}

/** @internal Notifies any number of subscribers, over one connection, when their runs change. */
export class ChangeNotifier {
  readonly #connection: Connection;
  readonly #listeners = new Map<string, Set<() => void>>();
  #subscriber: Redis | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Calls `poll` now and after each change, until it returns a value. */
  async until<T>(id: string, poll: () => Promise<T | undefined>, signal: AbortSignal): Promise<T> {
    const channel = this.#connection.key("run", id);
    let wake = (): void => {};
    const listener = (): void => wake();
    signal.addEventListener("abort", listener);
    this.#subscribe(channel, listener);
    let timer: NodeJS.Timeout | undefined;
    try {
      for (;;) {
        signal.throwIfAborted();
        const changed = new Promise<void>((resolve) => {
          wake = resolve;
        });
        const found = await poll();
        if (found !== undefined) return found;
        timer = setTimeout(wake, pollInterval);
        await changed;
        clearTimeout(timer);
      }
    } finally {
      signal.removeEventListener("abort", listener);
      this.#unsubscribe(channel, listener);
    }
  }

  close(): void {
    this.#subscriber?.disconnect();
  }

  #subscribe(channel: string, listener: () => void): void {
    this.#subscriber ??= this.#connection.redis
      .duplicate({ lazyConnect: false })
      .on("error", () => {})
      .on("message", (changed) => this.#notify(changed));
    const listeners = this.#listeners.get(channel) ?? new Set();
    // It may have changed before the subscription took effect.
    if (listeners.size === 0)
      this.#subscriber.subscribe(channel).then(
        () => this.#notify(channel),
        () => {},
      );
    this.#listeners.set(channel, listeners.add(listener));
  }

  #unsubscribe(channel: string, listener: () => void): void {
    const listeners = this.#listeners.get(channel);
    listeners?.delete(listener);
    if (listeners?.size) return;
    this.#listeners.delete(channel);
    this.#subscriber?.unsubscribe(channel).catch(() => {});
  }

  #notify(channel: string): void {
    for (const listener of this.#listeners.get(channel) ?? []) listener();
  }
}
