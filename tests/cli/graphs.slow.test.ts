import { expect, test } from "vitest";
import { troupe } from "../support/cli.js";
import { write } from "../support/teams.js";

test("the command validates, draws and runs a graph", async () => {
  write(
    "sum.mjs",
    `import { StateGraph } from "troupe/graph";
    export default new StateGraph().addNode("add", ({ n }) => ({ n: n + 1 })).addEdge("add", process.env.TO ?? "add", ({ n }) => n < 3).setEntry("add");`,
  );
  const [drawn, broken, limited] = await Promise.all([
    troupe(["validate", "sum.mjs", "--mermaid"]),
    troupe(["validate", "sum.mjs"], { env: { TO: "ad" } }),
    troupe(["run", "sum.mjs", '{"n": 0}', "--max-steps", "2"]),
  ]);
  expect([drawn, broken]).toMatchObject([
    { code: 0, stdout: expect.stringContaining('n3["add"]') },
    { code: 2, stdout: expect.stringContaining('Did you mean "add"') },
  ]);
  const [, resume] = /To resume: troupe (.*--max-steps 4)/.exec(limited.stderr);
  expect([limited.code, JSON.parse((await troupe([...resume.split(" "), "--json"])).stdout).output]).toEqual([
    1,
    { n: 3 },
  ]);
});
