// A role that uses an MCP server from npm. The run starts the server, and stops it at its end.
//   npx troupe run examples/mcp-server.ts "What is 48213 plus 9377?"
import { createRequire } from "node:module";
import { Action, Role, Team } from "troupe";

// A clone has this server installed. Elsewhere, write command: "npx", args: ["-y", "the package"].
const program = createRequire(import.meta.url).resolve("@modelcontextprotocol/server-everything/dist/index.js");
const config = { mcp_servers: { demo: { command: "node", args: [program, "stdio"] } } };

// "demo" would stand for all of its tools. One of them shows the server's environment, so name those you want.
const answer = new Action({ name: "Answer", instruction: "Answer this.", tools: ["demo__get-sum", "demo__echo"] });

export const idea = "What is 48213 plus 9377?";
export default new Team({ config }).hire(new Role({ name: "Mo", actions: [answer] }));
