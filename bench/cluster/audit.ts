import assert from "node:assert/strict";
import type { ClusterResult } from "troupe/cluster";
import type { Harness } from "./harness.js";
import { stepsInRun, turnLabel, turns } from "./job.js";
import type { WorkerProcess } from "./worker-process.js";

export interface Audit {
  /** Calls that were made again, each because its worker was killed before it had recorded the answer. */
  readonly repeats: number;
  /** For each run that moved to another worker, the seconds from the kill until that worker started it. */
  readonly takeovers: number[];
}

/** Throws unless every run did all of its work once. */
export async function audit(harness: Harness, results: readonly ClusterResult[]): Promise<Audit> {
  let repeats = 0;
  for (const result of results) repeats += await auditRun(harness, result);
  return { repeats, takeovers: await takeoverTimes(harness) };
}

async function auditRun(
  { valkey, model, workers }: Harness,
  { id, reason, history, usage }: ClusterResult,
): Promise<number> {
  const tries = Array.from({ length: turns }, (_, index) => model.calls.get(turnLabel(id, index + 1)) ?? []);
  const replies = tries.map((calls) => calls.at(-1)?.reply);
  const said = [id, ...replies];
  assert.deepEqual([reason, usage.calls], ["done", turns], `${id} did not finish with ${turns} calls.`);
  assert.deepEqual(
    history?.slice(1).map(({ sent_from, content }) => [sent_from, content]),
    replies.map((reply, index) => [index % 2 === 0 ? "Ann" : "Bob", reply]),
    `${id} has the wrong history.`,
  );

  // A journal is append-only. If it has only the last reply to each prompt, no recorded call was repeated.
  const steps = (await valkey.journalOf(id)).filter(({ path }) => path !== undefined);
  const recorded = steps.filter(({ kind }) => kind === "call").map(({ value }) => Object(value).text);
  assert.deepEqual(recorded, replies, `${id} repeated a recorded call.`);
  assert.equal(steps.length, stepsInRun, `${id} repeated or lost a step.`);

  for (const [index, calls] of tries.entries()) {
    const turn = turnLabel(id, index + 1);
    // Or a reply was used before it was recorded.
    for (const { heard } of calls) assert.equal(heard, said[index], `${turn} quoted the wrong message.`);
    for (const { worker } of calls.slice(0, -1))
      assert(workers[worker]?.killedAt, `${turn} was repeated with no kill.`);
    assert.equal(new Set(calls.map(({ worker }) => worker)).size, calls.length, `One worker asked ${turn} twice.`);
  }
  return tries.flat().length - turns;
}

async function takeoverTimes({ workers, valkey }: Harness): Promise<number[]> {
  const starts = workers.flatMap((worker) => worker.starts.map((start) => ({ ...start, worker })));
  const timeline = [...(await valkey.jobEvents()), ...starts].sort((a, b) => a.time - b.time);
  const runs = new Map<string, { worker?: WorkerProcess; taken?: number; orphaned?: number }>();
  const takeovers: number[] = [];
  for (const event of timeline) {
    const run = runs.get(event.run) ?? {};
    runs.set(event.run, run);
    if (event.type === "active") run.taken = event.time;
    else if (event.type === "runStart") {
      assert(!run.worker, `${event.run} was begun again while its worker was alive.`);
      if (run.orphaned) takeovers.push(event.time - run.orphaned);
      [run.worker, run.orphaned] = [event.worker, undefined];
    } else if (run.worker) {
      const { killedAt = Infinity } = run.worker;
      assert(killedAt <= event.time, `${event.run} was taken from a worker that was alive.`);
      [run.worker, run.orphaned] = [undefined, killedAt];
    } else {
      // Its worker was killed after it took the run and before it started it. That ends one takeover and starts the
      // next.
      if (run.orphaned && run.taken) takeovers.push(run.taken - run.orphaned);
      run.orphaned = run.taken;
    }
  }
  return takeovers.map((milliseconds) => milliseconds / 1000);
}
