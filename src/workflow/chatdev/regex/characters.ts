import type { Scanner } from "./scanner.js";

type Range = readonly [first: number, last: number];

const r = String.raw;

// Each is the inside of a class. Negations are spelled out, as the `u` flag cannot nest classes.
const unicodeCategories: Record<string, string> = {
  d: r`\p{Nd}`,
  D: r`\P{Nd}`,
  s: r`\t-\r\x1c-\x1f\x85\p{Z}`,
  S: r`\0-\x08\x0e-\x1b!-\x84\x86-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e\u2060-\u2fff\u3001-\u{10ffff}`,
  w: r`\p{L}\p{N}_`,
  W: r`\p{M}\p{S}\p{Z}\p{C}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\u203f\u2040\u2054\ufe33\ufe34\ufe4d-\ufe4f\uff3f`,
};
const asciiCategories: Record<string, string> = {
  d: r`\d`,
  D: r`\D`,
  s: r`\t-\r `,
  S: r`\0-\x08\x0e-\x1f!-\u{10ffff}`,
  w: r`\w`,
  W: r`\W`,
};
const controls: Record<string, number> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };

/** `\b` or, for `inside`, `\B`. JavaScript's own know only ASCII. */
export function wordBoundary(flags: string, inside: boolean): string {
  const word = `[${categoriesFor(flags).w}]`;
  if (inside) return `(?:(?<=${word})(?=${word})|(?<!${word})(?!${word}|^$))`;
  return `(?:(?<=${word})(?!${word})|(?<!${word})(?=${word}))`;
}

/** Reads a character, an escape or a class, and gives a JavaScript class that matches the same. */
export function readCharacters(scanner: Scanner, flags: string): string {
  const start = scanner.at;
  const isClass = scanner.skip("[");
  const negation = isClass && scanner.skip("^") ? "^" : "";
  const ranges: Range[] = [];
  const categories = new Set<string>();
  do {
    if (scanner.skip(/$/y)) scanner.refuse("a [ that is never closed", start, r`Add ], or write \[ for a bracket.`);
    const at = scanner.at;
    const first = readMember(scanner, flags);
    const isRange = isClass && scanner.skip(/-(?!\]|$)/y);
    const last = isRange ? readMember(scanner, flags) : first;
    if (typeof first === "number" && typeof last === "number" && first <= last) ranges.push([first, last]);
    else if (!isRange) categories.add(String(first));
    else scanner.refuse("a bad range", at, r`Go from a lower character to a higher one, or write \- for a hyphen.`);
  } while (isClass && !scanner.skip("]"));
  const members = [...ranges, ...(flags.includes("i") ? otherCases(ranges, flags.includes("a")) : [])];
  const spelled = members.map(([first, last]) => (first === last ? spell(first) : `${spell(first)}-${spell(last)}`));
  return `[${negation}${spelled.join("")}${[...categories].join("")}]`;
}

function categoriesFor(flags: string): Record<string, string> {
  return flags.includes("a") ? asciiCategories : unicodeCategories;
}

function spell(code: number): string {
  return `\\u{${code.toString(16)}}`;
}

/** A code point, or the inside of a class for a category such as `\d`. */
function readMember(scanner: Scanner, flags: string): number | string {
  const at = scanner.at;
  const [, literal] = scanner.take(/(?:\\(?=[^a-zA-Z\d])|(?!\\))(.)/suy);
  if (literal) return literal.codePointAt(0) as number;
  const [, octal, hex, letter = ""] = scanner.take(
    /\\(?:([0-7]{1,3})|(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})|(.?))/y,
  );
  if (octal || hex) {
    const code = octal ? Number.parseInt(octal, 8) : Number(`0x${hex?.slice(1)}`);
    if (code <= (octal ? 0o377 : 0x10ffff)) return code;
    scanner.refuse("a character code that is too high", at, r`Go no higher than \377 or \U0010ffff.`);
  }
  if (letter === "N") scanner.refuse(r`an unsupported \N{name}`, at, r`Write the character itself, or \uXXXX.`);
  const remedy = /[xuU]/.test(letter) ? r`Write \xXX, \uXXXX or \UXXXXXXXX.` : r`Write \\ for a backslash.`;
  return controls[letter] ?? categoriesFor(flags)[letter] ?? scanner.refuse(`a bad escape \\${letter}`, at, remedy);
}

let caseFamilies: number[][] | undefined;

/** What else `ranges` match when case is ignored. Node 20's `i` flag cannot apply to a part of a pattern. */
function otherCases(ranges: readonly Range[], asciiOnly: boolean): Range[] {
  caseFamilies ??= findCaseFamilies();
  const isIncluded = (code: number): boolean => ranges.some(([first, last]) => first <= code && code <= last);
  const isEligible = (code: number): boolean => !asciiOnly || code < 0x80;
  return caseFamilies
    .filter((family) => family.some((code) => isIncluded(code) && isEligible(code)))
    .flat()
    .filter((code) => isEligible(code) && !isIncluded(code))
    .map((code) => [code, code]);
}

/** Python takes two characters for the same if their lower cases have the same upper case: i, I, İ and ı, say. */
function findCaseFamilies(): number[][] {
  const families = new Map<string, number[]>();
  for (let code = 0; code < 0x20000; code++) {
    const character = String.fromCodePoint(code);
    if (!/\p{Changes_When_Casemapped}/u.test(character)) continue;
    const [lower = ""] = character.toLowerCase();
    const upper = lower.toUpperCase();
    families.set(upper, [...(families.get(upper) ?? []), code]);
  }
  return [...families.values()];
}
