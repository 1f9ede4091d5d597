import { json } from "node:stream/consumers";
import { mcpServer } from "troupe";
import { replay, scriptedModel, toolCall } from "troupe/testing";
import { expect, test } from "vitest";
import { serve } from "../support/server.js";
import { askOnce, role, team } from "../support/teams.js";
import { resultsIn, useTools } from "../support/tools.js";

/** A server on HTTP+SSE alone. In each session, a call of "unlock" adds the tool "open". */
async function sseServer(settings = {}) {
  const seen = { calls: [], keys: new Set() };
  let [stream, names] = [undefined, []];
  const send = (message) => stream.write(`event: message\ndata: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
  const results = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities: { tools: { listChanged: true } },
      serverInfo: { name: "old", version: "1" },
      instructions: "Unlock before you open.",
    }),
    "tools/list": () => ({ tools: names.map((name) => ({ name, inputSchema: { type: "object" } })) }),
    "tools/call": ({ name }) => {
      seen.calls.push(name);
      if (name === "unlock" && names.push("open")) send({ method: "notifications/tools/list_changed" });
      return { content: [{ type: "text", text: `did ${name}` }] };
    },
  };
  const { url } = await serve(async (request, response) => {
    seen.keys.add(request.headers["x-key"]);
    if (request.method === "GET") {
      [stream, names] = [response.writeHead(200, { "content-type": "text/event-stream" }), ["unlock"]];
      return stream.write("event: endpoint\ndata: /messages\n\n");
    }
    if (request.url !== "/messages") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    response.writeHead(202).end();
    if (id !== undefined) send({ id, result: results[method](params) });
  });
  return { seen, tools: [mcpServer({ name: "s", url: `${url}/sse`, headers: { "x-key": "k" }, ...settings })] };
}

const calls = [
  ["s__unlock", {}],
  ["s__open", {}],
];

test.each([{}, { type: "sse" }])(
  "an SSE server's instructions and new tools reach the model, with %j",
  async (given) => {
    const { tools, seen } = await sseServer(given);
    const { results, error, model } = await useTools(tools, calls);
    expect(error ?? results).toEqual(["did unlock", "did open"]);
    expect(model.calls.map((call) => call.tools.length)).toEqual([1, 2, 2]);
    for (const { messages } of model.calls) expect(JSON.stringify(messages).split("Unlock before")).toHaveLength(2);
    expect([...seen.keys]).toEqual(["k"]);
  },
);

test("a new tool needs approval if the others are approved by a list", async () => {
  const { tools, seen } = await sseServer({ approval: [] });
  const asked = [];
  await useTools(tools, calls, {}, { human: (question) => asked.push(question) && "no" });
  expect([seen.calls, asked.length]).toEqual([["unlock"], 1]);
});

test("a resume repeats no call, although the new session lacks the added tool", async () => {
  const { tools, seen } = await sseServer();
  const first = scriptedModel(calls.map((call) => toolCall(...call)));
  expect((await askOnce(first.config, { tools }, { storage: "run", budget: { calls: 2 } })).reason).toBe("budget");
  const second = scriptedModel(["ok"]);
  const options = { idea: undefined, recoverPath: "run", budget: { calls: 9 } };
  expect((await askOnce(second.config, { tools }, options)).value).toBe("ok");
  expect([resultsIn(second), seen.calls]).toEqual([
    ["did unlock", "did open"],
    ["unlock", "open"],
  ]);
});

test.each([
  ["with an added tool", "?", calls],
  // Such a prompt is matched by its text, which has the server's instructions.
  ["with a key in its prompt", "Use sk-0123456789", []],
])("a run %s replays without its server", async (_, prompt, made) => {
  const { tools, seen } = await sseServer();
  const build = () => team(role("Ann", (ctx) => ctx.ask(prompt, { tools })));
  const { config } = scriptedModel([...made.map((call) => toolCall(...call)), "ok"], { api_key: "sk-0123456789" });
  await build().run({ idea: "go", config, storage: "run" });
  expect((await replay(build(), "run")).output).toBe("ok");
  expect(seen.calls).toHaveLength(made.length);
});
