// A single call, one role with tools and the software company on the configured model, graded by hidden tests.
import { resolve } from "node:path";
import { arms } from "./arms.js";
import { runTrials } from "./attempt.js";
import { checkTasks } from "./check-tasks.js";
import { type Flags, readFlags } from "./flags.js";
import { formatAttempt, tablesOf } from "./print.js";
import { Results } from "./results.js";
import { runCommand, Scratch } from "./shared.js";
import { summarize } from "./summary.js";

async function compareArms({ chosen, minutes, keep, config, json, ...flags }: Flags): Promise<void> {
  if (config !== undefined) process.env.TROUPE_CONFIG = resolve(config);
  const results = new Results(flags.results);
  const progress = json ? console.error : console.log;
  const earlier = results.of(chosen);
  if (flags.results !== undefined) progress(`${flags.results} has ${earlier.length} finished attempts at these tasks.`);
  const trials = chosen.flatMap((task) =>
    flags.arms
      .filter((name) => !earlier.some((result) => result.task === task.name && result.arm === name))
      .map((name) => ({ id: `${task.name}/${name}`, task, name, arm: arms[name] })),
  );
  if (trials.length > 0) await checkTasks(chosen);
  const scratch = new Scratch(keep);
  const deadline = performance.now() + minutes * 60_000;
  const timeUp = new AbortController();
  try {
    if (trials.length === 0) return;
    await runTrials(trials, {
      storage: scratch.storage,
      signal: timeUp.signal,
      onAttempt(trial, attempt, row) {
        progress(formatAttempt(results.add(trial.task, trial.name, attempt)));
        scratch.keep(row);
        const isLastArm = trials.findLast(({ task }) => task === trial.task) === trial;
        if (isLastArm && performance.now() >= deadline) timeUp.abort();
      },
    });
  } finally {
    // After an error too, since the finished attempts have been paid for.
    const summary = summarize(results.of(chosen), chosen.length);
    if (summary.tasksRun > 0) console.log(json ? JSON.stringify(summary, null, 2) : `\n${tablesOf(summary)}`);
    scratch.remove();
  }
}

await runCommand(() => compareArms(readFlags()));
