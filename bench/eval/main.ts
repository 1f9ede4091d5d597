// The software company beside a single call to the configured model, on twenty small tasks with hidden tests.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { attempt, isSetupError } from "./attempt.js";
import { company } from "./company.js";
import { type Flags, readFlags } from "./flags.js";
import { checkSandbox } from "./hidden-tests.js";
import { lineOf, tablesOf } from "./print.js";
import { singleCall } from "./single-call.js";
import { type Row, summarize } from "./summary.js";

async function evaluate({ chosen, minutes, keep, config, json }: Flags): Promise<void> {
  if (config !== undefined) process.env.TROUPE_CONFIG = resolve(config);
  await checkSandbox(chosen);
  const root = keep === undefined ? await mkdtemp(join(tmpdir(), "troupe-eval-")) : resolve(keep);
  const progress = json ? console.error : console.log;
  const deadline = performance.now() + minutes * 60_000;
  const rows: Row[] = [];
  try {
    for (const task of chosen) {
      const row = {
        task: task.name,
        single: await attempt(singleCall, task, join(root, task.name, "single")),
        company: await attempt(company, task, join(root, task.name, "company")),
      };
      rows.push(row);
      progress(lineOf(row));
      if (performance.now() >= deadline) break;
    }
  } finally {
    // After an error too, since the finished tasks have been paid for.
    const summary = summarize(rows, chosen.length);
    if (rows.length > 0) console.log(json ? JSON.stringify(summary, null, 2) : `\n${tablesOf(summary)}`);
    if (keep === undefined) await rm(root, { recursive: true, force: true });
  }
}

try {
  await evaluate(readFlags());
} catch (error) {
  if (!isSetupError(error)) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
