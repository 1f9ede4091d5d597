import { readFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { troupe } from "../support/cli.js";
import { delta, startServer, startStream } from "../support/server.js";
import { chain, imports, model, resumeCommand } from "../support/team-module.js";
import { write } from "../support/teams.js";

describe("troupe run", () => {
  test("a spent budget exits with 3, and resumes from team.json with --recover_path", async () => {
    const server = await startServer(() => "ok");
    write("mine.yaml", JSON.stringify(server.config({ input_price: 1e5, output_price: 0 })));
    const first = await troupe([
      "run",
      chain(3),
      "go",
      "--investment",
      "2",
      "--config",
      "mine.yaml",
      "--storage",
      "my run",
    ]);
    expect([first.code, first.stderr]).toEqual([
      3,
      expect.stringContaining("--recover-path 'my run' --investment 4 --config mine.yaml"),
    ]);
    const second = await troupe([
      "run",
      "team.mjs",
      "--recover_path",
      "my run/team.json",
      "--investment",
      "4",
      "--config",
      "mine.yaml",
      "--json",
    ]);
    expect(JSON.parse(second.stdout)).toMatchObject({ reason: "done", usage: { calls: 3, cost: 3 } });
  });

  test.each(["SIGINT", "SIGTERM"])("%s saves, exits with 130, and the run resumes", async (signal) => {
    const server = await model(({ number }, response) =>
      number === 2 ? void startStream(response).write(delta("half")) : "ok",
    );
    const running = troupe(["run", chain(2), "go"]);
    await vi.waitUntil(() => server.requests.length === 2, { timeout: 20_000 });
    running.child.kill(signal);
    const first = await running;
    expect([first.code, JSON.parse(readFileSync("storage/team/team.json", "utf8")).run.status]).toEqual([
      130,
      "aborted",
    ]);
    expect([(await troupe(resumeCommand(first))).code, server.requests.length]).toEqual([0, 3]);
  });

  test("the first Ctrl-C waits for an effect to be recorded, and the second exits at once", async () => {
    const effect = 'ctx.step("slow", () => new Promise(() => { console.error("BUSY"); setInterval(() => {}, 1000); }))';
    write(
      "stuck.mjs",
      `${imports}class Stuck extends Action { run(ctx) { return ${effect}; } }\nexport default new Team().hire(new Role({ actions: [Stuck] }));`,
    );
    const running = troupe(["run", "stuck.mjs", "go"]);
    for (const sign of ["BUSY", "again to exit"]) {
      await vi.waitUntil(() => running.seen.stderr.includes(sign), { timeout: 20_000 });
      running.child.kill("SIGINT");
    }
    expect((await running).code).toBe(130);
  });
});
