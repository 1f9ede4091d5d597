// A stand-in for a chat completions server. It answers at once, and always in a stream.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { textFor } from "./work.mjs";

const lastPrompts = new Map();
let seen = { calls: 0, promptBytes: 0, repeatedBytes: 0 };

const textOf = ({ content }) => (Array.isArray(content) ? content.map(({ text }) => text).join("") : (content ?? ""));

/** A role is known by the first message of its prompts, which holds its name. */
function count(messages) {
  const prompt = Buffer.from(JSON.stringify(messages));
  const role = textOf(messages[0]);
  const last = lastPrompts.get(role) ?? [];
  let same = 0;
  while (same < last.length && last[same] === prompt[same]) same++;
  lastPrompts.set(role, prompt);
  seen.calls++;
  seen.promptBytes += prompt.length;
  seen.repeatedBytes += same;
}

const inPieces = (text) => text.match(/.{1,32}/g).map((content) => ({ content }));

function deltasFor({ messages, tools }) {
  const request = textOf(messages.findLast(({ role }) => role === "user"));
  const number = Number(/(?:Write text|Look up) (\d+)/.exec(request)?.[1] ?? seen.calls);
  if (!tools?.length) return inPieces(textFor(number));
  const results = messages.filter(({ role }) => role === "tool");
  if (!results.every((result, index) => textOf(result).includes(textFor(index)))) return inPieces("A result is wrong");
  if (results.length >= number) return inPieces(`Found ${results.length}`);
  const call = { index: 0, id: `call_${seen.calls}_${results.length}`, type: "function" };
  return [
    { tool_calls: [{ ...call, function: { name: "lookup", arguments: "" } }] },
    { tool_calls: [{ index: 0, function: { arguments: JSON.stringify({ index: results.length }) } }] },
  ];
}

let replies = 0;
const server = createServer(async (request, response) => {
  const body = request.method === "POST" ? await json(request) : {};
  if (request.url !== "/v1/chat/completions" || !body.stream)
    return response.writeHead(400).end("The stand-in takes only streamed chat completions.");
  count(body.messages);
  const deltas = deltasFor(body);
  const head = { id: `reply-${++replies}`, object: "chat.completion.chunk", created: 1, model: body.model };
  const send = (fields) => response.write(`data: ${JSON.stringify({ ...head, ...fields })}\n\n`);
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const delta of [{ role: "assistant", content: "" }, ...deltas])
    send({ choices: [{ index: 0, delta, finish_reason: null }] });
  send({ choices: [{ index: 0, delta: {}, finish_reason: deltas[0].tool_calls ? "tool_calls" : "stop" }] });
  send({ choices: [], usage: { prompt_tokens: 10, completion_tokens: 10, total_tokens: 20 } });
  response.end("data: [DONE]\n\n");
});

server.listen(0, "127.0.0.1", () => process.send(server.address().port));
process.on("message", () => {
  process.send(seen);
  seen = { calls: 0, promptBytes: 0, repeatedBytes: 0 };
});
process.on("disconnect", () => process.exit(0));
