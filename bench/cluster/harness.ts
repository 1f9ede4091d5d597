import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Cluster, type ClusterResult } from "troupe/cluster";
import { Model, type Pace } from "./model.js";
import { type Fsync, Valkey } from "./valkey.js";
import { WorkerProcess } from "./worker-process.js";

export interface Setup {
  readonly workers: number;
  readonly concurrency: number;
  readonly pace: Pace;
  readonly fsync?: Fsync;
}

export interface Harness {
  readonly valkey: Valkey;
  readonly model: Model;
  readonly cluster: Cluster;
  /** Every worker that was started, including the killed ones. */
  readonly workers: readonly WorkerProcess[];
  addWorker(): Promise<void>;
}

/** Gives `measure` a fresh Valkey, model and workers, and cleans them up afterwards. */
export async function withHarness<T>(setup: Setup, measure: (harness: Harness) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "troupe-bench-"));
  const valkey = await Valkey.start(folder, setup.fsync ?? "everysec");
  const model = new Model(setup.pace);
  const cluster = new Cluster({ redis: valkey.url });
  const workers: WorkerProcess[] = [];
  const addWorker = (): Promise<void> => {
    const config = join(folder, `worker-${workers.length}.yaml`);
    const llm = { api_type: "openai", base_url: model.urlFor(workers.length), model: "stand-in" };
    writeFileSync(config, JSON.stringify({ llm }));
    const flags = ["--redis", valkey.url, "--config", config, "--concurrency", String(setup.concurrency)];
    const worker = new WorkerProcess(folder, flags);
    workers.push(worker);
    return worker.ready;
  };
  try {
    await model.listen();
    await Promise.all(Array.from({ length: setup.workers }, addWorker));
    return await measure({ valkey, model, cluster, workers, addWorker });
  } finally {
    await Promise.all([cluster.close(), ...workers.map((worker) => worker.kill())]);
    model.close();
    await valkey.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Submits `count` runs at once. Returns their results and the seconds until the last one ended. */
export async function submitRuns(
  { cluster }: Harness,
  count: number,
  prefix = "run",
): Promise<{ results: ClusterResult[]; seconds: number }> {
  const ids = Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
  const signal = AbortSignal.timeout(600_000);
  const start = performance.now();
  await Promise.all(ids.map((id) => cluster.submit({ id, idea: id })));
  const results: ClusterResult[] = [];
  // One at a time, since a thousand subscribers would add load of their own.
  for (const id of ids) results.push(await cluster.result(id, { signal }));
  return { results, seconds: (performance.now() - start) / 1000 };
}
