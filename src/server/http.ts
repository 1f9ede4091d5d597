import type { Hono } from "hono";
import type { z } from "zod";
import { tryJson } from "../util/json.js";
import { describeIssues } from "../util/validate.js";
import { hasJsonType } from "./access.js";
import { badRequest, ClientError } from "./core/errors.js";
import type { Identity } from "./options.js";

/** The routes. Each knows who has sent its request. */
export type App = Hono<{ Variables: { identity: Identity } }>;

/** So that no proxy closes a stream while a model or a tool is silent. In milliseconds. */
const keepAliveInterval = 15_000;
const encoder = new TextEncoder();

/** Validates a part of a request. */
export function parse<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw badRequest(`The request is not valid: ${describeIssues(result.error)}`);
}

export async function readJson({ headers, body }: Request, maxBytes: number): Promise<unknown> {
  if (!hasJsonType(headers)) throw new ClientError(415, "NOT_JSON", "Send JSON, with Content-Type: application/json.");
  const tooLarge = (): ClientError =>
    new ClientError(413, "TOO_LARGE", `A request may have ${maxBytes} bytes at most.`);
  if (Number(headers.get("content-length")) > maxBytes) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let size = 0;
  // A cancel would close the connection before the response is sent.
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge();
    chunks.push(chunk);
  }
  const value = tryJson(new TextDecoder().decode(Buffer.concat(chunks)));
  if (value === undefined) throw badRequest("The body is not valid JSON, or is nested too deeply.");
  return value;
}

export function errorResponse({ status, code, message }: ClientError): Response {
  const headers = new Headers();
  if (status === 401) headers.set("www-authenticate", "Bearer");
  // OpenAI's clients would send it again by themselves, which would run the team's tools again.
  if (status !== 429) headers.set("x-should-retry", "false");
  return Response.json({ error: { code, message } }, { status, headers });
}

/** Server-sent events, each of which is JSON or a text. The next is made only when the client has taken the last. */
export function eventStream(
  events: AsyncGenerator<object | string>,
  { headers, onClose }: { headers?: Record<string, string>; onClose?: () => void } = {},
): Response {
  let timer: NodeJS.Timeout | undefined;
  let [isOpen, isWaiting] = [true, false];
  function close(): void {
    isOpen = false;
    clearTimeout(timer);
    onClose?.();
  }
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      // It is not started again unless a client waits, so a stream that nobody reads leaves no timer.
      timer = setTimeout(() => {
        if (!isWaiting) return;
        controller.enqueue(encoder.encode(":\n\n"));
        timer?.refresh();
      }, keepAliveInterval).unref();
    },
    async pull(controller) {
      isWaiting = true;
      timer?.refresh();
      const { done, value } = await events.next().finally(() => {
        isWaiting = false;
      });
      if (!isOpen) return;
      if (!done) return controller.enqueue(toEvent(value));
      close();
      controller.close();
    },
    cancel: close,
  });
  const streaming = { "content-type": "text/event-stream", "x-accel-buffering": "no" };
  // With no-transform, compression middleware does not hold the events back.
  return new Response(body, { headers: { ...streaming, "cache-control": "no-cache, no-transform", ...headers } });
}

function toEvent(data: object | string): Uint8Array {
  return encoder.encode(`data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`);
}
