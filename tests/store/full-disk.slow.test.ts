import { spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { install, start } from "../support/cli.js";
import { write } from "../support/teams.js";

const hasTmpfs = spawnSync("bwrap", ["--dev-bind", "/", "/", "--size", "4096", "--tmpfs", "/mnt", "true"]).status === 0;

test.runIf(hasTmpfs).each([
  ["one call", 1, 20_000, 0],
  ["calls in parallel", 24, 25_000, 0],
  ["an answer larger than the reserve", 1, 400_000, 1],
])("a disk that fills up during %s", { timeout: 180_000 }, async (_, width, size, lost) => {
  write(
    "fill.mjs",
    `import { randomBytes } from "node:crypto";
    import fs from "node:fs";
    import { setTimeout as sleep } from "node:timers/promises";
    import { Action, Role, Team, registerProvider } from "troupe";
    let calls = 0, isFull = false;
    registerProvider("p", {
      async complete(_, call) {
        calls++;
        await sleep(300);
        try { if (!isFull) { isFull = true; fs.writeFileSync("disk/pad", Buffer.alloc(9e6)); } } catch {}
        // Random, since an answer that repeats another takes almost no room.
        call.text(randomBytes(${size / 2}).toString("hex"));
      },
    });
    class Work extends Action {
      async run(ctx) {
        for (const part of "ab") await Promise.all(Array.from({ length: ${width} }, (_, n) => ctx.ask(part + n)));
        return "end";
      }
    }
    const run = (options) =>
      new Team({ config: { llm: { api_type: "p", max_concurrency: 50 } } }).hire(new Role({ actions: [Work] })).run(options)
        .then(({ reason }) => [reason, calls], ({ code }) => [code, calls]);
    const seen = [await run({ idea: "go", storage: "disk/run" })];
    for (let tries = 0; tries < 2; tries++) seen.push(await run({ recoverPath: "disk/run" }));
    fs.rmSync("disk/pad");
    seen.push(await run({ recoverPath: "disk/run" }));
    console.log(JSON.stringify(seen));`,
  );
  install();
  mkdirSync("disk");
  const disk = ["--size", "8388608", "--tmpfs", resolve("disk")];
  const { stdout, stderr } = await start("bwrap", ["--dev-bind", "/", "/", ...disk, process.execPath, "fill.mjs"]);
  expect(stderr).toBe("");
  const [first, ...later] = JSON.parse(stdout);
  expect([first[0], ...later]).toEqual(["STORAGE_FAILED", first, first, ["done", 2 * width + lost]]);
});
