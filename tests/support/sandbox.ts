import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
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
