import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { StandIn, StandInReply } from "../../../src/testing/provider-contract/stand-in.js";

export type Answer = Extract<StandInReply, { type: "answer" }>;
export type Failure = Extract<StandInReply, { type: "error" }>;

/** How one API writes a reply. */
export interface WireFormat<Body> {
  /** The settings that lead a provider to a server at this address. */
  llm(url: string): StandIn["llm"];
  /** The path of a request for an answer. Any other gets a 404. */
  readonly path: RegExp;
  readonly streamType: string;
  isStreamed(body: Body, path: string): boolean;
  /** The events with the content, those that finish the answer, and the one that reports a server error. */
  stream(answer: Answer): { content: string[]; finish: string[]; error: string };
  whole(answer: Answer): object;
  error(failure: Failure): object;
}

/** A scripted reply, or a function that gives one or writes the response itself. */
type Reply<Body> = StandInReply | ((response: ServerResponse, body: Body, text: string) => unknown);

export interface HttpStandIn<Body> extends StandIn {
  readonly url: string;
  readonly requests: Body[];
  /** For each request: its path and headers, and when its response was closed. */
  readonly details: { path: string; headers: IncomingHttpHeaders; closed: Promise<unknown> }[];
  close(): void;
}

export function sse(data: unknown, event?: string): string {
  return `${event ? `event: ${event}\n` : ""}data: ${JSON.stringify(data)}\n\n`;
}

/** Makes the function that starts a server on loopback. It gives its replies in turn, and repeats the last one. */
export function standInFor<Body>(format: WireFormat<Body>): (...replies: Reply<Body>[]) => Promise<HttpStandIn<Body>> {
  return async (...replies) => {
    const requests: Body[] = [];
    const details: HttpStandIn<Body>["details"] = [];
    const server = createServer(async (incoming, response) => {
      const { url: path = "", headers } = incoming;
      const chunks = await incoming.toArray().catch(() => undefined);
      if (!chunks || !format.path.test(path)) return sendJson(response, 404, { error: "not found" });
      const text = Buffer.concat(chunks).toString();
      const body: Body = JSON.parse(text);
      const scripted = replies[Math.min(requests.length, replies.length - 1)];
      requests.push(body);
      details.push({ path, headers, closed: new Promise((resolve) => response.once("close", resolve)) });
      const reply = (typeof scripted === "function" ? scripted(response, body, text) : scripted) as StandInReply;
      if (!reply?.type) return;
      if (reply.type === "error") sendFailure(response, format, reply);
      else if (format.isStreamed(body, path)) sendStream(response, format, reply);
      else sendWhole(response, format, reply);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return { url, llm: format.llm(url), requests, details, close: () => server.close().closeAllConnections() };
  };
}

function sendJson(response: ServerResponse, status: number, body: object, headers = {}): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

function sendFailure<Body>(response: ServerResponse, format: WireFormat<Body>, failure: Failure): void {
  const { status, retryAfter } = failure;
  sendJson(response, status, format.error(failure), retryAfter ? { "retry-after": retryAfter } : {});
}

function sendStream<Body>(response: ServerResponse, format: WireFormat<Body>, answer: Answer): void {
  const { content, finish, error } = format.stream(answer);
  response.writeHead(200, { "content-type": format.streamType });
  for (const event of content) response.write(event);
  if (answer.end === "hang") return;
  response.end(answer.end === "break" ? "" : answer.end === "error" ? error : finish.join(""));
}

function sendWhole<Body>(response: ServerResponse, format: WireFormat<Body>, answer: Answer): void {
  const { end } = answer;
  if (end === "error") sendFailure(response, format, { type: "error", status: 500, message: "Internal error" });
  else if (end !== "break" && end !== "hang") sendJson(response, 200, format.whole(answer));
  else {
    const start = JSON.stringify(format.whole(answer)).slice(0, 40);
    response.writeHead(200, { "content-type": "application/json" }).write(start, () => {
      if (end === "break") response.destroy();
    });
  }
}
