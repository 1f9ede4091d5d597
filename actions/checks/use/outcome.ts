import type { Evidence } from "../evidence.js";

/** What one part of a trial found, before it is compared with the base commit. */
export interface Outcome extends Evidence {
  /** If it failed: each fault, in words that hold no line number or port. */
  readonly faults?: readonly string[];
}

export function withoutPositions(text: string): string {
  return text.replace(/:\d+(:\d+)?\b|\bline \d+|\b0x[\da-f]+/g, "");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
