import { join } from "node:path";
import { mcpServer } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { checkout } from "../support/cli.js";
import { hasSandbox } from "../support/sandbox.js";
import { role, team } from "../support/teams.js";
import { adder, useTools } from "../support/tools.js";
import { hasValkey, useValkey } from "../support/valkey.js";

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

describe.runIf(hasValkey)("a worker", () => {
  const valkey = useValkey();

  test("gives its runs its services, and its middleware outside the team's", async () => {
    const tag = (name) => [{ call: async (request, next) => `${name} ${(await next(request)).text}` }];
    const ann = role("Ann", async (ctx) => `${await ctx.ask("Hello")} ${ctx.services.db.get("key")}`);
    const served = team(ann, { config: scriptedModel(() => "model").config, use: tag("team") });
    await valkey.serve(served, { use: tag("worker"), services: { db: new Map([["key", "value"]]) } });
    const cluster = valkey.client();
    const { output } = await cluster.result((await cluster.submit({ idea: "go" })).id);
    expect(output).toBe("worker team model value");
  });
});
