import { resolve } from "node:path";
import { z } from "zod";
import { Runtime } from "../../agent/services.js";
import type { Flow, GraphResult } from "../../graph/flow.js";
import { graphFileSchema } from "../../graph/graph-file.js";
import { isTeam } from "../../history/saved.js";
import type { RunResult } from "../../run/run.js";
import { FolderStore } from "../../store/folder-store.js";
import { isOwnWorkspace } from "../../store/workspace-folders.js";
import type { TeamResult } from "../../team/execution.js";
import type { Team } from "../../team/team.js";
import { TroupeError } from "../../util/errors.js";
import { copyJson } from "../../util/json.js";
import { check, checkOptions } from "../../util/validate.js";
import { Playback } from "./playback.js";
import { containerKinds, type Ending, Recording, type Session } from "./recording.js";
import { playTeam } from "./team.js";
import { Verdict } from "./verdict.js";

export interface ReplayOptions {
  /** The workspace that the saved run had, if its path or its attachments show in a prompt or an output. */
  readonly workspace?: string;
}

/** The result of today's run, as far as the saved one went. */
export type Replayed<Result> = Omit<Result, "reason"> & {
  /** How the saved run ended. It is "unfinished" if it was killed or is still going on. */
  readonly reason: Ending;
  /** How many requests were answered from the saved run. */
  readonly requests: number;
};

type OrMaker<T> = T | (() => T | Promise<T>);
type AnyFlow = Flow<unknown, unknown>;

const givenSchema = graphFileSchema.pick({
  input: true,
  attributes: true,
  maxSteps: true,
  attachments: true,
  n_round: true,
});
const optionsSchema = z.object({ workspace: z.string().min(1).optional() });
// By shape, since it may come from another copy of this package.
const subjectSchema = z.custom<Team | AnyFlow>(
  (given) => ["hire", "playOn"].some((method) => typeof Object(given)[method] === "function"),
  "expected a team, a graph, a workflow, or a function that makes one",
);

/**
 * Runs today's code against the saved run in a folder, with no model call and no effect. It rejects with
 * `REPLAY_MISMATCH` at the first difference.
 */
export function replay(team: OrMaker<Team>, folder: string, options?: ReplayOptions): Promise<Replayed<TeamResult>>;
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
  const store = new FolderStore(check(z.string().min(1), folder, "The folder to replay"));
  const tape = new Recording(await store.peek(), folder);
  const subject = check(subjectSchema, typeof given === "function" ? await given() : given, "replay()");
  const { saved, entries } = tape.history;
  const was = isTeam(saved) ? "a team" : `the graph or workflow "${saved.name}"`;
  const is = "hire" in subject ? "a team" : `the graph or workflow "${subject.name}"`;
  if (was !== is) {
    const hint =
      isTeam(saved) || "hire" in subject
        ? ""
        : " A workflow is named after its file, so a copy must keep the file's name.";
    throw new TroupeError(
      "INVALID_SAVE",
      `${folder} is a run of ${was}, and this is ${is}. Replay it with that.${hint}`,
    );
  }
  const runtime = "hire" in subject ? subject.env.director.state.runtime : new Runtime();
  if (runtime.status !== "new")
    throw new TroupeError(
      "INVALID_ARGUMENT",
      "This team has already run. Give replay() a new one, or a function that makes one.",
    );
  const files = resolve(store.location, String(entries.findLast(({ kind }) => kind === "workspace")?.value));
  runtime.configure({ workspace: settings.workspace ?? (isOwnWorkspace(files, saved.run.id) ? files : undefined) });

  const playback = new Playback(tape, runtime);
  try {
    const result = await ("hire" in subject
      ? playTeam(subject.env.director, tape, playback)
      : playFlow(subject, runtime, tape, playback));
    const difference = await new Verdict(tape, playback).on(result);
    if (difference && playback.caveat) difference.message += `\n${playback.caveat}`;
    if (difference) throw difference;
    playback.conductor.chargeUpTo(entries.length);
    const requests = tape.steps.filter(
      (cue) => !containerKinds.has(cue.kind) && playback.requested.has(cue.path),
    ).length;
    return { ...result, usage: runtime.ledger.usage, reason: tape.ending, requests };
  } finally {
    playback.close();
  }
}

function playFlow(flow: AnyFlow, runtime: Runtime, tape: Recording, { conductor }: Playback): Promise<RunResult> {
  const given = copyJson(givenSchema.parse(tape.history.saved), "The saved input", { freeze: true });
  runtime.name = flow.name;
  return conductor.conduct(tape.sessions[0] as Session, (signal) => flow.playOn(runtime, given, {}, signal));
}
