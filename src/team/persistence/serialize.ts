import { defaultStorage, FolderStore } from "../../store/folder-store.js";
import type { TeamExecution } from "../execution.js";
import { teamSnapshot } from "./team-file.js";

/** `team.serialize`. */
export async function serializeTeam(execution: TeamExecution, folder: string | undefined): Promise<void> {
  const { run, state } = execution;
  const own = run.store;
  const path = folder ?? own?.location ?? defaultStorage(run.name);
  const isOwn = own instanceof FolderStore ? own.isAt(path) : own?.location === path;
  const store = own && isOwn ? own : new FolderStore(path, { exactly: true, name: run.name });
  if (run.isRunning && store === own) return run.saver?.saveNow();
  if (!run.isRunning) execution.captureRoles();
  const pieces = teamSnapshot(state, { workspace: run.services.workspace.savedFrom(store.folder ?? ".") });
  await store.open(run.identity);
  await store.saveSnapshot([...pieces].join("")).finally(() => store.close());
}
