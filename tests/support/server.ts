import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";

/** A real server on loopback, closed when the test ends. */
export async function serve(listener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}`, close };
}

/** A stand-in for a model's server. `handle` gets each request with its parsed body. */
export async function startServer(handle) {
  const requests = [];
  const { url, close } = await serve(async (incoming, response) => {
    const text = Buffer.concat(await incoming.toArray().catch(() => [])).toString();
    const body = text ? JSON.parse(text) : undefined;
    const request = {
      url: incoming.url,
      headers: incoming.headers,
      body,
      prompt: body?.messages?.map(({ content }) => content).join("\n") ?? "",
      number: requests.length + 1,
      at: performance.now(),
      closed: new Promise((resolve) => response.once("close", resolve)),
    };
    requests.push(request);
    const reply = await handle(request, response);
    if (typeof reply === "string") (incoming.url.endsWith("/api/chat") ? sendOllama : sendStream)(response, reply);
  });
  const config = (llm = {}) => ({ llm: { api_type: "openai", base_url: `${url}/v1`, model: "stand-in", ...llm } });
  return { url, requests, config, close };
}

export const event = (data) => `data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`;
export const delta = (content, finish_reason = null) => event({ choices: [{ delta: { content }, finish_reason }] });

export function startStream(response) {
  return response.writeHead(200, { "content-type": "text/event-stream" });
}

export function sendStream(
  response,
  text,
  { finish = "stop", usage = { prompt_tokens: 10, completion_tokens: 5 } } = {},
) {
  const pieces = Array.isArray(text) ? text : text.split(/(?<= )/);
  startStream(response).end(
    [
      delta(null),
      ...pieces.map((piece) => delta(piece)),
      delta("", finish),
      event({ choices: [], usage }),
      event("[DONE]"),
    ].join(""),
  );
}

export function sendOllama(response, text, last = {}) {
  const lines = [
    ...text.split(/(?<= )/).map((content) => ({ message: { role: "assistant", content }, done: false })),
    { message: { content: "" }, done: true, done_reason: "stop", prompt_eval_count: 10, eval_count: 5, ...last },
  ];
  response
    .writeHead(200, { "content-type": "application/x-ndjson" })
    .end(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
}

export function sendJson(response, status, body, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

/** The smallest value that a JSON Schema allows, for a stand-in that must answer any request. */
export function sampleOf(schema) {
  if (schema.default !== undefined) return schema.default;
  if (schema.enum) return schema.enum[0];
  if (schema.type === "object")
    return Object.fromEntries(Object.entries(schema.properties).map(([key, part]) => [key, sampleOf(part)]));
  return { array: schema.items && [sampleOf(schema.items)], string: "text", boolean: false }[schema.type] ?? 1;
}
