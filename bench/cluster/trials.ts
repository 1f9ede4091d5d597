import { setTimeout as sleep } from "node:timers/promises";
import { type Audit, audit } from "./audit.js";
import { type Harness, type Setup, submitRuns, withHarness } from "./harness.js";

/** Three workers, of which the oldest is killed and replaced until every run has begun. */
export function underKills(count: number): Promise<Audit & { kills: number; seconds: number }> {
  return withHarness({ workers: 3, concurrency: 20, pace: { pieces: 1, delay: 200 } }, async (harness) => {
    const begun = (): number => new Set(harness.workers.flatMap(({ starts }) => starts.map(({ run }) => run))).size;
    let kills = 0;
    let isOver = false;
    const keepKilling = async (): Promise<void> => {
      for (await sleep(2000); !isOver && begun() < count; await sleep(2000)) {
        await harness.workers[kills++]?.kill();
        await harness.addWorker();
      }
    };
    const killing = keepKilling();
    const { results, seconds } = await submitRuns(harness, count).finally(() => {
      isOver = true;
      return killing;
    });
    return { ...(await audit(harness, results)), kills, seconds };
  });
}

/** Runs per second, when a run waits only for the model. */
export function throughput(workers: number): Promise<number> {
  const concurrency = 10;
  return withHarness({ workers, concurrency, pace: { pieces: 1, delay: 500 } }, async (harness) => {
    await submitRuns(harness, workers * concurrency, "warm");
    const { results, seconds } = await submitRuns(harness, workers * concurrency * 4);
    await audit(harness, results);
    return results.length / seconds;
  });
}

/** For one run: milliseconds of CPU time, and bytes. */
export interface Cost {
  readonly worker: number;
  readonly valkey: number;
  readonly bytes: number;
  readonly runsASecond: number;
  /** The median milliseconds of a single run, with a model that answers instantly. */
  readonly alone?: number;
}

export function measureCost(setup: Omit<Setup, "workers">, warmUp: number, count: number): Promise<Cost> {
  return withHarness({ ...setup, workers: 1 }, async (harness) => {
    await submitRuns(harness, warmUp, "warm");
    const before = await readUsage(harness);
    const { results, seconds } = await submitRuns(harness, count);
    const after = await readUsage(harness);
    await audit(harness, results);
    const alone = setup.pace.delay === 0 ? await timeAlone(harness) : undefined;
    const each = (what: keyof typeof before): number => (after[what] - before[what]) / count;
    return { worker: each("worker"), valkey: each("cpu"), bytes: each("bytes"), runsASecond: count / seconds, alone };
  });
}

async function timeAlone(harness: Harness): Promise<number | undefined> {
  const times: number[] = [];
  while (times.length < 21) times.push((await submitRuns(harness, 1, `alone-${times.length}`)).seconds * 1000);
  return times.sort((a, b) => a - b)[10];
}

async function readUsage({ valkey, workers }: Harness): Promise<Record<"worker" | "cpu" | "bytes", number>> {
  const times = await Promise.all(workers.map((worker) => worker.cpuTime()));
  return { ...(await valkey.usage()), worker: times.reduce((sum, time) => sum + time) };
}
