import { AsyncLocalStorage } from "node:async_hooks";
import type { Run } from "./run.js";
import type { Scope } from "./scope.js";

/** Where the calling code is: in a run, and in one of its steps if it is the user's code. */
export interface Caller {
  readonly run: Run;
  readonly step?: Scope;
}

const current = new AsyncLocalStorage<Caller | undefined>();

/** With no caller, a run that `body` starts is no part of another. */
export function withCaller<T>(caller: Caller | undefined, body: () => T): T {
  return current.run(caller, body);
}

/** The calling code, and then the code that started each run around it. Only runs that are going on count. */
export function callersOf(first = current.getStore()): Caller[] {
  const callers: Caller[] = [];
  for (let caller = first; caller?.run.isDriving; caller = caller.run.caller) callers.push(caller);
  return callers;
}

export function activeRuns(): Run[] {
  return callersOf().map(({ run }) => run);
}
