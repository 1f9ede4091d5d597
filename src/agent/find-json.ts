import { jsonrepair } from "jsonrepair";
import { tryJson } from "../run/json.js";

export interface FoundJson {
  readonly value: unknown;
  readonly repaired: boolean;
  /** Whether it stood alone or in a code fence, rather than within a sentence. */
  readonly setApart: boolean;
}

const mostCandidates = 200;
const deepest = 200;

/**
 * The objects and arrays in a reply, among prose and fences. Only one whose brackets close is repaired,
 * because closing them for the model would pass half an answer off as a whole one.
 */
export function findJson(text: string): FoundJson[] {
  const whole = tryJson(text);
  if (whole !== undefined) return [{ value: whole, repaired: false, setApart: true }];

  const found: FoundJson[] = [];
  const openers = /[{[]/g;
  for (let tries = 0; tries < mostCandidates; tries++) {
    const start = openers.exec(text)?.index;
    if (start === undefined) break;
    const end = endOfValue(text, start);
    const looksLikeJson = /^(\[\s*)*(\{\s*(["'“/]|\w+\s*:)|["'\d])/.test(text.slice(start, start + 200));
    // What lies inside a broken value is not the answer, however well it fits.
    if (end === undefined && looksLikeJson) break;
    if (end === undefined) continue;
    const source = text.slice(start, end);
    const strict = tryJson(source);
    const value = strict ?? (looksLikeJson ? repair(source) : undefined);
    if (value !== undefined || looksLikeJson) openers.lastIndex = end;
    const setApart = /(^|\n|```\w*)[ \t]*$/.test(text.slice(Math.max(0, start - 40), start));
    if (value !== undefined) found.push({ value, repaired: strict === undefined, setApart });
  }
  return found;
}

function repair(source: string): unknown {
  try {
    return JSON.parse(jsonrepair(source));
  } catch {
    return undefined;
  }
}

/** Where the bracket at `start` closes, going by strings and comments. */
function endOfValue(text: string, start: number): number | undefined {
  let depth = 0;
  let last = "";
  for (let index = start; index < text.length && depth <= deepest; index++) {
    const character = text[index] as string;
    // An apostrophe opens a string only where a key or value may begin.
    if (character === '"' || (character === "'" && "{[:,".includes(last))) {
      for (index++; index < text.length && text[index] !== character; index++) if (text[index] === "\\") index++;
    } else if (character === "/" && last !== ":" && "/*".includes(text[index + 1] ?? " ")) {
      index = text.indexOf(text[index + 1] === "/" ? "\n" : "*/", index + 2);
      if (index < 0) return undefined;
      continue;
    } else if (character === "{" || character === "[") depth++;
    else if ((character === "}" || character === "]") && --depth === 0) return index + 1;
    if (character.trim() !== "") last = character;
  }
  return undefined;
}
