import { readlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { troupe } from "../support/cli.js";
import { startServer } from "../support/server.js";
import { write } from "../support/teams.js";
import { agent, edges, graph, literal, pass, save } from "../support/workflows.js";

test("the command takes variables, attachments and functions, and says how to resume", async () => {
  const server = await startServer(({ prompt }) => prompt.slice(-12));
  write("own.mjs", "export const conditions = { enough: (text) => text.includes('!') };");
  write("note.txt", "from a file");
  const llm = { provider: "openai", base_url: "${URL}", api_key: "${MINE}" };
  save(graph([agent("A", "m", llm), pass("Z")], edges("A>A A>Z", { condition: "enough" }), { end: ["Z", "A"] }));
  const flags = [
    "--var",
    `URL=${server.url}`,
    "--var",
    "API_KEY=a-key-of-some-length",
    "--var",
    "MINE=a-key-by-another-name",
    "--functions",
    "own.mjs",
  ];
  const { code, stdout, stderr } = await troupe([
    "run",
    "flow.yaml",
    "go",
    "--attach",
    "note.txt",
    "--n-round",
    "2",
    ...flags,
  ]);
  expect([code, stdout, server.requests.length]).toEqual([0, "\nfrom a file\n", 2]);
  expect(stderr).toContain("Stopped (limit): the loop of A has not ended after 2 rounds.");
  expect(stderr).toContain(
    `troupe run flow.yaml --recover-path storage/${readlinkSync("storage/flow")} --n-round 4 --functions own.mjs --var URL=${server.url} --var API_KEY=... --var MINE=...`,
  );
});

test("a long result reaches a pipe whole", async () => {
  const { stdout } = await troupe([
    "run",
    save(graph([literal("L", "x".repeat(500_000))])),
    "",
    "--json",
    "--no-storage",
  ]);
  expect(JSON.parse(stdout).output).toHaveLength(500_000);
});
