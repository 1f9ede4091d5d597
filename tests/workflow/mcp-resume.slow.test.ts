import { join } from "node:path";
import { scriptedModel, toolCall } from "troupe/testing";
import { expect, test } from "vitest";
import { checkout } from "../support/cli.js";
import { agent, graph, runWorkflow } from "../support/workflows.js";

const offering = (...names) => {
  const args = [join(checkout, "tests/support/mcp-server.mjs"), "demo", ...names];
  return graph([agent("A", "m", { tooling: [{ type: "mcp_local", config: { command: process.execPath, args } }] })]);
};

function consenting(replies) {
  const model = scriptedModel(replies);
  Object.assign(model.config, { sandbox: { allow_mcp_commands: true } });
  return model;
}

test("a workflow's resumed node asks nothing again when its MCP server has gained and lost tools", async () => {
  const first = { model: consenting([toolCall("look")]), storage: "run", budget: { calls: 1 } };
  expect((await runWorkflow(offering("look", "old"), first)).reason).toBe("budget");
  const second = { model: consenting(["done"]), recoverPath: "run", budget: { calls: 9 } };
  const { calls } = await runWorkflow(offering("look", "new"), second);
  expect([calls.length, calls[0].tools, calls[0].messages.at(-1).toolCalls[0].name]).toEqual([
    1,
    ["look", "old"],
    "look",
  ]);
});
