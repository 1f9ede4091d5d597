import { EventSourceParserStream } from "eventsource-parser/stream";
import { expect, onTestFinished, vi } from "vitest";
import { troupe } from "./cli.js";

export const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

/** Starts a command that serves the inspector, and gives the ways to call it. */
export async function inspecting(args = ["inspect"]) {
  const command = troupe([...args, "--no-open"]);
  const url = await until(() => {
    expect(command.seen.stderr).toMatch(/Inspector: \S+\n/);
    return new URL(/Inspector: (\S+)/.exec(command.seen.stderr)[1]);
  });
  return { command, ...connect(url) };
}

/** The ways to call the inspector at this address. */
export function connect(url) {
  const headers = { authorization: `Bearer ${url.searchParams.get("token")}` };
  const call = (path, options = {}) => fetch(`${url.origin}/api/${path}`, { headers, ...options });
  const get = async (path) => (await call(path)).json();

  /** The run as a page would have it, kept up to date. */
  async function watch(key) {
    const base = `runs/${key ?? (await get("runs"))[0].key}`;
    const run = {
      steps: [],
      messages: [],
      streams: {},
      detail: ({ id }) => get(`${base}/step?${new URLSearchParams({ id })}`),
      search: (q) => get(`${base}/search?${new URLSearchParams({ q })}`),
      answer: (question, answer) =>
        call(`${base}/answer`, { method: "POST", body: JSON.stringify({ question, answer }) }),
    };
    const merged = (known, changed) => [...new Map([...known, ...changed].map((item) => [item.id, item])).values()];
    const closed = new AbortController();
    onTestFinished(() => closed.abort());
    const { body } = await call(`${base}/stream`, { signal: closed.signal });
    async function follow() {
      for await (const { event, data } of body
        .pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream())) {
        if (event === "ping") continue;
        const { reset, steps, messages, streams, ...rest } = JSON.parse(data);
        Object.assign(run, rest, {
          steps: merged(reset ? [] : run.steps, steps),
          messages: merged(reset ? [] : run.messages, messages),
        });
        for (const { step, text, reset } of streams) run.streams[step] = (reset ? "" : run.streams[step]) + text;
      }
    }
    follow().catch(() => {});
    await until(() => run.run.key);
    return run;
  }
  return { url, headers, call, get, watch };
}
