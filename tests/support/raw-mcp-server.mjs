// An MCP server that handles its JSON as text, so that no integer is rounded. With "http" it prints its port.
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

const properties = {
  id: { type: "integer" },
  label: { type: "string" },
  owner: { type: "string", nullable: true },
  team: { $ref: "#/definitions/team" },
  size: { $ref: "#/definitions/size" },
};
const definitions = { team: { type: ["string", "null"] }, size: { enum: ["S", "L"] } };
const results = {
  summary: '"content":[{"type":"text","text":"1 ticket"}],"structuredContent":{"id":4611686018427387905}',
  twice: '"content":[{"type":"text","text":"{\\"id\\": 7}"}],"structuredContent":{"id":7}',
  locked: '"content":[],"isError":true,"structuredContent":{"reason":"locked"}',
};
const tools = ["echo", ...Object.keys(results)].map((name) => ({
  name,
  inputSchema: { type: "object", properties, definitions },
  outputSchema: name === "summary" ? { type: "object", properties: { id: properties.id } } : undefined,
}));

function answer(line) {
  const { id, method, params } = JSON.parse(line);
  const reply = (fields) => `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${fields}}`;
  const result = (value) => reply(`"result":${JSON.stringify(value)}`);
  if (id === undefined) return undefined;
  if (method === "initialize") {
    const { protocolVersion } = params;
    return result({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "raw", version: "1" } });
  }
  if (method === "tools/list") return result({ tools });
  if (method !== "tools/call") return reply('"error":{"code":-32601,"message":"Method not found"}');
  if (params.name !== "echo") return reply(`"result":{${results[params.name]}}`);
  return result({ content: [{ type: "text", text: /"arguments":(\{.*?\})/.exec(line)[1] }] });
}

if (process.argv[2] === "http") {
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const reply = answer(await text(request));
    if (!reply) return response.writeHead(202).end();
    if (request.url === "/json") return response.writeHead(200, { "content-type": "application/json" }).end(reply);
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(`retry: 500\nid: 1\nevent: message\ndata: ${reply}\n\n`);
  }).listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
} else {
  for await (const line of createInterface({ input: process.stdin })) console.log(answer(line) ?? "");
}
