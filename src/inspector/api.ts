import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { tryJson } from "../util/json.js";
import { check } from "../util/validate.js";
import { search } from "./search.js";
import { Viewer } from "./viewer.js";
import { Watch, type WatchOptions } from "./watch.js";

export type Reply = readonly [status: number, body?: unknown];

const answerSchema = z.strictObject({
  question: z.string(),
  answer: z.union([z.string(), z.number(), z.boolean(), z.array(z.json()), z.record(z.string(), z.json())]),
});
const querySchema = z.string().max(1000);
const largestAnswer = 10_000_000;
/** Runs that stay in memory after their pages have gone. */
const mostWatches = 4;

/** The routes under /api. */
export class Api {
  readonly #options: WatchOptions;
  readonly #watches = new Map<string, Watch>();
  readonly #streams = new Set<Promise<void>>();
  readonly #closing = new AbortController();

  constructor(options: WatchOptions) {
    this.#options = options;
  }

  /** Ends each stream, once it has told how its run stands now. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled(this.#streams);
  }

  /** Gives nothing if it has answered by itself. */
  async handle(request: IncomingMessage, response: ServerResponse, url: URL): Promise<Reply | undefined> {
    if (request.method === "GET" && url.pathname === "/api/runs") return [200, await this.#options.source.list()];
    const [, key, name] = /^\/api\/runs\/([\w-]+)\/(\w+)$/.exec(url.pathname) ?? [];
    const watch = key === undefined ? undefined : await this.#watchOf(key);
    if (!watch)
      return [404, { error: key ? "There is no such run here. It may have been moved." : "There is no such route." }];
    await watch.refresh();
    switch (`${request.method} ${name}`) {
      case "GET stream": {
        const streaming = stream(watch, response, this.#closing.signal);
        this.#streams.add(streaming);
        return void (await streaming.finally(() => this.#streams.delete(streaming)));
      }
      case "GET step": {
        const detail = watch.detail(url.searchParams.get("id") ?? "");
        return detail ? [200, detail] : [404, { error: "The run has no such step." }];
      }
      case "GET search": {
        const query = check(querySchema, url.searchParams.get("q") ?? "", "The search");
        return [200, watch.trace ? search(watch.trace, query) : { hits: [], more: false }];
      }
      case "POST answer": {
        if (!(Number(request.headers["content-length"]) <= largestAnswer))
          return [413, { error: "An answer needs a Content-Length, of 10 MB at most." }];
        const { question, answer } = check(answerSchema, tryJson(await text(request)), "The answer");
        // The only text that the page takes for a tool call is the reason for refusing it.
        const isReason =
          typeof answer === "string" && watch.questions.some(({ id, approval }) => id === question && approval);
        await watch.access.answer(question, isReason ? { approved: false, reason: answer } : answer);
        return [204];
      }
      default:
        return [404, { error: "There is no such route." }];
    }
  }

  async #watchOf(key: string): Promise<Watch | undefined> {
    const summary =
      this.#watches.get(key)?.summary ?? (await this.#options.source.list()).find((run) => run.key === key);
    if (!summary) return undefined;
    const watch = this.#watches.get(key) ?? new Watch(summary, this.#options);
    this.#watches.delete(key);
    this.#watches.set(key, watch);
    for (const old of [...this.#watches.keys()].slice(0, -mostWatches)) this.#watches.delete(old);
    return watch;
  }
}

async function stream(watch: Watch, response: ServerResponse, closing: AbortSignal): Promise<void> {
  const viewer = new Viewer(watch);
  const closed = new AbortController();
  response.once("close", () => closed.abort());
  response.writeHead(200, { "content-type": "text/event-stream" });
  let isLast = false;
  while (!response.destroyed) {
    const update = viewer.next();
    if (update && !response.write(`data: ${JSON.stringify(update)}\n\n`))
      await once(response, "drain", { signal: closed.signal }).catch(() => {});
    if (isLast) return new Promise((resolve) => response.end(resolve));
    await sleep(pauseOf(watch));
    isLast = closing.aborted;
    await watch.refresh();
  }
}

function pauseOf({ summary: { state }, access }: Watch): number {
  return state === "damaged" ? 2000 : state === "running" && access.live ? 70 : 250;
}
