import type { ActionContext, Cell } from "../../src/index.js";
import { type Figure, figuresIn, figuresInWords, isAmong, nearestTo, numbersIn, roundDecimals } from "./figures.js";
import { findOperands, isSetting } from "./literals.js";
import { rowsIn } from "./rows.js";
import { unprinted, type Value } from "./values.js";

/** The sources that an answer's figures may come from. */
export interface Evidence {
  /** Variables that the model must be shown, since no cell printed them. */
  readonly values: readonly Value[];
  /** The numbers that code has computed. */
  readonly computed: readonly number[];
  /** The numbers in file rows that were printed unchanged. */
  readonly copied: readonly number[];
  /** Number words that are in the data, as in the name of a street. */
  readonly words: readonly string[];
  /** The successful cells, whose numbers an answer may quote. */
  readonly cells: readonly Cell[];
}

/** Why an answer is rejected. */
export interface Objection {
  readonly figures: readonly Figure[];
  readonly reason: string;
  /** The results that it seems to have copied wrongly, if every figure is close to one. */
  readonly meant?: string;
}

const aggregates = /\b(totals?|sums?|means?|averages?|medians?|counts?|how many|overall)\b/i;

export async function collectEvidence(
  ctx: ActionContext,
  cells: readonly Cell[],
  variables: readonly Value[],
  tables: readonly string[],
  request: string,
): Promise<Evidence> {
  const texts = [...variables.map(({ text }) => text), ...cells.map(({ output }) => output)];
  // A median is the value of some row, so a table of medians can look just like part of the file.
  const inPart = !cells.some(({ code }) => /median|quantile/.test(code));
  const rows = await rowsIn(ctx, texts, tables, { request, inPart });
  const numbers = (areRows: boolean): number[] =>
    texts.flatMap((text, index) => {
      const rowLines = new Set(rows[index]?.lines);
      return text.split("\n").flatMap((line, at) => (rowLines.has(at) === areRows ? numbersIn(line) : []));
    });
  // The loaded table is not a result, but a small model would quote it.
  const results = variables.filter((_, index) => !rows[index]?.isWhole);
  return {
    values: unprinted(results, cells),
    computed: numbers(false),
    copied: numbers(true),
    words: texts.flatMap(figuresInWords),
    cells: cells.filter(({ error }) => error === undefined),
  };
}

interface Allowances {
  /** The numbers of the request and the conversation. */
  readonly given: readonly number[];
  /** The conversation and the description of the files, which may give the unit of a column. */
  readonly background: string;
  /** Figures that were rejected and then hard-coded in a cell, so that printing them proved nothing. */
  readonly barred: readonly Figure[];
}

export function objectionTo(
  answer: string,
  requirement: string,
  { computed, copied, words, cells }: Evidence,
  { given, background, barred }: Allowances,
): Objection | undefined {
  const operands = findOperands(cells);
  const isBarred = (figure: Figure): boolean =>
    barred.some(({ readings }) => readings[0]?.value === figure.readings[0]?.value) && !isAmong(figure, operands);
  const context = [background, ...cells.flatMap(({ code, output }) => [code, output])].join("\n");
  const stated = figuresIn(answer, context).filter(
    (figure) => !isAmong(figure, given) && (isBarred(figure) || !isSetting(figure, cells)),
  );
  const invented = stated.filter((each) => isBarred(each) || !(isAmong(each, computed) || isAmong(each, copied)));
  if (invented.length > 0) {
    const near = invented.map((figure) => (isBarred(figure) ? undefined : nearestTo(figure, computed)));
    const meant = near.includes(undefined) ? undefined : roundDecimals([...new Set(near)].join("; "));
    return { figures: invented, reason: `no code produced ${listFigures(invented)}`, meant };
  }
  const known = [...words, ...figuresInWords(requirement)];
  const inWords = figuresInWords(answer).find((word) => !known.includes(word));
  if (inWords && !/\bwords\b/i.test(requirement))
    return { figures: [], reason: `its figures must be in digits, and not in words such as "${inWords}"` };
  const copies = stated.filter((each) => !isAmong(each, computed));
  if (copies.length === 0 || !aggregates.test(requirement)) return undefined;
  if (stated.some((each) => !copies.includes(each) && mayBeAggregate(each, copies, requirement))) return undefined;
  return { figures: copies, reason: `it only copies ${listFigures(copies)} from single rows of the data` };
}

/** Rows may be quoted beside a result. A year is not a result, nor is the 3 in "The 3 regions: 120, 240, 310". */
function mayBeAggregate({ text, readings }: Figure, copies: readonly Figure[], requirement: string): boolean {
  const value = readings[0]?.value ?? 0;
  if (/^(19|20)\d\d$/.test(text)) return false;
  if (copies.length === 1 || !/^\d+$/.test(text) || /\b(counts?|how many|number of)\b/i.test(requirement)) return true;
  // A sum or mean of rows is never less than all of them.
  return copies.some((copy) => copy.readings.some((reading) => reading.value <= value));
}

function listFigures(figures: readonly Figure[]): string {
  return [...new Set(figures.map(({ text }) => text))].slice(0, 12).join("; ");
}
