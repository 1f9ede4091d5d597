import { createParser } from "eventsource-parser";
import { z } from "zod";
import { TroupeError } from "../../../util/errors.js";
import { isRecord, tryJson } from "../../../util/json.js";
import type { HttpTransport } from "./transport.js";

/** Reads the reply of one API. */
export interface ReplyReader {
  /** Takes the JSON of one event, or of a whole reply. False if that is no part of an answer. */
  take(data: string): boolean;
  /** Whether the answer is whole, although usage figures may follow. */
  readonly isFinished: boolean;
  /** Whether the API's last event has come. */
  readonly isDone?: boolean;
}

/** Servers differ in every field, so one that makes no sense is treated as absent rather than losing a paid answer. */
export const lenient = <T>(schema: z.ZodType<T>) => schema.nullish().catch(undefined);
export const lenientText = lenient(z.string());
export const lenientNumber = lenient(z.number());

export const keepAlive = /^\s*(:.*|"?(ping|keep-?alive|heartbeat)"?|null)?\s*$/i;
/** How long to wait for usage and the last event once the answer itself is complete. */
const waitAfterFinish = 2000;
const maxDrainTime = 500;
const maxUnparsedLength = 32 * 1024 * 1024;

/**
 * Reads a reply, streamed or whole. The body decides which it is, since headers often lie.
 * The vendors' own readers are not used: they take a stream that was cut for one that ended.
 */
export async function readEvents(response: Response, transport: HttpTransport, reader: ReplyReader): Promise<void> {
  const state = { events: 0, unparsed: "", isDone: false };
  const garbled = (piece: string): Error => new Error(`a piece of it was not JSON: "${transport.quote(piece, 100)}"`);
  const parser = createParser({
    onEvent({ event = "message", data }) {
      state.events += 1;
      if (state.isDone) return;
      if (event === "error") throw transport.serverError({ status: 200, body: data });
      const isKnown = data.startsWith("[DONE]") || reader.take(data) || keepAlive.test(data) || keepAlive.test(event);
      state.isDone = reader.isDone ?? data.startsWith("[DONE]");
      // Skipping a garbled piece would leave a hole in the answer.
      const mayBeAnswer = event === "message" || /^(response\.|content_block|message_)/.test(event);
      if (!isKnown && mayBeAnswer && !isRecord(tryJson(data))) throw garbled(data);
    },
    onError({ type, field, value, line = "" }) {
      if (field === "error") throw transport.serverError({ status: 200, body: value ?? "" });
      // Before the first event, it may be a body that is not streamed.
      if (type === "unknown-field" && state.events > 0 && !state.isDone && !keepAlive.test(line)) throw garbled(line);
    },
  });

  const decoder = new TextDecoder();
  let closing: NodeJS.Timeout | undefined;
  try {
    for await (const bytes of response.body?.values({ preventCancel: true }) ?? []) {
      const piece = decoder.decode(bytes, { stream: true });
      parser.feed(piece);
      if (state.events === 0) state.unparsed += piece;
      if (state.isDone || state.unparsed.length > maxUnparsedLength) break;
      if (reader.isFinished) closing ??= setTimeout(() => transport.close(), waitAfterFinish);
    }
    parser.feed("\n\n");
  } catch (error) {
    // A connection that drops after the finish reason has cost only the usage figures.
    if (!reader.isFinished || error instanceof TroupeError) throw error;
  } finally {
    clearTimeout(closing);
  }
  if (state.isDone) void drain(response, transport);

  const isWhole = state.events === 0 && !/^\s*(:|$)/.test(state.unparsed);
  if (isWhole && !reader.take(state.unparsed)) throw transport.unexpectedResponse(state.unparsed);
  if (!isWhole && !state.isDone && !reader.isFinished) throw new Error("the stream ended with no finish reason");
}

/** A body that is cut off takes its connection with it, and the next call would have to make a new one. */
async function drain({ body }: Response, transport: HttpTransport): Promise<void> {
  const patience = setTimeout(() => transport.close(), maxDrainTime).unref();
  const reader = body?.getReader();
  while ((await reader?.read().catch(() => undefined))?.done === false);
  clearTimeout(patience);
}
