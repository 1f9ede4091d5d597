import type { ActionContext, Cell } from "../../src/index.js";
import { type Figure, figuresIn, figuresInWords, isAmong, nearestTo, numbersIn, rounded } from "./figures.js";
import { rowsIn } from "./tables.js";
import { unprinted, type Value } from "./values.js";

/** What an answer may rest on. */
export interface Evidence {
  /** Variables that the model must be shown, since no cell printed them. */
  readonly values: readonly Value[];
  /** The numbers that code has worked out. */
  readonly computed: readonly number[];
  /** The numbers in rows of a file that were printed as they stand. */
  readonly copied: readonly number[];
  /** Words for numbers that are in the data, as in the name of a street. */
  readonly words: readonly string[];
}

/** Why an answer is sent back. */
export interface Objection {
  readonly figures: readonly Figure[];
  readonly reason: string;
  /** The results that it seems to have copied wrongly, if every figure is close to one. */
  readonly meant?: string;
}

const aggregates = /\b(totals?|sums?|means?|averages?|medians?|counts?|how many|overall)\b/i;

export async function evidenceOf(
  ctx: ActionContext,
  cells: readonly Cell[],
  variables: readonly Value[],
  tables: readonly string[],
): Promise<Evidence> {
  const texts = [...variables.map(({ text }) => text), ...cells.map(({ output }) => output)];
  const rows = await rowsIn(ctx, texts, tables);
  const numbers = (areRows: boolean): number[] =>
    texts.flatMap((text, index) => {
      const rowLines = new Set(rows[index]?.lines);
      return text.split("\n").flatMap((line, at) => (rowLines.has(at) === areRows ? numbersIn(line) : []));
    });
  // The table that was loaded is no result, and a small model would quote it.
  const results = variables.filter((_, index) => !rows[index]?.isWhole);
  return {
    values: unprinted(results, cells),
    computed: numbers(false),
    copied: numbers(true),
    words: texts.flatMap(figuresInWords),
  };
}

/** The numbers that code itself states, such as a threshold. Comments do not count, and nor by default do strings. */
export function literalsOf(cells: readonly Cell[], { inStrings = false } = {}): number[] {
  const textOrComment = /("""[\s\S]*?"""|'''[\s\S]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#.*/g;
  return cells.flatMap(({ code }) => numbersIn(code.replace(textOrComment, inStrings ? "$1" : " ")));
}

interface Allowances {
  /** The numbers of the request and the conversation. */
  readonly given: readonly number[];
  /** The numbers in the code, which an answer may name but not round to. */
  readonly settings: readonly number[];
  /** Figures that were sent back and then typed into a cell, so that printing them proved nothing. */
  readonly barred: readonly Figure[];
}

export function objectionTo(
  answer: string,
  requirement: string,
  { computed, copied, words }: Evidence,
  { given, settings, barred }: Allowances,
): Objection | undefined {
  const isSetting = ({ readings }: Figure): boolean =>
    readings.some(({ value }) => settings.some((number) => Math.abs(number - value) < 1e-12));
  const stated = figuresIn(answer).filter((figure) => !isAmong(figure, given) && !isSetting(figure));
  const isBarred = ({ readings }: Figure): boolean =>
    barred.some((figure) => figure.readings[0]?.value === readings[0]?.value);
  const invented = stated.filter((each) => isBarred(each) || !(isAmong(each, computed) || isAmong(each, copied)));
  if (invented.length > 0) {
    const near = invented.map((figure) => (isBarred(figure) ? undefined : nearestTo(figure, computed)));
    const meant = near.includes(undefined) ? undefined : rounded([...new Set(near)].join("; "));
    return { figures: invented, reason: `no code produced ${listOf(invented)}`, meant };
  }
  const known = [...words, ...figuresInWords(requirement)];
  const inWords = figuresInWords(answer).find((word) => !known.includes(word));
  if (inWords && !/\bwords\b/i.test(requirement))
    return { figures: [], reason: `its figures must be in digits, and not in words such as "${inWords}"` };
  if (stated.length === 0 || !aggregates.test(requirement) || stated.some((each) => isAmong(each, computed)))
    return undefined;
  return { figures: stated, reason: `it only copies ${listOf(stated)} from single rows of the data` };
}

function listOf(figures: readonly Figure[]): string {
  return [...new Set(figures.map(({ text }) => text))].slice(0, 12).join("; ");
}
