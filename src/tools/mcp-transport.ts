import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { JSONRPCMessage } from "@modelcontextprotocol/client";
import { EventSourceParserStream } from "eventsource-parser/stream";
import type { McpSettings } from "../config/schema.js";
import { markIntegers, parseExactJson, unmarkIntegers } from "../structured/big-integers.js";
import { isRecord, tryJson } from "../util/json.js";
import {
  SSEClientTransport,
  STDIO_DEFAULT_MAX_BUFFER_SIZE,
  StdioClientTransport,
  StreamableHTTPClientTransport,
} from "./mcp-sdk.js";

// The SDK rounds integers beyond 2^53. These transports keep them exact, in both requests and results.

/** In a result's `_meta`: its structured content, with each big integer as a string of digits. */
export const exactContentKey = "troupe/exact-content";

export type McpTransport = StreamableHTTPClientTransport | SSEClientTransport | StdioClientTransport;

export function transportFor({ type, command, args, env, cwd, url, headers }: McpSettings): McpTransport {
  const Http = type?.toLowerCase() === "sse" ? SSEClientTransport : StreamableHTTPClientTransport;
  return url
    ? new Http(new URL(url), { requestInit: { headers }, fetch: exactFetch })
    : new ExactStdioTransport({ command: command as string, args, env, cwd, stderr: "pipe" });
}

class ExactStdioTransport extends StdioClientTransport {
  /** The SDK does not expose the process's streams. */
  get #child(): ChildProcessWithoutNullStreams | undefined {
    return Reflect.get(this, "_process");
  }

  override async start(): Promise<void> {
    await super.start();
    const stdout = this.#child?.stdout;
    if (!stdout) return;
    const readers = stdout.listeners("data");
    stdout.removeAllListeners("data");
    let rest = "";
    stdout.setEncoding("utf8").on("data", (text: string) => {
      const lines = text.split("\n");
      lines[0] = rest + lines[0];
      // The SDK refuses a line that is too long, and must see it to do so.
      rest = (lines.at(-1) as string).length > STDIO_DEFAULT_MAX_BUFFER_SIZE ? "" : (lines.pop() as string);
      for (const line of lines) for (const read of readers) read(Buffer.from(`${withExactContent(line)}\n`));
    });
  }

  override async send(message: JSONRPCMessage): Promise<void> {
    const marked = JSON.stringify(message);
    const exact = unmarkIntegers(marked);
    if (exact === marked) return super.send(message);
    if (!this.#child) throw new Error("Not connected");
    this.#child.stdin.write(`${exact}\n`);
  }
}

async function exactFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(
    url,
    typeof init?.body === "string" ? { ...init, body: unmarkIntegers(init.body) } : init,
  );
  const type = response.headers.get("content-type") ?? "";
  if (response.status !== 200 || !response.body) return response;
  if (/^application\/json/i.test(type)) return new Response(withExactContent(await response.text()), response);
  return /^text\/event-stream/i.test(type) ? new Response(exactEvents(response.body), response) : response;
}

function exactEvents(body: NonNullable<Response["body"]>): ReadableStream<Uint8Array> {
  let output: TransformStreamDefaultController<string> | undefined;
  const writer = new TransformStream<{ id?: string; event?: string; data: string }, string>({
    start(controller) {
      output = controller;
    },
    transform({ id, event, data }) {
      const lines = withExactContent(data)
        .split("\n")
        .map((line) => `data: ${line}`);
      output?.enqueue(`${[id && `id: ${id}`, event && `event: ${event}`, ...lines].filter(Boolean).join("\n")}\n\n`);
    },
  });
  return body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream({ onRetry: (delay) => output?.enqueue(`retry: ${delay}\n\n`) }))
    .pipeThrough(writer)
    .pipeThrough(new TextEncoderStream());
}

/** Adds the exact content to `_meta`. It cannot replace the content, which the SDK checks against the output schema. */
function withExactContent(json: string): string {
  if (markIntegers(json) === json) return json;
  const content = Object(parseExactJson(json)).result?.structuredContent;
  const message = tryJson(json);
  if (content === undefined || !isRecord(message) || !isRecord(message.result)) return json;
  const exact = JSON.stringify(content, (_, item) => (typeof item === "bigint" ? String(item) : item));
  message.result._meta = { ...(message.result._meta as object), [exactContentKey]: JSON.parse(exact) };
  return JSON.stringify(message);
}
