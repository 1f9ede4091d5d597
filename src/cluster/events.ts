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
/** A notice may be lost with a connection, so a follower looks for itself this often. */
const longestSilence = 1000;

/** @internal Gives the events that have come since it was last called. */
export function eventReader(link: Connection, id: string, since = "-"): () => Promise<ClusterEvent[]> {
  let from = since;
  return async () => {
    const batches = await link.send(() => link.redis.xrange(link.keyOf("events", id), from, "+"));
    if (batches.length > 0) from = `(${batches.at(-1)?.[0]}`;
    return batches.flatMap(([, fields]) => batchSchema.parse(tryJson(fields[1] ?? "")) as unknown as ClusterEvent[]);
  };
}

/** @internal Tells any number of followers, over one connection, that their runs have changed. */
export class Bell {
  readonly #link: Connection;
  readonly #listeners = new Map<string, Set<() => void>>();
  #subscriber: Redis | undefined;

  constructor(link: Connection) {
    this.#link = link;
  }

  /** Calls `look` now and after each change, until it gives something. */
  async until<T>(id: string, look: () => Promise<T | undefined>, signal: AbortSignal): Promise<T> {
    const channel = this.#link.keyOf("run", id);
    let wake = (): void => {};
    const listener = (): void => wake();
    signal.addEventListener("abort", listener);
    this.#listen(channel, listener);
    let timer: NodeJS.Timeout | undefined;
    try {
      for (;;) {
        signal.throwIfAborted();
        const changed = new Promise<void>((resolve) => {
          wake = resolve;
        });
        const found = await look();
        if (found !== undefined) return found;
        timer = setTimeout(wake, longestSilence);
        await changed;
        clearTimeout(timer);
      }
    } finally {
      signal.removeEventListener("abort", listener);
      this.#leave(channel, listener);
    }
  }

  close(): void {
    this.#subscriber?.disconnect();
  }

  #listen(channel: string, listener: () => void): void {
    this.#subscriber ??= this.#link.redis
      .duplicate({ lazyConnect: false })
      .on("error", () => {})
      .on("message", (rung) => this.#ring(rung));
    const listeners = this.#listeners.get(channel) ?? new Set();
    // It may have changed before the subscription held.
    if (listeners.size === 0)
      this.#subscriber.subscribe(channel).then(
        () => this.#ring(channel),
        () => {},
      );
    this.#listeners.set(channel, listeners.add(listener));
  }

  #leave(channel: string, listener: () => void): void {
    const listeners = this.#listeners.get(channel);
    listeners?.delete(listener);
    if (listeners?.size) return;
    this.#listeners.delete(channel);
    this.#subscriber?.unsubscribe(channel).catch(() => {});
  }

  #ring(channel: string): void {
    for (const listener of this.#listeners.get(channel) ?? []) listener();
  }
}
