import { newId } from "./ids.js";

const forkPrefix = /^[0-9a-f]{16}-from-/;

/** The id of the original run. It is the same for a run and all its direct and indirect forks. */
export function rootRunId(id: string): string {
  return id.replace(forkPrefix, "");
}

export function forkId(original: string): string {
  return `${newId().slice(0, 16)}-from-${rootRunId(original)}`;
}
