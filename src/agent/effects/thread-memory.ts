import { existsSync } from "node:fs";
import { LongTermMemory, listNamespaces } from "../../memory/long-term-memory.js";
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

/** A thread's memories in one file, whichever role had them. */
export function threadMemoriesIn(path: string, thread: string): LongTermMemory[] {
  return (existsSync(path) ? listNamespaces(path) : [])
    .filter(({ namespace }) => namespace.endsWith(`/${thread}`))
    .map(({ namespace }) => new LongTermMemory({ namespace, path }));
}
