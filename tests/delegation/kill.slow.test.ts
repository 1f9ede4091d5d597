import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { install, node } from "../support/cli.js";
import { write } from "../support/teams.js";

const program = `
import { appendFileSync, existsSync } from "node:fs";
import { Action, asTool, Role, Team, tool } from "troupe";
import { scriptedModel, toolCall } from "troupe/testing";
import { z } from "zod";

const log = (line) => appendFileSync("log", line + "\\n");
const reach = (point) => process.argv[2] === point && process.kill(process.pid, "SIGKILL");
const agent = (name, tool) => new Role({ name, actions: [new Action({ name, instruction: "Work.", tools: [tool] })] });
const delegate = (role) => asTool(role, { name: "ask", description: "Asks." });
const input = z.object({ sum: z.number() });
const pay = tool({ name: "pay", description: "Pays.", input, approval: true, run: ({ sum }) => {
  reach("tool");
  log("pay " + sum);
} });
const { config } = scriptedModel(({ role, tools, messages }) => {
  const hasResult = messages.some(({ toolCalls }) => toolCalls);
  if (hasResult) reach(role);
  log(role);
  return hasResult ? role + " is done." : toolCall(tools[0], tools[0] === "pay" ? { sum: 9 } : { task: "Pay" });
});
const human = () => {
  reach("question");
  log("person");
  return { approved: true, arguments: { sum: 5 } };
};
const team = new Team({ config, human, storage: "run" }).hire(agent("Boss", delegate(agent("Ann", delegate(agent("Bob", pay))))));
const { output, warnings } = await team.run(existsSync("run") ? { recoverPath: "run" } : { idea: "go" });
console.log(output, warnings.filter(({ code }) => code === "REQUEST_CHANGED").length);
`;

test("kills before, in and after an approval two levels down repeat no call, question or payment", async () => {
  install();
  const file = write("main.mjs", program);
  for (const point of ["question", "tool", "Bob", "Ann"]) expect((await node([file, point])).stdout).toBe("");
  expect((await node([file])).stdout).toBe("Boss is done. 0\n");
  const log = readFileSync("log", "utf8").trim().split("\n");
  expect(log).toEqual(["Boss", "Ann", "Bob", "person", "pay 5", "Bob", "Ann", "Boss"]);
});
