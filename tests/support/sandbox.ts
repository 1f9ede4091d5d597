import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { vi } from "vitest";
import { backends } from "../../src/tools/sandbox/backends/index.js";
import { role, team } from "./teams.js";

/** Runs a function of `ctx` as an action. Gives its value, or the run's error, with the run's result. */
export async function inAction(body, options = {}, runOptions = {}) {
  let value: unknown;
  const one = role("Ann", async (ctx) => {
    value = await body(ctx);
  });
  const outcome = await team(one, options)
    .run({ idea: "go", ...runOptions })
    .catch((error) => ({ error }));
  return { ...outcome, value };
}

/** The processes of this machine that have this text in their command line. */
export function processesWith(text) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(text);
    } catch {
      return false;
    }
  });
}

/** CI must have one, so that these tests are never skipped there. */
export const hasSandbox = Boolean(process.env.TROUPE_REQUIRE_SANDBOX) || spawnSync("bwrap", ["--version"]).status === 0;

/** Makes the other backends unavailable until the test ends. */
export function useOnly(backend) {
  for (const other of backends)
    if (other !== backend) vi.spyOn(other, "open").mockResolvedValue({ unavailable: "not under test" });
}

/** Makes `process.platform` another one until the test ends. */
export function pretendPlatform(platform) {
  vi.spyOn(process, "platform", "get").mockReturnValue(platform);
}
