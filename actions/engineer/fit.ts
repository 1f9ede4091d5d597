import type { Language } from "../checks/examples/example.js";
import { findReportedValues } from "./reported.js";

/** The words and numbers of a text, without its layout. */
type Tokens = readonly string[];

/** The cost of a result that is the reported one exactly, and of those that fit the report less and less. */
export const fitCosts = { exact: 0, hasWanted: 1, isQuoted: 1.2, hasReportsWords: 1.5, hasNothingNew: 2, other: 3.5 };
/** A report may give in euros what the code has in cents, or the reverse. */
const scales = [1, 100, 0.01];

/** With `brackets`, those count too, so that a list is not found within a longer one. */
function tokensOf(text: string, brackets = false): Tokens {
  const plain = text.replace(/\\[nt]/g, " ").replace(/(?<=\d),(?=\d{3}\b)/g, "");
  const tokens = plain.toLowerCase().match(/(?:(?<![\w-])-)?\d+(?:\.\d+)?|\p{L}+|[[\]]/gu) ?? [];
  return tokens
    .filter((token) => brackets || !/[[\]]/.test(token))
    .map((token) => (/\d/.test(token) ? String(Number(token)) : token));
}

/** The lines of a result that is a text, or else the whole result as one line. */
function linesOf(result: string): Tokens[] {
  const lines = /^["'`]/.test(result) ? result.split(/\\n/) : [result];
  return lines.map((line) => tokensOf(line, true)).filter(({ length }) => length > 0);
}

/** The pieces between white space, such as `3:30`. */
function wordsOf(result: string): Tokens[] {
  return result
    .split(/\s+|\\n/)
    .map((word) => tokensOf(word))
    .filter(({ length }) => length > 0);
}

function newIn(pieces: readonly Tokens[], old: readonly Tokens[]): Tokens[] {
  return pieces.filter((piece) => !old.some((other) => String(other) === String(piece)));
}

function scaled(value: Tokens, scale: number): Tokens {
  const number = value.length === 1 ? Number(value[0]) : Number.NaN;
  return Number.isNaN(number) ? value : [String(Number((number * scale).toPrecision(12)))];
}

function positionsOf(value: Tokens, text: Tokens): number[] {
  return text.flatMap((_, at) => (value.every((token, n) => text[at + n] === token) ? at : []));
}

/** What a report says about a result that it does not give in full. */
export class ReportedResult {
  readonly #text: string;
  readonly #prose: Tokens;
  readonly #wantsNothing: boolean;
  readonly #words: ReadonlySet<string>;
  readonly #seen: readonly Tokens[];
  readonly #wanted: readonly Tokens[];

  /** `prose` is the report without its input, whose values are neither wrong nor wanted. */
  constructor(prose: string, language: Language) {
    const values = findReportedValues(prose, language);
    const having = (wanted: string): Tokens[] =>
      values.flatMap(({ value, stance }) => (stance === wanted && /[\p{L}\d]/u.test(value) ? [tokensOf(value)] : []));
    this.#text = prose;
    this.#prose = tokensOf(prose, true);
    this.#wantsNothing = /\b(should|expect\w*)\b[^.]*\b(nothing|no output|empty)\b/i.test(prose);
    this.#words = new Set(tokensOf(prose));
    this.#seen = having("seen");
    this.#wanted = having("wanted");
  }

  get hasWanted(): boolean {
    return this.#wanted.length > 0;
  }

  /** How much the report quotes of a result: the length of its longest line that the report has, or of a wrong value. */
  quotedLength(result: string): number {
    const quoted = linesOf(result).filter((line) => positionsOf(line, this.#prose).length > 0);
    return Math.max(this.wrongValueIn(result)?.length ?? 0, ...quoted.map((line) => line.join(" ").length));
  }

  /** Whether the report gives a wrong result, and this is another. */
  contradicts(result: string): boolean {
    return this.#seen.length > 0 && this.quotedLength(result) === 0;
  }

  /** The reported wrong value that a result contains, unless the `call` has it too, on any scale. */
  wrongValueIn(result: string, call = ""): string | undefined {
    const [own, given] = [tokensOf(result), tokensOf(call)];
    const isIn = (text: Tokens, value: Tokens): boolean => positionsOf(value, text).length > 0;
    const seen = this.#seen.filter((value) => !scales.some((scale) => isIn(given, scaled(value, scale))));
    return scales
      .flatMap((scale) => seen.map((value) => scaled(value, scale)))
      .find((value) => isIn(own, value))
      ?.join(" ");
  }

  /** Whether the report's wrong value is only a part of this result. */
  isAboutPartOf(result: string): boolean {
    const wrong = this.wrongValueIn(result);
    return wrong !== undefined && !this.#seen.some((value) => String(value) === String(tokensOf(result)));
  }

  /** How badly a change of the result fits the report. Undefined if it contradicts the report. */
  cost(before: string, after: string): number | undefined {
    if (before === after) return undefined;
    // The other measures ignore punctuation, which may be all that is wrong.
    const [old = "", now = ""] = [before, after].map((text) => /^["'](.{8,})["']$/.exec(text)?.[1]);
    const isOnlyPunctuation = String(tokensOf(old)) === String(tokensOf(now)) && !old.includes(now);
    if (isOnlyPunctuation && this.#text.includes(now)) return fitCosts.exact;
    const costs = [this.#costOfQuote(before, after), this.#costOfValues(before, after)];
    return costs.filter((cost) => cost !== undefined).sort((a, b) => a - b)[0];
  }

  /** Needs no words such as "should": a result that the report has, and that today's code does not give, is likely wanted. */
  #costOfQuote(beforeText: string, afterText: string): number | undefined {
    const [before, after] = [linesOf(beforeText), linesOf(afterText)];
    if (after.length === 0 && this.#wantsNothing) return fitCosts.exact;
    const changed = newIn(after, before);
    if (changed.length === 0 || after.length < before.length) return undefined;
    const isQuoted = (piece: Tokens): boolean => positionsOf(piece, this.#prose).length > 0;
    // The report has a part of the wrong result in any case, and a single word or number by chance.
    const isPart =
      after.length === before.length &&
      changed.every((line) => before.some((old) => positionsOf(line, old).length > 0));
    if (changed.every(isQuoted)) {
      if (isPart) return fitCosts.hasNothingNew;
      return changed.flat().length > 2 ? fitCosts.exact : fitCosts.isQuoted;
    }
    // A report may give only some lines of an output that an error prevents today.
    if (after.length > before.length && changed.some((line) => line.length > 2 && isQuoted(line)))
      return fitCosts.hasReportsWords;
    const [oldWords, newWords] = [wordsOf(beforeText), wordsOf(afterText)];
    const swapped = [...newIn(newWords, oldWords), ...newIn(oldWords, newWords)];
    return oldWords.length === newWords.length && swapped.length > 0 && swapped.every(isQuoted)
      ? fitCosts.isQuoted
      : undefined;
  }

  #costOfValues(beforeText: string, afterText: string): number | undefined {
    const [before, after] = [tokensOf(beforeText), tokensOf(afterText)];
    const change = (value: Tokens): number => positionsOf(value, after).length - positionsOf(value, before).length;
    const isIn = (value: Tokens): boolean => positionsOf(value, before).length > 0;
    const scale = scales.find((each) => this.#seen.some((value) => isIn(scaled(value, each)))) ?? 1;
    const seen = this.#seen.map((value) => scaled(value, scale)).filter(isIn);
    const wanted = this.#wanted.map((value) => scaled(value, scale));
    const gained = wanted.filter((value) => change(value) > 0);
    const exact = gained.flatMap((value) => [
      value,
      ...seen.flatMap((wrong) => positionsOf(wrong, before).map((at) => before.toSpliced(at, wrong.length, ...value))),
    ]);
    // With several wanted values, one of them is not the whole fix.
    const hasAll = wanted.every((value) => positionsOf(value, after).length > 0);
    const isPartLost = after.length < before.length && seen.some((wrong) => wrong.length < before.length);
    if (hasAll && exact.some((each) => String(each) === String(after) && !(isPartLost && gained.includes(each))))
      return fitCosts.exact;
    const added = after.filter((token) => change([token]) > 0);
    const untold = added.filter((token) => !this.#words.has(token));
    if (untold.some((token) => /^(nan|undefined|infinity)$/.test(token))) return undefined;
    const keepsWrong = seen.length > 0 && seen.every((value) => change(value) >= 0);
    // A fix rarely changes many values that the report does not mention.
    const doubts = Number(keepsWrong) + Math.min(3, Math.max(0, untold.length - 1) / 2);
    if (gained.length > 0) return fitCosts.hasWanted + doubts + Number(!hasAll);
    if (!wanted.every(isIn) || !hasAll) return undefined;
    const ofNew = untold.length === 0 ? fitCosts.hasReportsWords : fitCosts.other;
    const isEmptyOrSame = after.length === 0 || String(after) === String(before);
    return (added.length === 0 ? fitCosts.hasNothingNew : ofNew) + doubts + Number(isEmptyOrSame);
  }
}
