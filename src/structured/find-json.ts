import { jsonrepair } from "jsonrepair";
import { tryJson } from "../util/json.js";
import { keepBackslashes } from "./backslashes.js";
import { parseExactJson } from "./big-integers.js";

export interface FoundJson {
  readonly source: string;
  /** Undefined if it never closes, or cannot be repaired. An integer beyond 2^53 is a bigint. */
  readonly value: unknown;
  readonly repaired: boolean;
  /** Whether it is presented as an answer, on lines of its own or after a colon, rather than within a sentence. */
  readonly standsOut: boolean;
  readonly endsLine: boolean;
  /** Where it begins in the reply. */
  readonly start: number;
}

/** Advice for a model whose JSON cannot be repaired, since it is unlikely to think of this cause. */
export const escapeAdvice = "Write each backslash in a string twice";

const maxCandidates = 200;
const maxDepth = 200;
const introduction = /(^|\n|[:：︓﹕፦៖](\*\*)?|```\w*)[\p{Zs}\p{Cf}\t]*$/u;
const lineEnd = /^\p{Sentence_Terminal}?[\p{Zs}\p{Cf}\t]*(\r?\n|```|$)/u;
const likeJson = /^(\[\s*)*(\{\s*(["'“/#]|[\p{L}\p{M}\p{N}_]+\s*[:：])|["'“\d])/u;
const widePunctuation: Record<string, string> = { "，": ",", "、": ",", "،": ",", "：": ":" };
/** A whole unquoted value. Full-width commas in it are text, and not JSON syntax. */
const unquotedText = /(?<=: ?)[^\s\d,:#/"'“{}[\]-][^\n,:#/"'“{}[\]]*(?<![，、،]\s?)(?=[,}\n])/;
// A string never starts at an escaped quote. Otherwise an unclosed string would make the search quadratic.
const stringsAndComments =
  /(?<!\\)(?:"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*')|“[^“”]*”|\/\/[^\n]*|(?<=\s)# [^\n]*/gs;

/**
 * Finds the JSON objects and arrays in a reply, among prose and fences. Only a value whose brackets close is repaired,
 * because closing them would make a truncated answer look complete.
 */
export function findJson(text: string): FoundJson[] {
  if (tryJson(text) !== undefined)
    return [{ source: text, ...readJson(text), standsOut: true, endsLine: true, start: 0 }];

  const found: FoundJson[] = [];
  const lastCurly = text.lastIndexOf("”");
  const openers = /[{[]/g;
  for (let tries = 0; tries < maxCandidates; tries++) {
    const start = openers.exec(text)?.index;
    if (start === undefined) break;
    const end = findValueEnd(text, start, lastCurly);
    const source = text.slice(start, end);
    const isValid = end !== undefined && tryJson(source) !== undefined;
    if (!isValid && !likeJson.test(source.slice(0, 200))) continue;

    const isIntroduced = introduction.test(text.slice(Math.max(0, start - 40), start));
    const endsLine = end === undefined || lineEnd.test(text.slice(end, end + 40));
    // Brackets are common in prose, so a list must also end its line.
    const standsOut = isIntroduced && (endsLine || source.startsWith("{"));
    const reading = isValid ? readJson(source) : { value: end && repair(source), repaired: true };
    found.push({ source, ...reading, standsOut, endsLine, start });
    // Skip anything nested in a broken value, even if it matches the schema. A value in a sentence ends with its line.
    const isInSentence = !isIntroduced || /^\[[\d., -]+\)/.test(source);
    const next = end ?? text.indexOf(isInSentence ? "\n" : "\n```", start);
    if (next < 0) break;
    openers.lastIndex = next;
  }
  return found;
}

/** Whether the line before some JSON ends in a colon, as in "Draft:". */
export function hasLabel(text: string, { start }: FoundJson): boolean {
  return introduction.test(
    `.${text
      .slice(Math.max(0, start - 60), start)
      .replace(/```\w*\s*$/, "")
      .trim()}`,
  );
}

/** Parses valid JSON, and keeps backslashes that were meant literally. */
function readJson(source: string): Pick<FoundJson, "value" | "repaired"> {
  const escaped = source.includes("\\") ? withBackslashesKept(source) : source;
  return { value: escaped === undefined ? undefined : parseExactJson(escaped), repaired: escaped !== source };
}

/** jsonrepair fixes the syntax. It would lose content in backslashes and ellipses, so those are handled first. */
function repair(given: string): unknown {
  const outsideStrings = new RegExp(`${stringsAndComments.source}|${unquotedText.source}|[，、،：]`, "gs");
  const source = given.replace(outsideStrings, (token) =>
    token.startsWith("#") ? "" : (widePunctuation[token] ?? token),
  );
  // It would take other quotation marks for part of the text.
  if (source.includes('"""') || /\.\.\.|[…「『«„＂]/.test(source.replace(stringsAndComments, ""))) return undefined;
  const escaped = withBackslashesKept(source);
  try {
    return escaped === undefined ? undefined : parseExactJson(jsonrepair(escaped));
  } catch {
    return undefined;
  }
}

function withBackslashesKept(source: string): string | undefined {
  let isClear = true;
  const escaped = source.replace(stringsAndComments, (token) => {
    const inside = token.startsWith("//") ? token.slice(1, -1) : keepBackslashes(token.slice(1, -1));
    isClear &&= inside !== undefined;
    return `${token[0]}${inside}${token.at(-1)}`;
  });
  return isClear ? escaped : undefined;
}

/** The index after the bracket that closes the one at `start`. Strings and comments are skipped. */
function findValueEnd(text: string, start: number, lastCurly: number): number | undefined {
  let depth = 0;
  let last = "";
  for (let index = start; index < text.length && depth <= maxDepth; index++) {
    const character = text[index] as string;
    const comment = last === ":" ? undefined : ["//", "/*", "# "].find((mark) => text.startsWith(mark, index));
    // An apostrophe opens a string only where a key or value may begin.
    if (character === '"' || (character === "'" && "{[:,：，".includes(last))) {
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
