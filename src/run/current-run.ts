import { AsyncLocalStorage } from "node:async_hooks";
import type { Run } from "./run.js";

/** The run that the calling code belongs to, and then the runs in whose actions that one was started. */
export const currentRuns = new AsyncLocalStorage<readonly Run[]>();

export function activeRuns(): Run[] {
  return currentRuns.getStore()?.filter((run) => run.isDriving) ?? [];
}
