import { z } from "zod";
import { launch } from "../agent/launch.js";
import type { Message, MessageInput } from "../agent/message.js";
import { protocol, protocolOf } from "../agent/runnable.js";
import type { AgentRun } from "../agent/services.js";
import { flowKey } from "../graph/definition.js";
import { refuseErrors } from "../graph/execution.js";
import type { Flow } from "../graph/flow.js";
import type { RunInput } from "../graph/graph-file.js";
import { typedInput } from "../graph/keys.js";
import type { RunResult } from "../run/lifecycle.js";
import type { StoredRun } from "../store/store.js";
import type { Role } from "../team/role.js";
import type { Team } from "../team/team.js";
import { checkRole } from "../team/validation/check-roles.js";
import { TroupeError } from "../util/errors.js";
import { checkOptions } from "../util/validate.js";
import type { RunRecord } from "./status.js";

/** A team, a graph, a pattern or a workflow. */
type Served = Team | Pick<Flow<never, unknown>, "name" | "validate" | "toMermaid">;
/** What a worker serves: one of those, or a function that makes one for each run. */
export type Servable = Served | (() => Served | Promise<Served>);

/** One run of what is served, whatever its kind. */
export interface Performer {
  readonly run: AgentRun;
  /** The names of the options that it takes besides a budget. */
  readonly takes: readonly string[];
  onMessage(listener: (message: Message) => void): void;
  /** Raises the mistakes that would fail every run. */
  check(): void;
  restore(saved: StoredRun): void;
  /** Starts the run, or carries on the one that was restored. */
  play(record: RunRecord, signal: AbortSignal): Promise<RunResult & { output: unknown }>;
}

const teamLimitsSchema = z.object({ n_round: z.number().optional() });
/** A role that a function gives again was made outside it. The worker's trial sees those first, so runs only get copies. */
const seen = new WeakSet<Role>();
const played = new WeakSet<Team | Role>();

export async function performerOf(servable: Servable): Promise<Performer> {
  const made = typeof servable === "function" ? await servable() : servable;
  if (protocolOf(made)?.kind === "graph") return flowPerformer(made as Flow<unknown, unknown>);
  if (protocolOf(made)?.kind !== "team")
    throw new TroupeError(
      "INVALID_ARGUMENT",
      "A worker serves a Team, a graph or a workflow, or a function that makes one.",
    );
  const given = made as Team;
  const dirty = [given, ...given.roles].find((part) => played.has(part));
  if (dirty) {
    const what = `The function gave ${dirty === given ? "the same team" : `the role ${(dirty as Role).name}`} twice.`;
    throw new TroupeError("INVALID_ARGUMENT", `${what} It holds what its last run did, so make a new one each time.`);
  }
  const isShared = made === servable || given.roles.some((role) => seen.has(role));
  for (const role of given.roles) seen.add(role);
  return teamPerformer(isShared ? given[protocol].copy() : given);
}

function teamPerformer(team: Team): Performer {
  const execution = team[protocol].execution();
  const { run } = execution;
  let isRestored = false;
  const markPlayed = (): void => {
    for (const part of [team, ...team.roles]) played.add(part);
  };
  return {
    run,
    takes: Object.keys(teamLimitsSchema.shape),
    onMessage: (listener) => void team.messages$.subscribe(listener),
    check() {
      for (const role of team.roles) checkRole(run, role);
    },
    restore(saved) {
      markPlayed();
      execution.restore(saved);
      isRestored = true;
    },
    play({ input, settings: { budget: _, ...limits }, isFresh }, signal) {
      markPlayed();
      run.journal.subscribe(({ kind, value }) => {
        const { name, needs } = kind === "hire" ? value.role : { name: "", needs: "" };
        const what = `${name} was hired during the run and needs ${needs}, so no worker can carry the run on after a stop.`;
        if (needs) run.reporter.warn({}, "RECOVERY", `${what} Hire it with the others.`);
      });
      const { idea, send_to, attributes } = input;
      const { n_round } = checkOptions(teamLimitsSchema, { ...limits, ...(attributes && { attributes }) }, "A team");
      if (!isRestored) return team.run({ idea: idea as MessageInput, send_to, n_round, signal });
      // Its last worker was lost between the end of the rounds and saying so.
      const left = run.status === "limit" ? 0 : undefined;
      return team.run({ n_round: isFresh ? n_round : left, signal });
    },
  };
}

function flowPerformer(flow: Flow<unknown, unknown>): Performer {
  const execution = flow[protocol].execution();
  let isRestored = false;
  return {
    run: execution.run,
    takes: Object.keys(flow[flowKey].ownOptions),
    onMessage() {},
    check: () => refuseErrors(flow.name, flow.validate()),
    restore(saved) {
      execution.restore(saved);
      isRestored = true;
    },
    play({ input: { idea, isTyped, ...others }, settings: { budget: _, ...limits } }, signal) {
      const options = checkOptions(
        z.object(flow[flowKey].ownOptions),
        { ...others, ...limits },
        flow.name,
      ) as Partial<RunInput>;
      const isFields = isTyped && !("attachments" in flow[flowKey].ownOptions);
      if (isRestored)
        return launch(execution, { options: { maxSteps: options.maxSteps, n_round: options.n_round } }, { signal });
      return launch(execution, { input: isFields ? typedInput(idea as string) : idea, options }, { signal });
    },
  };
}
