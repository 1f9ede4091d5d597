import { configure } from "../agent/run-options.js";
import { protocol, protocolOf } from "../agent/runnable.js";
import { createServedRun, type Servable, type ServedRun, teamRun } from "../cluster/servable.js";
import { isThreads } from "../cluster/served-threads.js";
import type { Store } from "../store/store.js";
import type { TeamExecution } from "../team/execution.js";
import { type Migration, migrationOf } from "../team/migration/migration.js";
import type { Team } from "../team/team.js";
import type { TeamState } from "../team/team-state.js";
import { useThreadFiles } from "../threads/thread-files.js";
import { settingsKey } from "../threads/threads.js";

/** Today's code: a team, a graph, a workflow or threads, or a function that makes one. */
export type Program = Servable;

/** A run that is ready to load a saved one. */
export interface ProgramRun extends ServedRun {
  /** Set if the program is `Threads`. */
  readonly maxHistory?: number;
}

/** Undefined for a graph. Not by `instanceof`, since the user's module may have another copy of this package. */
export function teamOf({ execution }: ServedRun): TeamState | undefined {
  return (execution as Partial<TeamExecution>).state;
}

/** A new run of the program. `thread` is the name of the thread that this belongs to. */
export async function createRun(program: Program, migration?: Migration, thread?: string): Promise<ProgramRun> {
  const made = typeof program === "function" ? await program() : program;
  const threads = isThreads(made) ? made[settingsKey] : undefined;
  const served = threads
    ? teamRun(await threads.makeTeam())
    : await createServedRun(made === program ? made : () => made);
  const { run } = served.execution;
  if (migration) migrationOf(run).given = migration;
  if (threads) configure(run, { ...threads.setup, context: undefined, budget: undefined });
  const team = teamOf(served);
  if (team && thread !== undefined) useThreadFiles(team, thread);
  return { ...served, maxHistory: threads?.maxHistory };
}

/** Where the program itself saves its runs, if that is a database: a store, or the path of a SQLite file. */
export async function ownStore(program: Program): Promise<Store | string | undefined> {
  const made = typeof program === "function" ? await program() : program;
  if (isThreads(made)) return made[settingsKey].store;
  const saved = protocolOf(made)?.kind === "team" ? (made as Team)[protocol].execution().run.store : undefined;
  return saved?.folder === undefined ? saved?.store : undefined;
}
