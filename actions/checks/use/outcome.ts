import type { Evidence } from "../evidence.js";

/** What one part of a trial found, before it is compared with the base commit. */
export interface TrialOutcome extends Evidence {
  /** If it failed: each error, without line numbers or ports, so that two runs can be compared. */
  readonly problems?: readonly string[];
}

export function withoutPositions(text: string): string {
  return text.replace(/:\d+(:\d+)?\b|\bline \d+|\b0x[\da-f]+/g, "");
}

export function pluralize(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
