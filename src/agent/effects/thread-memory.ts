import { existsSync } from "node:fs";
import { defaultMemoryPath, LongTermMemory, listNamespaces } from "../../memory/long-term-memory.js";
import type { Actor } from "../action.js";
import type { AgentRun } from "../services.js";

// A long-term memory is named after its role by default, so in threads one user would recall what another has said.

const createScope = (): { thread?: string } => ({});

/** From now on, every role that acts in this run has a long-term memory for this thread alone. */
export function setMemoryThread(run: AgentRun, thread: string): void {
  run.services.state(createScope).thread = thread;
}

/** The long-term memory that a role uses in this run. */
export function longTermMemoryOf(run: AgentRun, { name, longTermMemory }: Actor): LongTermMemory | undefined {
  if (longTermMemory?.namespace !== name) return longTermMemory;
  const { thread } = run.services.state(createScope);
  const { path, limit } = longTermMemory;
  return thread ? new LongTermMemory({ namespace: `${name}/${thread}`, path, limit }) : longTermMemory;
}

/** Erases a thread's memories in the default file and in those of these roles, whichever role had them. */
export async function eraseThreadMemories(thread: string, roles: readonly Actor[]): Promise<void> {
  const paths = new Set([defaultMemoryPath, ...roles.flatMap(({ longTermMemory }) => longTermMemory?.path ?? [])]);
  for (const path of [...paths].filter(existsSync)) {
    for (const { namespace } of listNamespaces(path))
      if (namespace.endsWith(`/${thread}`)) await new LongTermMemory({ namespace, path }).clear();
  }
}
