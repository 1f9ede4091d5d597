import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { longTermMemoryOf, setMemoryThread, threadMemoriesIn } from "../agent/effects/thread-memory.js";
import { configure } from "../agent/run-options.js";
import type { TeamState } from "../team/team-state.js";
import { messageOf, TroupeError } from "../util/errors.js";

/** Where a thread keeps data outside its store, as absolute paths. So it can be deleted without the team's code. */
export const threadFilesSchema = z.object({
  /** The workspaces in which it has a folder. That folder is never saved, so a record cannot choose what is deleted. */
  workspaces: z.array(z.string()),
  /** The files in which it has long-term memories. */
  memories: z.array(z.string()),
});
export type ThreadFiles = z.infer<typeof threadFilesSchema>;

export const noFiles: ThreadFiles = { workspaces: [], memories: [] };

/** Gives a team the thread's own folder and long-term memories. Returns the workspace that it would have had. */
export function useThreadFiles({ run, roles }: TeamState, thread: string): string {
  const workspace = run.services.workspace.path;
  configure(run, { workspace: folderIn(workspace, thread) });
  setMemoryThread(run, thread);
  // For the user's code, which may read it from the role.
  for (const role of roles) Object.assign(role, { longTermMemory: longTermMemoryOf(run, role) });
  return workspace;
}

export function mergeFiles(a: ThreadFiles, b: ThreadFiles): ThreadFiles {
  return {
    workspaces: [...new Set([...a.workspaces, ...b.workspaces])],
    memories: [...new Set([...a.memories, ...b.memories])],
  };
}

/** Returns the paths that it did not find, as when they are on another machine. */
export async function deleteFiles(thread: string, { workspaces, memories }: ThreadFiles): Promise<string[]> {
  const folders = workspaces.map((workspace) => folderIn(workspace, thread));
  const notFound = [...folders, ...memories].filter((path) => !existsSync(path));
  try {
    for (const folder of folders) await rm(folder, { recursive: true, force: true });
  } catch (cause) {
    const what = `Cannot delete the workspace of the thread ${thread} (${messageOf(cause)}).`;
    throw new TroupeError("STORAGE_FAILED", `${what} Check its permissions, and delete the thread again.`, { cause });
  }
  for (const memory of memories.flatMap((path) => threadMemoriesIn(path, thread))) await memory.clear();
  return notFound;
}

function folderIn(workspace: string, thread: string): string {
  return join(workspace, "threads", thread);
}
