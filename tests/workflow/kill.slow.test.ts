import { readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { troupe } from "../support/cli.js";
import { startServer } from "../support/server.js";
import { write } from "../support/teams.js";
import { agent, byRegex, edges, graph, literal, map, save } from "../support/workflows.js";

test("a kill in the middle of a fan-out repeats no finished unit", async () => {
  let isFirstLife = true;
  const server = await startServer(({ prompt }) => (isFirstLife && /^[257]$/.test(prompt) ? undefined : `<${prompt}>`));
  write("config2.yaml", JSON.stringify(server.config()));
  const nodes = [literal("S", "1 2 3 3 4 5 6 7 8 9"), agent("M"), agent("J")];
  save(graph(nodes, edges("S>M", map(byRegex("\\d"), { max_parallel: 3 }), "M>J")));

  const first = troupe(["run", "flow.yaml", "go"]);
  // Three units now hang, so the five that were answered have given up their places.
  await vi.waitUntil(() => server.requests.length === 8, { timeout: 30_000 });
  first.child.kill("SIGKILL");
  await first;
  expect(readFileSync("storage/flow/journal.jsonl", "utf8").match(/"kind":"call"/g)).toHaveLength(5);

  isFirstLife = false;
  const { code, stdout, stderr } = await troupe(["run", "flow.yaml", "--recover-path", "storage/flow"]);
  expect([code, stdout]).toEqual([0, `<${[..."1233456789"].map((unit) => `<${unit}>`).join("\n")}>\n`]);
  expect(
    server.requests
      .slice(8, -1)
      .map(({ prompt }) => prompt)
      .sort(),
  ).toEqual([..."25789"]);
  expect(stderr).not.toContain("warning");
});
