import { existsSync } from "node:fs";
import { defaultMemoryPath, LongTermMemory, listNamespaces } from "../../memory/long-term-memory.js";
import type { Actor } from "../action.js";
import type { AgentRun } from "../services.js";

// A long-term memory is named after its role by default, so in threads one user would recall what another has said.

const createScope = (): { thread?: string; readonly paths: Set<string> } => ({ paths: new Set() });

/** From now on, every role that acts in this run has a long-term memory for this thread alone. */
export function setMemoryThread(run: AgentRun, thread: string): void {
  run.services.state(createScope).thread = thread;
}

/** The long-term memory that a role uses in this run. */
export function longTermMemoryOf(run: AgentRun, { name, longTermMemory }: Actor): LongTermMemory | undefined {
  if (longTermMemory?.namespace !== name) return longTermMemory;
  const { thread, paths } = run.services.state(createScope);
  if (!thread) return longTermMemory;
  const { path, limit } = longTermMemory;
  paths.add(path);
  return new LongTermMemory({ namespace: `${name}/${thread}`, path, limit });
}

/** The files of the memories that this run has given to its thread so far. */
export function threadMemoryPaths(run: AgentRun): string[] {
  return [...run.services.state(createScope).paths];
}

/** Erases a thread's memories in the default file and in these, whichever role had them. */
export async function eraseThreadMemories(thread: string, paths: readonly string[]): Promise<void> {
  for (const path of [...new Set([defaultMemoryPath, ...paths])].filter(existsSync)) {
    for (const { namespace } of listNamespaces(path))
      if (namespace.endsWith(`/${thread}`)) await new LongTermMemory({ namespace, path }).clear();
  }
}
