import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { tryJson } from "../util/json.js";
import { check } from "../util/validate.js";
import { search } from "./search.js";
import { UpdateFeed } from "./update-feed.js";
import type { RunSummary } from "./view.js";
import { type InspectorOptions, WatchedRun } from "./watched-run.js";

export type ApiResponse = readonly [status: number, body?: unknown];

const answerSchema = z.strictObject({
  question: z.string(),
  answer: z.union([z.string(), z.number(), z.boolean(), z.array(z.json()), z.record(z.string(), z.json())]),
});
const querySchema = z.string().max(1000);
const maxAnswerBytes = 10_000_000;
/** How many runs stay in memory after their pages are closed. */
const maxWatchedRuns = 4;
/** In milliseconds. The page connects again if a stream is silent for much longer. */
const pingInterval = 2000;

/** The routes under /api. */
export class Api {
  readonly #options: InspectorOptions;
  readonly #watched = new Map<string, WatchedRun>();
  readonly #streams = new Set<Promise<void>>();
  readonly #closing = new AbortController();

  constructor(options: InspectorOptions) {
    this.#options = options;
  }

  /** Ends each stream after one last update. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled(this.#streams);
  }

  /** Gives nothing if it has written the response itself. */
  async handle(request: IncomingMessage, response: ServerResponse, url: URL): Promise<ApiResponse | undefined> {
    if (request.method === "GET" && url.pathname === "/api/runs") return [200, await this.#list()];
    const [, key, name] = /^\/api\/runs\/([\w-]+)\/(\w+)$/.exec(url.pathname) ?? [];
    const run = key === undefined ? undefined : await this.#findRun(key);
    if (!run)
      return [404, { error: key ? "There is no such run here. It may have been moved." : "There is no such route." }];
    await run.refresh();
    switch (`${request.method} ${name}`) {
      case "GET stream": {
        const streaming = stream(run, response, this.#closing.signal);
        this.#streams.add(streaming);
        return void (await streaming.finally(() => this.#streams.delete(streaming)));
      }
      case "GET step": {
        const detail = run.detail(url.searchParams.get("id") ?? "");
        return detail ? [200, detail] : [404, { error: "The run has no such step." }];
      }
      case "GET search": {
        const query = check(querySchema, url.searchParams.get("q") ?? "", "The search");
        return [200, run.trace ? search(run.trace, query) : { hits: [], more: false }];
      }
      case "POST answer": {
        if (!(Number(request.headers["content-length"]) <= maxAnswerBytes))
          return [413, { error: "An answer needs a Content-Length, of 10 MB at most." }];
        const { question, answer } = check(answerSchema, tryJson(await text(request)), "The answer");
        await run.answer(question, answer);
        return [204];
      }
      default:
        return [404, { error: "There is no such route." }];
    }
  }

  #list(): Promise<RunSummary[]> {
    const { source } = this.#options;
    if (source.outage) throw new TroupeError("STORAGE_FAILED", source.outage);
    return source.list();
  }

  async #findRun(key: string): Promise<WatchedRun | undefined> {
    const summary = this.#watched.get(key)?.summary ?? (await this.#list()).find((each) => each.key === key);
    if (!summary) return undefined;
    const run = this.#watched.get(key) ?? new WatchedRun(summary, this.#options);
    this.#watched.delete(key);
    this.#watched.set(key, run);
    for (const old of [...this.#watched.keys()].slice(0, -maxWatchedRuns)) this.#watched.delete(old);
    return run;
  }
}

async function stream(run: WatchedRun, response: ServerResponse, closing: AbortSignal): Promise<void> {
  const feed = new UpdateFeed(run);
  const closed = new AbortController();
  response.once("close", () => closed.abort());
  response.writeHead(200, { "content-type": "text/event-stream" });
  const ping = setInterval(() => response.writableEnded || response.write("event: ping\ndata:\n\n"), pingInterval);
  response.once("close", () => clearInterval(ping));
  ping.unref();
  let isLast = false;
  while (!response.destroyed) {
    const update = feed.next();
    if (update && !response.write(`data: ${JSON.stringify(update)}\n\n`))
      await once(response, "drain", { signal: closed.signal }).catch(() => {});
    if (isLast) return new Promise((resolve) => response.end(resolve));
    await sleep(pollInterval(run));
    isLast = closing.aborted;
    await run.refresh();
  }
}

function pollInterval({ summary: { state }, access }: WatchedRun): number {
  return state === "damaged" ? 2000 : state === "running" && access.live ? 70 : 250;
}
