// A single call, one role with tools and the software company on the configured model, graded by hidden tests.
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { arms } from "./arms.js";
import { attempt, isSetupError } from "./attempt.js";
import { checkTasks } from "./check-tasks.js";
import { type Flags, readFlags } from "./flags.js";
import { formatAttempt, tablesOf } from "./print.js";
import { Results } from "./results.js";
import { summarize } from "./summary.js";

async function evaluate({ chosen, minutes, keep, config, json, ...flags }: Flags): Promise<void> {
  if (config !== undefined) process.env.TROUPE_CONFIG = resolve(config);
  const results = new Results(flags.results);
  const progress = json ? console.error : console.log;
  const earlier = results.of(chosen).length;
  if (flags.results !== undefined) progress(`${flags.results} has ${earlier} finished attempts at these tasks.`);
  if (flags.arms.length > 0) await checkTasks(chosen);
  const root = keep === undefined ? await mkdtemp(join(tmpdir(), "troupe-eval-")) : resolve(keep);
  const deadline = performance.now() + minutes * 60_000;
  try {
    for (const task of chosen) {
      for (const arm of flags.arms) {
        if (results.of([task]).some((result) => result.arm === arm)) continue;
        progress(
          formatAttempt(results.add(task, arm, await attempt(arms[arm], task, unused(join(root, task.name, arm))))),
        );
      }
      if (performance.now() >= deadline) break;
    }
  } finally {
    // After an error too, since the finished attempts have been paid for.
    const summary = summarize(results.of(chosen), chosen.length);
    if (summary.tasksRun > 0) console.log(json ? JSON.stringify(summary, null, 2) : `\n${tablesOf(summary)}`);
    if (keep === undefined) await rm(root, { recursive: true, force: true });
  }
}

/** Files from an earlier eval would be graded as the work of this one. */
function unused(wanted: string): string {
  let folder = wanted;
  for (let number = 2; existsSync(folder); number++) folder = `${wanted}-${number}`;
  return folder;
}

try {
  await evaluate(readFlags());
} catch (error) {
  if (!isSetupError(error)) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
