import { once } from "node:events";
import { mkdirSync, renameSync, rmSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { tryJson } from "../../../src/util/json.js";
import { formatId, type RelayFolder } from "./folder.js";
import { parseReply } from "./reply.js";
import { type ChatMessage, countChars, render, requestFile, requestSchema, type Turn } from "./request.js";

export const estimateNote = "Token counts are estimates: characters divided by 4.";

/** Serves OpenAI's chat API on loopback from a folder, and writes a config for it there. */
export async function serve(folder: RelayFolder, port = 0): Promise<{ url: string; config: string; stop(): void }> {
  mkdirSync(folder.path, { recursive: true });
  const turns: Turn[] = [];

  async function handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    if (incoming.method !== "POST" || incoming.url !== "/v1/chat/completions")
      return refuse(response, 404, "The relay serves only POST /v1/chat/completions.");
    const { data: request, error } = requestSchema.safeParse(tryJson(await text(incoming)));
    if (error) return refuse(response, 400, z.prettifyError(error));
    const turn: Turn = { id: formatId(Number(folder.ids.at(-1) ?? 0) + 1), request };
    let images = 0;
    const saveImage = (url: string): string => {
      const [, type, data] = /^data:image\/(\w+);base64,(.*)$/s.exec(url) ?? [];
      return data ? folder.write(`${turn.id}.image-${++images}.${type}`, Buffer.from(data, "base64")) : url;
    };
    folder.write(requestFile(turn.id), render(turn, turns, saveImage));
    turns.push(turn);
    turn.answer = await replyTo(turn.id, folder, response);
    if (turn.answer) send(response, turn, turn.answer);
    else folder.write(`${turn.id}.cancelled`, "");
  }

  const server = createServer((incoming, response) => {
    handle(incoming, response).catch((error: Error) => refuse(response, 500, error.message));
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  rmSync(join(folder.path, "stopped"), { force: true });
  for (const id of folder.open) folder.write(`${id}.cancelled`, "");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  const llm = { api_type: "open_llm", base_url: url, model: "relay", timeout: 86_400, context_length: 200_000 };
  const lines = Object.entries({ ...llm, input_price: 0, output_price: 0 }).map(([key, value]) => `  ${key}: ${value}`);
  return {
    url,
    config: folder.write("config2.yaml", `# ${estimateNote}\nllm:\n${lines.join("\n")}\n`),
    stop() {
      folder.write("stopped", "");
      server.close().closeAllConnections();
    },
  };
}

/** Undefined if the client leaves first. */
async function replyTo(id: string, folder: RelayFolder, response: ServerResponse): Promise<ChatMessage | undefined> {
  const name = `${id}.reply.txt`;
  for (let last = ""; !response.destroyed; await sleep(100)) {
    const reply = folder.has(name) ? folder.read(name) : "";
    // A file that is still changing is not finished.
    const isFinished = reply !== "" && reply === last;
    last = reply;
    if (!isFinished) continue;
    try {
      return parseReply(reply, id);
    } catch (error) {
      renameSync(join(folder.path, name), join(folder.path, `${id}.refused.txt`));
      console.error(`${name} was refused, so write it again: ${(error as Error).message}`);
    }
  }
  return undefined;
}

function send(response: ServerResponse, { id, request }: Turn, answer: ChatMessage): void {
  const tokensIn = (characters: number): number => Math.ceil(characters / 4);
  const [prompt_tokens, completion_tokens] = [
    tokensIn(countChars(request)),
    tokensIn(countChars({ messages: [answer] })),
  ];
  const usage = { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
  const tool_calls = answer.tool_calls?.map((call, index) => ({ index, type: "function", ...call }));
  const message = { ...answer, content: answer.content ?? null, tool_calls };
  const choice = { index: 0, finish_reason: tool_calls ? "tool_calls" : "stop" };
  const head = { id: `relay-${id}`, created: Math.floor(Date.now() / 1000), model: request.model };
  if (!request.stream) {
    const whole = { ...head, object: "chat.completion", choices: [{ ...choice, message }], usage };
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(whole));
    return;
  }
  const chunks = [{ choices: [{ ...choice, delta: message }] }, { choices: [], usage }].map((chunk) =>
    JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk }),
  );
  response
    .writeHead(200, { "content-type": "text/event-stream" })
    .end([...chunks, "[DONE]"].map((chunk) => `data: ${chunk}\n\n`).join(""));
}

function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
}
