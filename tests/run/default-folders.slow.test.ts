import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { relative, resolve } from "node:path";
import { Team } from "troupe";
import { describe, expect, test, vi } from "vitest";
import { troupe } from "../support/cli.js";
import { role, write } from "../support/teams.js";

const read = (path) => readFileSync(path, "utf8");

describe("processes", { timeout: 180_000 }, () => {
  const script = `import { existsSync } from "node:fs";
    import { setTimeout as sleep } from "node:timers/promises";
    import { Action, Role, Team } from "troupe";
    class Work extends Action {
      async run(ctx) {
        await ctx.files.write("draft.md", ctx.news[0].content);
        console.error("written");
        while (!existsSync("go")) await sleep(20);
        return (await ctx.files.read("draft.md")) + " in " + ctx.workspace;
      }
    }
    export default new Team().hire(new Role({ actions: [Work] }));`;
  const written = ({ seen }) => vi.waitUntil(() => seen.stderr.includes("written"), { timeout: 120_000 });

  test("that start at once over a real folder each get their own run and files", async () => {
    write("team.mjs", script);
    await new Team({ storage: "old" }).hire(role("A", () => "a")).run({ idea: "old" });
    for (const name of readdirSync("old")) write(`storage/team/${name}`, read(`old/${name}`));
    const runs = ["a", "b", "c"].map((idea) => troupe(["run", "team.mjs", idea]));
    await Promise.all(runs.map(written));
    write("go", "");
    const outputs = (await Promise.all(runs)).map(({ stdout }) => stdout.trim().split(" in "));
    expect(outputs.map(([text]) => text)).toEqual(["a", "b", "c"]);
    expect(outputs.filter(([, folder]) => folder === resolve("workspace")).length).toBe(1);
    const listed = JSON.parse((await troupe(["runs", "--json"])).stdout).runs;
    expect(listed.map(({ idea }) => idea).sort()).toEqual(["a", "b", "c", "old"]);
  });

  test("a killed one holds no workspace, and the next says how to resume it", async () => {
    write("team.mjs", script);
    const first = troupe(["run", "team.mjs", "first"]);
    await written(first);
    first.child.kill("SIGKILL");
    await first;
    const killed = relative(".", realpathSync("storage/team"));
    write("go", "");
    const { stdout, stderr } = await troupe(["run", "team.mjs", "second"]);
    expect([stdout, stderr]).toEqual([
      `second in ${resolve("workspace")}\n`,
      expect.stringContaining(`--recover-path ${killed}`),
    ]);
  });
});
