import type { CheckedSetup } from "../agent/run-options.js";
import type { AgentRun } from "../agent/services.js";
import type { Flow } from "../graph/flow.js";
import { StateGraph } from "../graph/state-graph.js";
import { outsideRuns } from "../run/run.js";
import type { WorkerOutcome } from "../threads/on-cluster.js";
import { requestSchema } from "../threads/request.js";
import { type Threads, threadsKey } from "../threads/threads.js";
import { describeError } from "../util/errors.js";
import { check } from "../util/validate.js";

/** The cluster's run around one call on a thread. */
export interface ThreadJob {
  readonly run: AgentRun;
  /** Set if another worker began it. */
  readonly isRetry: boolean;
}

export function isThreads(served: unknown): served is Threads {
  return threadsKey in Object(served);
}

/**
 * One call on a thread, as a graph of one node. The thread is in its own store, so the cluster's run only decides
 * which worker makes the call, and carries its events and its outcome.
 */
export function threadGraph(threads: Threads, setup: CheckedSetup, job: () => ThreadJob): Flow<unknown, unknown> {
  const graph = new StateGraph<{ request?: unknown; outcome?: WorkerOutcome }>({ name: "thread" })
    .addNode("exchange", async (state, { signal }) => {
      const { run, isRetry } = job();
      const request = check(
        requestSchema,
        state.request,
        "This worker serves threads. Use new Threads(..., { cluster })",
      );
      const onRun = (exchange: AgentRun): void => {
        exchange.rateLimiter = run.rateLimiter;
        exchange.secrets.addAll(run.secrets);
        exchange.reporter.events$.subscribe((event) => {
          // Its keys are known by then, and must not reach Valkey.
          if (event.type === "runStart" || event.type === "callStart") run.secrets.addAll(exchange.secrets);
          run.reporter.passOn(event);
        });
      };
      const outcome = outsideRuns(() =>
        threads[threadsKey](request, { signal, worker: { setup, isRetry, onRun } }),
      ).then(
        (result): WorkerOutcome => ({ result }),
        (error): WorkerOutcome => ({ error: describeError(error) }),
      );
      // A worker that hands the job back must first have saved the exchange.
      run.waitFor(outcome);
      return { request: undefined, outcome: JSON.parse(JSON.stringify(await outcome)) };
    })
    .setEntry("exchange");
  return graph as Flow<unknown, unknown>;
}
