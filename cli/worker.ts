import { startWorker } from "../src/cluster/index.js";
import type { RunEvent } from "../src/index.js";
import { toStopReason } from "../src/util/errors.js";
import { publicUrl } from "../src/util/secrets.js";
import { type BudgetFlags, toCaps } from "./budget.js";
import { type ClusterFlags, clusterOptions } from "./cluster.js";
import { type LoadFlags, loadServable } from "./load.js";
import { nextSignal } from "./next-signal.js";
import { describeUsage, say } from "./print.js";
import { type SandboxFlags, sandboxConfig } from "./run-flags.js";

interface WorkerFlags extends BudgetFlags, ClusterFlags, LoadFlags, SandboxFlags {
  readonly concurrency?: number;
  readonly keep?: number;
  readonly lock?: number;
  readonly workspace?: string;
}

/** `troupe worker`. */
export async function serveFile(file: string, flags: WorkerFlags): Promise<void> {
  const { concurrency, keep, lock, workspace } = flags;
  const address = clusterOptions(flags);
  const onWarning = (message: string): void => say(`warning: ${message}`, "yellow");
  const onEvent = (event: RunEvent): void => {
    if (event.type === "runStart") say(`${event.run}: taken`, "dim");
    if (event.type === "warning") onWarning(`${event.run}: ${event.message}`);
    if (event.type === "notice" && !event.progress) say(`${event.run}: ${event.message}`);
    if (event.type === "runEnd")
      say(`${event.run}: ${event.reason}${event.error ? ` (${event.error})` : ""}. ${describeUsage(event.usage)}.`);
  };
  // A stop rejects every call at once, and the module may not be awaiting them all yet.
  process.on("unhandledRejection", (error) => {
    if (!toStopReason(error)) throw error;
  });
  const options = {
    ...address,
    concurrency,
    keep,
    lock,
    budget: toCaps(flags),
    workspace,
    config: sandboxConfig(flags),
    onEvent,
    onWarning,
  };
  const starting = loadServable(file, flags).then((servable) => startWorker(servable, options));
  const interrupted = nextSignal();
  const worker = await starting;
  say(`Serving ${file} on ${publicUrl(address.redis)}${address.queue ? `, queue ${address.queue}` : ""}.`, "green");
  await interrupted;
  say("Handing the runs back. Press Ctrl-C again to exit at once.");
  await worker.close();
}
