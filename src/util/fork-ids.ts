import { newId } from "./ids.js";

const forkPrefix = /^[0-9a-f]{16}-from-/;

/** The id of the first original. A run and all its forks, and their forks, have the same. */
export function familyOf(id: string): string {
  return id.replace(forkPrefix, "");
}

export function forkId(original: string): string {
  return `${newId().slice(0, 16)}-from-${familyOf(original)}`;
}
