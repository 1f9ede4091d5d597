import { resolve } from "node:path";
import { z } from "zod";
import { userOptionsSchema } from "../../agent/middleware/user-values.js";
import { configure } from "../../agent/run-options.js";
import { protocol, protocolOf } from "../../agent/runnable.js";
import type { GraphExecution, GraphResult } from "../../graph/execution.js";
import type { Flow } from "../../graph/flow.js";
import { runInputSchema } from "../../graph/graph-file.js";
import { isTeam } from "../../history/saved.js";
import type { RunValues } from "../../run/context/run-context.js";
import { isContainer } from "../../run/entries.js";
import type { RunResult } from "../../run/lifecycle.js";
import { defaultStore } from "../../store/select-store.js";
import { type Store, storeSchema } from "../../store/store.js";
import { isPrivateWorkspace } from "../../store/workspace-folders.js";
import type { TeamExecution, TeamResult } from "../../team/execution.js";
import type { Team } from "../../team/team.js";
import { TroupeError } from "../../util/errors.js";
import { check, checkOptions } from "../../util/validate.js";
import { DifferenceSearch } from "./first-difference.js";
import { Playback } from "./playback.js";
import { type Ending, Recording } from "./recording.js";
import { replayTeam } from "./team.js";

/** The options of `replay`. */
export interface ReplayOptions extends Partial<Pick<RunValues, "services">> {
  /** The workspace that the saved run had, if its path or its attachments show in a prompt or an output. */
  readonly workspace?: string;
  /** The database that has the run. `folder` is then its name there. */
  readonly store?: Store;
}

/** The result of today's run, as far as the saved one went. */
export type Replayed<Result> = Omit<Result, "reason"> & {
  /** How the saved run ended. It is "unfinished" if it was killed or is still running. */
  readonly reason: Ending;
  /** How many requests were answered from the saved run. */
  readonly requests: number;
};

/** A value, or a function that makes it. */
export type OrMaker<T> = T | (() => T | Promise<T>);
type AnyGraph = Flow<unknown, unknown>;

const optionsSchema = userOptionsSchema
  .pick({ services: true })
  .extend({ workspace: z.string().min(1).optional(), store: storeSchema.optional() });
const runnableSchema = z.custom<Team | AnyGraph>(
  (given) => (protocolOf(given)?.kind ?? "role") !== "role",
  "expected a team, a graph, a workflow, or a function that makes one",
);

/**
 * Runs today's code against the saved run in a folder, with no model call and no effect. It rejects with
 * `REPLAY_MISMATCH` at the first difference.
 */
export function replay(team: OrMaker<Team>, folder: string, options?: ReplayOptions): Promise<Replayed<TeamResult>>;
/** Replays the saved run of a graph, workflow or pattern. It rejects with `REPLAY_MISMATCH` at the first difference. */
export function replay<Input, Output, Options, More>(
  graph: OrMaker<Flow<Input, Output, Options, More>>,
  folder: string,
  options?: ReplayOptions,
): Promise<Replayed<GraphResult<Output> & More>>;
export async function replay(
  given: unknown,
  folder: string,
  options: ReplayOptions = {},
): Promise<Replayed<RunResult>> {
  const settings = checkOptions(optionsSchema, options, "replay()");
  const store = (settings.store ?? defaultStore).run(check(z.string().min(1), folder, "The folder to replay"));
  const recording = new Recording(await store.peek(), folder);
  const runnable = check(runnableSchema, typeof given === "function" ? await given() : given, "replay()");
  const { saved, entries } = recording.history;
  const savedKind = isTeam(saved) ? "a team" : `the graph or workflow "${saved.name}"`;
  const execution = runnable[protocol].execution();
  const { run } = execution;
  const isGivenTeam = runnable[protocol].kind === "team";
  const givenKind = isGivenTeam ? "a team" : `the graph or workflow "${run.name}"`;
  if (savedKind !== givenKind) {
    const hint =
      isTeam(saved) || isGivenTeam ? "" : " A workflow is named after its file, so a copy must keep the file's name.";
    throw new TroupeError(
      "INVALID_SAVE",
      `${folder} is a run of ${savedKind}, and this is ${givenKind}. Replay it with that.${hint}`,
    );
  }
  if (run.status !== "new")
    throw new TroupeError(
      "INVALID_ARGUMENT",
      "This team has already run. Give replay() a new one, or a function that makes one.",
    );
  const savedWorkspace = resolve(
    store.folder ?? ".",
    String(entries.findLast(({ kind }) => kind === "workspace")?.value),
  );
  configure(run, {
    workspace: settings.workspace ?? (isPrivateWorkspace(savedWorkspace, saved.run.id) ? savedWorkspace : undefined),
    services: settings.services,
    context: saved.run.context,
  });

  const playback = new Playback(recording, run);
  try {
    const result = await (isGivenTeam
      ? replayTeam(execution as TeamExecution, recording, playback)
      : replayGraph(execution as GraphExecution<unknown, unknown>, recording, playback));
    const difference = await new DifferenceSearch(recording, playback).findFirst(result);
    const { workspaceWarning } = playback.services;
    if (difference && workspaceWarning) difference.message += `\n${workspaceWarning}`;
    if (difference) throw difference;
    playback.sequencer.chargeUpTo(entries.length);
    const requests = recording.steps.filter(({ kind, path }) => !isContainer(kind) && playback.requested.has(path));
    return { ...result, usage: run.ledger.usage, reason: recording.lastSession.ending, requests: requests.length };
  } finally {
    playback.services.close();
  }
}

function replayGraph(
  execution: GraphExecution<unknown, unknown>,
  recording: Recording,
  playback: Playback,
): Promise<RunResult> {
  execution.continueFrom(runInputSchema.parse(recording.history.saved));
  return playback.runSession(recording.lastSession, execution, { options: {} });
}
