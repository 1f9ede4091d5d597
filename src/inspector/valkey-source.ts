import type { Cluster } from "../cluster/cluster.js";
import { eventReader } from "../cluster/events.js";
import type { RunStatus } from "../cluster/status.js";
import { contentOf } from "../graph/keys.js";
import { startOf } from "../history/run-progress.js";
import { Live } from "./live.js";
import type { Access, Source } from "./source.js";
import type { RunSummary } from "./view.js";

/** The runs of a queue. `flags` name it in a command. */
export function runsOn(cluster: Cluster, flags: readonly string[]): Source {
  return {
    list: async () => (await cluster.list()).map(summaryOf),
    open: ({ key }) => accessTo(cluster, key, flags),
  };
}

function accessTo(cluster: Cluster, id: string, flags: readonly string[]): Access {
  const live = new Live();
  let readEvents: ReturnType<typeof eventReader> | undefined;
  let status: RunStatus | undefined;
  const hasEnded = (): boolean => status?.state === "stopped" && status.reason !== "waiting";
  return {
    live,
    toFork: undefined,
    get toResume() {
      return hasEnded() && status?.reason !== "done" ? ["resume", id, ...flags] : undefined;
    },
    async summary() {
      status = await cluster.status(id);
      readEvents ??= eventReader(await cluster.connection(), id);
      for (const event of await readEvents()) if (event.type !== "message") live.onEvent(event);
      if (status.state !== "running") live.underWay.clear();
      return summaryOf(status);
    },
    peek: () => cluster.peek(id),
    lockOn(question) {
      if (hasEnded()) return "The run has stopped. Resume it, and then answer.";
      return status?.questions.some((open) => open.id === question)
        ? undefined
        : "It is with a worker, or on its way to one.";
    },
    answer: (question, answer) => cluster.answer(id, answer, question),
  };
}

function summaryOf({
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
    idea: startOf(typeof idea === "string" ? idea : contentOf(idea)),
    state,
    reason,
    error: error?.message,
    usage,
    started: submitted,
    updated,
    questions: questions.length,
  };
}
