import { jsonrepair } from "jsonrepair";
import { tryJson } from "../run/json.js";

export interface FoundJson {
  readonly source: string;
  /** Undefined if it never closes, or is past repair. */
  readonly value: unknown;
  readonly repaired: boolean;
  /** Whether it is presented as an answer, on lines of its own or after a colon, rather than within a sentence. */
  readonly standsOut: boolean;
  readonly endsLine: boolean;
}

const mostCandidates = 200;
const deepest = 200;
// No string opens at a quote that an unclosed one has passed over, or each would search to the end again.
const stringsAndComments =
  /(?<!\\)(?:"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*')|“[^“”]*”|\/\/[^\n]*|(?<=\s)# [^\n]*/gs;

/**
 * The objects and arrays in a reply, among prose and fences. Only one whose brackets close is repaired,
 * because closing them for the model would pass half an answer off as a whole one.
 */
export function findJson(text: string): FoundJson[] {
  const whole = tryJson(text);
  if (whole !== undefined) return [{ source: text, value: whole, repaired: false, standsOut: true, endsLine: true }];

  const found: FoundJson[] = [];
  const lastCurly = text.lastIndexOf("”");
  const openers = /[{[]/g;
  for (let tries = 0; tries < mostCandidates; tries++) {
    const start = openers.exec(text)?.index;
    if (start === undefined) break;
    const end = endOfValue(text, start, lastCurly);
    const source = text.slice(start, end);
    const strict = end === undefined ? undefined : tryJson(source);
    if (strict === undefined && !/^(\[\s*)*(\{\s*(["'“/#]|\w+\s*:)|["'\d])/.test(source.slice(0, 200))) continue;

    const isIntroduced = /(^|\n|:|```\w*)[ \t]*$/.test(text.slice(Math.max(0, start - 40), start));
    const endsLine = end === undefined || /^\.?[ \t]*(\r?\n|```|$)/.test(text.slice(end, end + 40));
    // Brackets are common in prose, so a list must also end its line.
    const standsOut = isIntroduced && (endsLine || source.startsWith("{"));
    found.push({
      source,
      value: strict ?? (end && repair(source)),
      repaired: strict === undefined,
      standsOut,
      endsLine,
    });
    // What lies inside a broken value is not the answer, however well it fits. One in a sentence ends with its line.
    const isInSentence = !isIntroduced || /^\[[\d., -]+\)/.test(source);
    const next = end ?? text.indexOf(isInSentence ? "\n" : "\n```", start);
    if (next < 0) break;
    openers.lastIndex = next;
  }
  return found;
}

/** The library mends the syntax. What it would do to strings and elisions loses content, so that is settled first. */
function repair(source: string): unknown {
  if (source.includes('"""') || /\.\.\.|…/.test(source.replace(stringsAndComments, ""))) return undefined;
  try {
    return JSON.parse(
      jsonrepair(source.replace(stringsAndComments, (token) => (token.startsWith("#") ? "" : keepBackslashes(token)))),
    );
  } catch {
    return undefined;
  }
}

/** In `"\d+"` or `"C:\Users\bob"` a backslash is meant as itself. `\_` is only a habit from Markdown. */
function keepBackslashes(text: string): string {
  const isStray = (pair: string): boolean => !/^\\(u[\da-fA-F]{4}|["'\\/_bfnrt])/.test(pair);
  const pairs = /\\(u[\da-fA-F]{4}|.)/gs;
  if (!text.match(pairs)?.some(isStray)) return text;
  // Nobody means a backspace or a form feed, nor a line break in a Windows path.
  const literal = /^.[A-Za-z]:\\/.test(text) ? /[bfnrt]/ : /[bf]/;
  return text.replace(pairs, (pair) => (isStray(pair) || literal.test(pair[1] as string) ? `\\${pair}` : pair));
}

/** Where the bracket at `start` closes, going by strings and comments. */
function endOfValue(text: string, start: number, lastCurly: number): number | undefined {
  let depth = 0;
  let last = "";
  for (let index = start; index < text.length && depth <= deepest; index++) {
    const character = text[index] as string;
    const comment = last === ":" ? undefined : ["//", "/*", "# "].find((mark) => text.startsWith(mark, index));
    // An apostrophe opens a string only where a key or value may begin.
    if (character === '"' || (character === "'" && "{[:,".includes(last))) {
      for (index++; index < text.length && text[index] !== character; index++) if (text[index] === "\\") index++;
    } else if (character === "“" && index < lastCurly) {
      index = text.indexOf("”", index);
    } else if (comment) {
      index = text.indexOf(comment === "/*" ? "*/" : "\n", index + 2);
      if (index < 0) return undefined;
      continue;
    } else if (character === "{" || character === "[") depth++;
    else if ((character === "}" || character === "]") && --depth === 0) return index + 1;
    if (character.trim() !== "") last = character;
  }
  return undefined;
}
