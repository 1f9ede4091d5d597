import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { replyBytes } from "./job.js";

/** A reply comes in this many `pieces`, each after `delay` milliseconds. */
export interface Pace {
  readonly pieces: number;
  readonly delay: number;
}

interface Call {
  readonly worker: number;
  /** The message that the prompt quotes. */
  readonly heard: string;
  readonly reply: string;
}

const requestSchema = z.object({ messages: z.array(z.object({ content: z.string() })) });
const event = (data: object): string => `data: ${JSON.stringify(data)}\n\n`;

/** A stand-in for OpenAI's API. It numbers its replies, so that no two are alike. */
export class Model {
  /** By the label of their turn, oldest first. */
  readonly calls = new Map<string, Call[]>();
  readonly #server = createServer((request, response) => void this.#answer(request, response));
  readonly #pace: Pace;
  #replies = 0;

  constructor(pace: Pace) {
    this.#pace = pace;
  }

  async listen(): Promise<void> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
  }

  /** Each worker has an address of its own, to tell who asked. */
  urlFor(worker: number): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/${worker}`;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    // Its worker may be killed while it sends.
    const body = await json(request).catch(() => {});
    if (!body) return;
    const [label = "", heard = ""] = requestSchema.parse(body).messages.at(-1)?.content.split("\n") ?? [];
    const reply = `${`${label}, reply ${++this.#replies}: `.padEnd(replyBytes - 1, "lorem ipsum ")}.`;
    const worker = Number(request.url?.split("/")[1]);
    this.calls.set(label, [...(this.calls.get(label) ?? []), { worker, heard, reply }]);

    const { pieces, delay } = this.#pace;
    const size = Math.ceil(replyBytes / pieces);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (let start = 0; start < replyBytes; start += size) {
      if (delay > 0) await sleep(delay);
      response.write(event({ choices: [{ delta: { content: reply.slice(start, start + size) } }] }));
    }
    const usage = { prompt_tokens: 256, completion_tokens: 256 };
    response.end(`${event({ choices: [{ delta: {}, finish_reason: "stop" }], usage })}data: [DONE]\n\n`);
  }
}
