import { activeRuns } from "../../run/run.js";
import { defaultStorage } from "../../store/folder-store.js";
import { defaultStore } from "../../store/select-store.js";
import type { TeamExecution } from "../execution.js";
import type { TeamState } from "../team-state.js";
import { checkRole } from "../validation/check-roles.js";
import { teamSnapshot } from "./team-file.js";

/** `team.serialize`. */
export async function serializeTeam(execution: TeamExecution, folder: string | undefined): Promise<void> {
  const { run, state } = execution;
  const { store: own, journal } = run;
  const isOwn = own !== undefined && (folder === undefined || (own.store === defaultStore && own.isAt(folder)));
  if (isOwn && run.isRunning) return run.saver?.saveNow();
  const options = { exactly: true, runnableName: run.name };
  const store = isOwn ? own : defaultStore.run(folder ?? defaultStorage(run.name), options);
  if (!run.isRunning) execution.captureRoles();
  addKnownKeys(state);
  const pieces = teamSnapshot(state, { workspace: run.services.workspace.savedFrom(store.folder ?? ".") });
  const enclosing = activeRuns().flatMap((active) => active.store ?? []);
  await store.open(run.identity, enclosing);
  try {
    if (isOwn) await journal.writeMissing(store);
    await store.saveSnapshot(pieces);
    // The snapshot counts the entries made since the last stop, such as an answer, so the journal must get them too.
    if (isOwn && journal.hasUnwritten) {
      await journal.attach(store);
      if (journal.failure) throw journal.failure;
    }
  } finally {
    if (isOwn) journal.detach();
    await store.close();
  }
}

/** A team that has not run has not read its configs, and so would not know which keys to keep out of the file. */
function addKnownKeys({ run, roles }: TeamState): void {
  run.services.loadConfig();
  for (const role of roles) {
    try {
      checkRole(run, role);
    } catch {
      // A mistake in a role is for `run` to report. It does not keep the team from being saved.
    }
  }
}
