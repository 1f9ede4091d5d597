import type { Scanner } from "./scanner.js";

/** Moves past `(?#…)` and, under the `x` flag, white space and `#` comments. */
export function skipComments(scanner: Scanner, flags: string): void {
  const comment = /\(\?#(?:\\.|[^\\)])*\)/sy;
  const layout = /[\t-\r ]+|#(?:\\.|[^\\\n])*/sy;
  while (scanner.skip(comment) || (flags.includes("x") && scanner.skip(layout)));
}

/** The given flags, with those of each `(?i)` and the like that the pattern starts with. */
export function readGlobalFlags(scanner: Scanner, given: string): string {
  for (let flags = given, inline = ""; ; ) {
    skipComments(scanner, flags);
    const at = scanner.at;
    const [, on] = scanner.take(/\(\?([aimsux]+)\)/y);
    if (!on) return flags;
    inline += on;
    flags = switchFlags(scanner, flags, inline, "", at);
  }
}

export function switchFlags(scanner: Scanner, flags: string, on: string, off: string, at: number): string {
  if ((on.includes("a") && on.includes("u")) || [...off].some((flag) => on.includes(flag))) {
    scanner.refuse("flags that contradict each other", at, "Remove one of them.");
  }
  const dropped = on.includes("u") ? `${off}a` : off;
  return [...new Set(flags + on)].filter((flag) => !dropped.includes(flag)).join("");
}

/** Braces that hold no count are literal, and are left unread. */
export function readQuantifier(scanner: Scanner): { min: number; max: number } | undefined {
  const at = scanner.at;
  const [quantifier, low, high = low] = scanner.take(/[*+?]|\{(?!\})(\d*)(?:,(\d*))?\}/y);
  if (!quantifier) return undefined;
  const min = quantifier === "+" ? 1 : Number(low ?? 0);
  const max = quantifier === "?" ? 1 : Number(high || Number.POSITIVE_INFINITY);
  if (min <= max && (high ? max : min) < 2 ** 32 - 1) return { min, max };
  return scanner.refuse("a bad count", at, "Write {least,most}, with both below 4294967295.");
}
