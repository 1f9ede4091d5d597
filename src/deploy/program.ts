import { configure } from "../agent/run-options.js";
import { protocol, protocolOf } from "../agent/runnable.js";
import { createServedRun, type Servable, type ServedRun, teamRun } from "../cluster/servable.js";
import { isThreads } from "../cluster/served-threads.js";
import type { Store } from "../store/store.js";
import { type Migration, migrationOf } from "../team/migration/migration.js";
import type { Team } from "../team/team.js";
import { workspaceOf } from "../threads/exchange.js";
import { settingsKey } from "../threads/threads.js";

/** Today's code: a team, a graph, a workflow or threads, or a function that makes one. */
export type Program = Servable;

/** A new run of the program, ready to load a saved one. `thread` is the name of the thread that this belongs to. */
export async function createRun(program: Program, migration?: Migration, thread?: string): Promise<ServedRun> {
  const made = typeof program === "function" ? await program() : program;
  const threads = isThreads(made) ? made[settingsKey] : undefined;
  const served = threads
    ? teamRun(await threads.makeTeam())
    : await createServedRun(made === program ? made : () => made);
  const { run } = served.execution;
  if (migration) migrationOf(run).given = migration;
  if (threads) configure(run, { ...threads.setup, context: undefined, budget: undefined });
  if (thread !== undefined) configure(run, { workspace: workspaceOf(run, thread) });
  return served;
}

/** Where the program itself saves its runs, if that is a database: a store, or the path of a SQLite file. */
export async function ownStore(program: Program): Promise<Store | string | undefined> {
  const made = typeof program === "function" ? await program() : program;
  if (isThreads(made)) return made[settingsKey].store;
  const saved = protocolOf(made)?.kind === "team" ? (made as Team)[protocol].execution().run.store : undefined;
  return saved?.folder === undefined ? saved?.store : undefined;
}
