import { join } from "node:path";
import { mcpServer } from "troupe";
import { scriptedModel } from "troupe/testing";
import { expect, test, vi } from "vitest";
import { checkout } from "../support/cli.js";
import { hasSandbox } from "../support/sandbox.js";
import { role } from "../support/teams.js";
import { adder, useTools } from "../support/tools.js";

test("tool middleware is around the tools of an MCP server", async () => {
  const args = [join(checkout, "tests/support/mcp-server.mjs"), "s", "work"];
  const server = mcpServer({ name: "s", command: process.execPath, args });
  const plain = await useTools([server], [["s__work"]]);
  const tool = async ({ name }, next) => `${name}: ${await next()}`;
  const { results } = await useTools([server], [["s__work"]], {}, { use: [{ tool }] });
  expect(results).toEqual([`s__work: ${plain.results[0]}`]);
});

test.skipIf(!hasSandbox)("tool middleware is around the calls of a Python cell", async () => {
  const tool = vi.fn(({ arguments: args }, next) => next({ ...args, b: 10 }));
  const ann = role("Ann", async (ctx) => (await ctx.runCell("print(add(a=1, b=2) + 1)", { tools: [adder] })).output);
  const reply = await ann.run("go", { config: scriptedModel([]).config, use: [{ tool }] });
  expect([reply.content.trim(), tool.mock.calls.length]).toEqual(["12", 1]);
});
