import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { troupe } from "../support/cli.js";
import { startServer } from "../support/server.js";
import { write } from "../support/teams.js";

test.each([
  ["a team", 'new Team().hire(new Role({ name: "Pam", actions: [graph] }))', "storage/team"],
  ["a graph", "graph", "storage/outer"],
])("a kill inside a team, inside a loop, inside %s repeats no answered call", async (_, exported, storage) => {
  const server = await startServer(({ number }) =>
    number === 6 ? void running.child.kill("SIGKILL") : `reply ${number}`,
  );
  write("config2.yaml", JSON.stringify(server.config()));
  write(
    "deep.mjs",
    `import { Action, Role, Team } from "troupe"; import { Agent, Graph, HistoryMemory, Loop } from "troupe/graph";
      const role = (name, watch) => new Role({ name, watch, actions: [new Action({ name, instruction: "Go." })] });
      const nodes = { a: new Agent({ name: "a", plainText: true, memory: new HistoryMemory() }), crew: new Team().hire([role("Wen"), role("Ed", ["Wen"])]) };
      const loop = new Loop({ name: "loop", maxIterations: 3, nodes, edges: [["entry", "a"], ["a", "crew"], ["crew", "exit"]] });
      const graph = new Graph({ name: "outer", nodes: [loop], edges: [["entry", "loop"], ["loop", "exit"]] });
      export default ${exported};`,
  );
  const running = troupe(["run", "deep.mjs", "seed"]);
  expect((await running).signal).toBe("SIGKILL");
  const { stdout, stderr } = await troupe(["run", "deep.mjs", "--recover-path", storage]);
  expect([stdout, stderr.includes("warning"), server.requests.length]).toEqual(["reply 10\n", false, 10]);
  expect(server.requests[6].body).toEqual(server.requests[5].body);
  expect(JSON.parse(readFileSync(`${storage}/team.json`, "utf8")).run.spent.calls).toBe(9);
});
