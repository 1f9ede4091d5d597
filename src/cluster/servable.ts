import type { Observable } from "rxjs";
import { z } from "zod";
import type { RunExecution } from "../agent/launch.js";
import { type Message, type MessageInput, toMessage } from "../agent/message.js";
import type { CheckedSetup } from "../agent/run-options.js";
import { protocol, protocolOf } from "../agent/runnable.js";
import { flowKey } from "../graph/definition.js";
import { throwIfInvalid } from "../graph/execution.js";
import type { Flow } from "../graph/flow.js";
import type { RunInput } from "../graph/graph-file.js";
import { parseCommandInput } from "../graph/keys.js";
import type { RunResult } from "../run/lifecycle.js";
import type { TeamInput } from "../team/execution.js";
import { isTeamOrRole, toTeam } from "../team/nested/to-team.js";
import { markAsUsed, unsharedTeam } from "../team/nested/unshared-team.js";
import type { Role } from "../team/role.js";
import type { Team } from "../team/team.js";
import { checkRole } from "../team/validation/check-roles.js";
import type { Threads } from "../threads/threads.js";
import { TroupeError } from "../util/errors.js";
import { checkOptions } from "../util/validate.js";
import { isThreads, threadGraph } from "./served-threads.js";
import type { RunRecord } from "./status.js";

/** A team, a role, a graph, a pattern, a workflow or threads. */
export type Served = Team | Role | Threads | Pick<Flow<never, unknown>, "name" | "validate" | "toMermaid">;
/** What a worker serves: a `Served`, or a function that makes one for each run. */
export type Servable = Served | (() => Served | Promise<Served>);

/** One run of what is served: its execution, and all that differs between a team and a graph. */
export interface ServedRun {
  readonly execution: RunExecution<unknown, RunResult & { readonly output: unknown }>;
  /** The names of the options that it takes besides a budget. */
  readonly optionNames: readonly string[];
  /** The messages that a team publishes. */
  readonly messages$?: Observable<Message>;
  /** Throws the mistakes that would fail every run. */
  check(): void;
  /** The input for `launch`, from what was submitted. Call it after a saved run is loaded. */
  launchInput(record: Pick<RunRecord, "input" | "settings" | "isFresh">, isResumed: boolean): unknown;
}

const teamOptionsSchema = z.object({ n_round: z.number().optional() });

/** `setup` is the worker's run options. Only threads need them here, since their exchanges are runs of their own. */
export async function createServedRun(servable: Servable, setup: CheckedSetup = {}): Promise<ServedRun> {
  const served = typeof servable === "function" ? await servable() : servable;
  if (isThreads(served)) return threadsRun(served, setup);
  if (isTeamOrRole(served)) return teamRun(unsharedTeam(toTeam(served), served === servable));
  if (protocolOf(served)?.kind === "graph") return graphRun(served as Flow<unknown, unknown>);
  throw new TroupeError(
    "INVALID_ARGUMENT",
    "A worker serves a Team, a Role, a graph, a workflow or Threads, or a function that makes one.",
  );
}

function threadsRun(threads: Threads, setup: CheckedSetup): ServedRun {
  let isRetry = false;
  const served: ServedRun = graphRun(threadGraph(threads, setup, () => ({ run: served.execution.run, isRetry })));
  return {
    ...served,
    launchInput(record, isResumed) {
      isRetry = isResumed;
      return served.launchInput(record, isResumed);
    },
  };
}

export function teamRun(team: Team): ServedRun {
  const execution = team[protocol].execution();
  const { run } = execution;
  run.journal.subscribe(({ kind, value }) => {
    if (kind !== "hire" || !run.isRunning || !value.role.needs) return;
    const { name, needs } = value.role;
    const what = `${name} was hired during the run and needs ${needs}, so no worker can resume the run after a stop.`;
    run.reporter.warn({}, "RECOVERY", `${what} Hire it with the others.`);
  });
  return {
    execution,
    optionNames: Object.keys(teamOptionsSchema.shape),
    messages$: team.messages$,
    check() {
      for (const role of team.roles) checkRole(run, role);
    },
    launchInput(
      { input: { idea, send_to, attributes }, settings: { budget: _, ...limits }, isFresh },
      isResumed,
    ): TeamInput {
      markAsUsed(team);
      const { n_round } = checkOptions(teamOptionsSchema, { ...limits, ...(attributes && { attributes }) }, "A team");
      // Made here, so that a path in a submitted idea is refused, and not read from the disk of the worker.
      if (!isResumed) return { idea: toMessage(idea as MessageInput), send_to, n_round };
      if (isFresh) return { n_round };
      // At "limit", the last worker was lost after the final round and before it reported the stop.
      return { n_round: run.status === "limit" ? 0 : undefined };
    },
  };
}

function graphRun(graph: Flow<unknown, unknown>): ServedRun {
  const { name } = graph;
  const { ownOptions } = graph[flowKey];
  return {
    execution: graph[protocol].execution(),
    optionNames: Object.keys(ownOptions),
    check: () => throwIfInvalid(name, graph.validate()),
    launchInput({ input: { idea, isTyped, ...others }, settings: { budget: _, ...limits } }, isResumed) {
      const options = checkOptions(z.object(ownOptions), { ...others, ...limits }, name) as Partial<RunInput>;
      if (isResumed) return { options: { maxSteps: options.maxSteps, n_round: options.n_round } };
      const isWorkflow = "attachments" in ownOptions;
      return { input: isTyped && !isWorkflow ? parseCommandInput(idea as string) : idea, options };
    },
  };
}
