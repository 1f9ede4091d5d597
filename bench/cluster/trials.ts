import { setTimeout as sleep } from "node:timers/promises";
import { type Audit, audit } from "./audit.js";
import { play, type Rig, type Setup, withRig } from "./rig.js";

/** Three workers, of which the oldest is killed and replaced until every run has begun. */
export function underKills(count: number): Promise<Audit & { kills: number; seconds: number }> {
  return withRig({ workers: 3, concurrency: 20, pace: { pieces: 1, delay: 200 } }, async (rig) => {
    const begun = (): number => new Set(rig.workers.flatMap(({ starts }) => starts.map(({ run }) => run))).size;
    let kills = 0;
    let isOver = false;
    const keepKilling = async (): Promise<void> => {
      for (await sleep(2000); !isOver && begun() < count; await sleep(2000)) {
        await rig.workers[kills++]?.kill();
        await rig.addWorker();
      }
    };
    const killing = keepKilling();
    const { results, seconds } = await play(rig, count).finally(() => {
      isOver = true;
      return killing;
    });
    return { ...(await audit(rig, results)), kills, seconds };
  });
}

/** Runs a second, when the model is all that a run waits for. */
export function throughput(workers: number): Promise<number> {
  const concurrency = 10;
  return withRig({ workers, concurrency, pace: { pieces: 1, delay: 500 } }, async (rig) => {
    await play(rig, workers * concurrency, "warm");
    const { results, seconds } = await play(rig, workers * concurrency * 4);
    await audit(rig, results);
    return results.length / seconds;
  });
}

/** For one run: milliseconds of CPU time, and bytes. */
export interface Cost {
  readonly worker: number;
  readonly valkey: number;
  readonly bytes: number;
  readonly runsASecond: number;
  /** The median milliseconds of a run with no other beside it, if the model takes none of them. */
  readonly alone?: number;
}

export function costOf(setup: Omit<Setup, "workers">, warmUp: number, count: number): Promise<Cost> {
  return withRig({ ...setup, workers: 1 }, async (rig) => {
    await play(rig, warmUp, "warm");
    const before = await usageOf(rig);
    const { results, seconds } = await play(rig, count);
    const after = await usageOf(rig);
    await audit(rig, results);
    const alone = setup.pace.delay === 0 ? await timeAlone(rig) : undefined;
    const each = (what: keyof typeof before): number => (after[what] - before[what]) / count;
    return { worker: each("worker"), valkey: each("cpu"), bytes: each("bytes"), runsASecond: count / seconds, alone };
  });
}

async function timeAlone(rig: Rig): Promise<number | undefined> {
  const times: number[] = [];
  while (times.length < 21) times.push((await play(rig, 1, `alone-${times.length}`)).seconds * 1000);
  return times.sort((a, b) => a - b)[10];
}

async function usageOf({ valkey, workers }: Rig): Promise<Record<"worker" | "cpu" | "bytes", number>> {
  const times = await Promise.all(workers.map((worker) => worker.cpuTime()));
  return { ...(await valkey.usage()), worker: times.reduce((sum, time) => sum + time) };
}
