import { AsyncLocalStorage } from "node:async_hooks";
import type { Run } from "./run.js";
import type { Step } from "./step.js";

/** Where the calling code is: in a run, and in one of its steps if it is the user's code. */
export interface RunPosition {
  readonly run: Run;
  readonly step?: Step;
}

const current = new AsyncLocalStorage<RunPosition | undefined>();

/** With no caller, a run that `body` starts is no part of another. */
export function withPosition<T>(caller: RunPosition | undefined, body: () => T): T {
  return current.run(caller, body);
}

/** The calling code, and then the code that started each run around it. Only runs that are going on count. */
export function enclosingPositions(first = current.getStore()): RunPosition[] {
  const callers: RunPosition[] = [];
  for (let caller = first; caller?.run.isRunning; caller = caller.run.caller) callers.push(caller);
  return callers;
}

export function activeRuns(): Run[] {
  return enclosingPositions().map(({ run }) => run);
}
