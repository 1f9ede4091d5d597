import { z } from "zod";
import type { Message, MessageInput } from "../agent/message.js";
import { Runtime } from "../agent/services.js";
import { type Flow, refuseErrors } from "../graph/flow.js";
import { type RunInput, restoreGraph } from "../graph/graph-file.js";
import { typedInput } from "../graph/keys.js";
import type { RunResult } from "../run/run.js";
import type { StoredRun } from "../store/store.js";
import type { TeamEntries } from "../team/entries.js";
import { rebuildRole } from "../team/persistence/rebuild.js";
import { restoreTeam } from "../team/persistence/restore.js";
import type { Role } from "../team/role.js";
import type { Team } from "../team/team.js";
import { checkRole } from "../team/validation/check-roles.js";
import { TroupeError } from "../util/errors.js";
import { copyJson } from "../util/json.js";
import { checkOptions } from "../util/validate.js";
import type { RunRecord } from "./status.js";

/** A team, a graph, a pattern or a workflow. */
type Served = Team | Pick<Flow<never, unknown>, "name" | "validate" | "toMermaid">;
/** What a worker serves: one of those, or a function that makes one for each run. */
export type Servable = Served | (() => Served | Promise<Served>);

/** One run of what is served, whatever its kind. */
export interface Performer {
  readonly runtime: Runtime;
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
  if (typeof (made as Flow<unknown, unknown> | undefined)?.asAction === "function")
    return flowPerformer(made as Flow<unknown, unknown>);
  if (typeof (made as Team | undefined)?.hire !== "function")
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
  return teamPerformer(isShared ? given.copy() : given);
}

function teamPerformer(team: Team): Performer {
  const { director } = team.env;
  const { runtime } = director.state;
  let isRestored = false;
  const markPlayed = (): void => {
    for (const part of [team, ...team.roles]) played.add(part);
  };
  return {
    runtime,
    takes: Object.keys(teamLimitsSchema.shape),
    onMessage: (listener) => void team.messages$.subscribe(listener),
    check() {
      for (const role of team.roles) checkRole(runtime, role);
    },
    restore(saved) {
      markPlayed();
      restoreTeam(director, saved, rebuildRole);
      isRestored = true;
    },
    play({ input, settings: { budget: _, ...limits }, isFresh }, signal) {
      markPlayed();
      runtime.journal.follow(({ kind, value }) => {
        const { name, needs } = kind === "hire" ? (value as TeamEntries["hire"]).role : { name: "", needs: "" };
        const what = `${name} was hired during the run and needs ${needs}, so no worker can carry the run on after a stop.`;
        if (needs) runtime.reporter.warn({}, "RECOVERY", `${what} Hire it with the others.`);
      });
      const { idea, send_to, attributes } = input;
      const { n_round } = checkOptions(teamLimitsSchema, { ...limits, ...(attributes && { attributes }) }, "A team");
      if (!isRestored) return team.run({ idea: idea as MessageInput, send_to, n_round, signal });
      // Its last worker was lost between the end of the rounds and saying so.
      const left = runtime.status === "limit" ? 0 : undefined;
      return team.run({ n_round: isFresh ? n_round : left, signal });
    },
  };
}

function flowPerformer(flow: Flow<unknown, unknown>): Performer {
  const runtime = new Runtime();
  runtime.name = flow.name;
  let restored: RunInput | undefined;
  return {
    runtime,
    takes: Object.keys(flow.ownOptions),
    onMessage() {},
    check: () => refuseErrors(flow.name, flow.validate()),
    restore(saved) {
      restored = restoreGraph(runtime, saved, flow.name);
    },
    play({ input: { idea, isTyped, ...others }, settings: { budget: _, ...limits } }, signal) {
      const options = checkOptions(z.object(flow.ownOptions), { ...others, ...limits }, flow.name) as Partial<RunInput>;
      const isFields = isTyped && !("attachments" in flow.ownOptions);
      const start = restored ?? { input: flow.inputFrom(isFields ? typedInput(idea as string) : idea) };
      runtime.reporter.startLog();
      return flow.playOn(runtime, copyJson({ ...start, ...options }, "The input", { freeze: true }), undefined, signal);
    },
  };
}
