// A server on the official SDK. Its arguments are its label, and then the names of its tools.
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";

const [label, ...names] = process.argv.slice(2);
const server = new McpServer({ name: label, version: "1" });
for (const name of names) {
  server.registerTool(name, { description: name }, () => {
    if (name === "crash") process.exit(1);
    return { content: [{ type: "text", text: `${label} ran ${name}` }], isError: name === "fail" };
  });
}
await server.connect(new StdioServerTransport());
