import type { Cluster } from "../cluster/cluster.js";
import { clusterKey } from "../cluster/cluster.js";
import type { Connection } from "../cluster/connection.js";
import { eventReader } from "../cluster/events.js";
import type { RunStatus } from "../cluster/status.js";
import { ValkeyStore } from "../cluster/valkey-store.js";
import { fieldsToText } from "../graph/keys.js";
import { shortenIdea } from "../history/run-progress.js";
import { LiveRun } from "./live.js";
import type { RunAccess, RunSource } from "./source.js";
import type { RunSummary } from "./view.js";

/** The runs of a queue. `flags` name the queue on the command line. */
export function valkeySource(cluster: Cluster, flags: readonly string[]): RunSource {
  let connection: Connection | undefined;
  return {
    get outage() {
      return connection && connection.redis.status !== "ready"
        ? `Valkey at ${connection.address} cannot be reached.`
        : undefined;
    },
    async list() {
      connection = await cluster[clusterKey].connection();
      return (await cluster.list()).map(toSummary);
    },
    open: ({ key }) => openRun(cluster, key, flags),
    delete: async (id, options) => new ValkeyStore(await cluster[clusterKey].connection()).run(id).delete(options),
  };
}

function openRun(cluster: Cluster, id: string, flags: readonly string[]): RunAccess {
  const live = new LiveRun();
  let readEvents: ReturnType<typeof eventReader> | undefined;
  let status: RunStatus | undefined;
  const hasEnded = (): boolean => status?.state === "stopped" && status.reason !== "waiting";
  return {
    live,
    forkCommand: undefined,
    resumeCommand: () => (hasEnded() && status?.reason !== "done" ? ["resume", id, ...flags] : undefined),
    async summary() {
      status = await cluster.status(id);
      readEvents ??= eventReader(await cluster[clusterKey].connection(), id);
      for (const event of await readEvents()) if (event.type !== "message") live.onEvent(event);
      if (status.state !== "running") live.steps.clear();
      return toSummary(status);
    },
    peek: () => cluster[clusterKey].peek(id),
    lockReason(question) {
      if (hasEnded()) return "The run has stopped. Resume it, and then answer.";
      return status?.questions.some((open) => open.id === question)
        ? undefined
        : "It is with a worker, or on its way to one.";
    },
    answer: (question, answer) => cluster.answer(id, answer, question),
  };
}

function toSummary({
  id,
  name,
  idea,
  state,
  reason,
  error,
  usage,
  submitted,
  updated,
  questions,
}: RunStatus): RunSummary {
  return {
    key: id,
    location: id,
    name,
    idea: shortenIdea(typeof idea === "string" ? idea : fieldsToText(idea)),
    state,
    reason,
    error: error?.message,
    usage,
    started: submitted,
    updated,
    questions: questions.length,
  };
}
