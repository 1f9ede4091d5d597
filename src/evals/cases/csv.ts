import { CsvError, type Info, type Options, parse } from "csv-parse/sync";
import { isRecord, tryJson } from "../../util/json.js";
import { takeStart } from "../../util/text.js";
import { caseError, fieldNamed, type RawCase } from "./case.js";

interface Header {
  readonly titles: readonly string[];
  readonly delimiter: string;
  /** Counts from 1. */
  readonly line: number;
}

interface Row {
  readonly cells: readonly string[];
  readonly where: string;
}

const delimiters = [",", ";", "\t", "|"];
/** No text has this character, so a line of a file with one column stays whole. */
const noDelimiter = "\0";
const maxLinesAboveHeader = 30;
const inputField = /^input\.(.+)$/i;

/** The cases of a table with a header. Every cell stays text. */
export function parseCsv(text: string, file: string): RawCase[] {
  const lines = text.split("\n");
  const { titles, delimiter, line } = findHeader(lines.slice(0, maxLinesAboveHeader + 1), file);
  const repeated = titles.find((title, at) => title !== "" && titles.findIndex((each) => isSame(each, title)) < at);
  if (repeated) throw caseError(file, `line ${line}`, `two columns are named "${repeated}". Rename one.`);
  if (titles.some((title) => inputField.test(title)) && titles.some((title) => fieldNamed(title) === "input"))
    throw caseError(file, `line ${line}`, 'there are both "input" and "input.NAME" columns. Keep one kind.');

  return readRows(lines, line, delimiter, file).flatMap(({ cells, where }) => {
    const isHeaderAgain = titles.length > 1 && titles.every((title, at) => isSame(title, cells[at] ?? ""));
    if (isHeaderAgain || cells.every((cell) => cell === "")) return [];
    const isShort = cells.length <= titles.findLastIndex(Boolean);
    if (isShort || cells.some((cell, at) => cell !== "" && !titles[at])) {
      const separator = JSON.stringify(delimiter);
      const problem = isShort
        ? `this row has ${cells.length} of the ${titles.filter(Boolean).length} cells. Separate them with ${separator}, or delete the row.`
        : `this row has a cell under no title. Give its column one, or put double quotes around a text that holds ${separator}.`;
      throw caseError(file, where, problem);
    }
    return { where, value: toCase(titles, cells) };
  });
}

function isSame(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

/** The line and the separator that give the most known titles, an input among them. */
function findHeader(lines: readonly string[], file: string): Header {
  const isInput = (title: string): boolean => fieldNamed(title) === "input" || inputField.test(title);
  const countKnown = ({ titles }: Header): number => titles.filter((each) => fieldNamed(each) ?? isInput(each)).length;
  const [best] = lines
    .flatMap((text, at) =>
      delimiters.map((delimiter) => ({ titles: cellsOf(text, delimiter), delimiter, line: at + 1 })),
    )
    .filter(({ titles }) => titles.some(isInput))
    .sort((a, b) => countKnown(b) - countKnown(a) || a.line - b.line || b.titles.length - a.titles.length);
  if (best) return best.titles.length > 1 ? best : { ...best, delimiter: noDelimiter };
  const first = lines.find((line) => line.trim() !== "");
  if (first === undefined) throw caseError(file, undefined, "there are no cases.");
  const what = `no column is named "input". The file begins with: ${takeStart(first, 100)}`;
  throw caseError(file, undefined, `${what}\nGive it a header such as: id,input,expected`);
}

function cellsOf(line: string, delimiter: string): string[] {
  if (!/input/i.test(line)) return [];
  try {
    return parse(line, optionsFor(delimiter))[0]?.map((cell) => cell.trim()) ?? [];
  } catch {
    return [];
  }
}

function optionsFor(delimiter: string): Options {
  // The parser would trim a tab too, and so lose an empty cell.
  return { delimiter, record_delimiter: "\n", relax_column_count: true, relax_quotes: true, trim: delimiter !== "\t" };
}

/** `above` is the number of lines before the table's rows. */
function readRows(lines: readonly string[], above: number, delimiter: string, file: string): Row[] {
  const options = optionsFor(delimiter);
  const rows: Row[] = [];
  let start = above;
  const collect = (record: string[], { lines: count }: Pick<Info, "lines">): undefined => {
    const end = above + count;
    // A stray quote is harmless within a line. Over several lines, it may have joined two rows.
    if (end > start + 1) parse(lines.slice(start, end).join("\n"), { ...options, relax_quotes: false });
    rows.push({ cells: record.map((cell) => cell.trim()), where: `line ${start + 1}` });
    start = end;
  };
  try {
    parse(lines.slice(above).join("\n"), { ...options, on_record: collect });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const remedy = 'Put double quotes around the whole cell, and write each " inside it twice.';
    const problem = error.code.includes("QUOTE") ? `a double quote is out of place. ${remedy}` : error.message;
    throw caseError(file, `line ${start + 1}`, problem);
  }
  return rows;
}

function toCase(titles: readonly string[], cells: readonly string[]): Record<string, unknown> {
  const own: [string, unknown][] = [];
  const input: [string, string][] = [];
  for (const [at, title] of titles.entries()) {
    const cell = cells[at] ?? "";
    const [field, name] = [inputField.exec(title)?.[1], fieldNamed(title)];
    if (field) input.push([field, cell]);
    else if (name && cell === "") own.push([title, undefined]);
    else if ((name === "context" || name === "metadata") && isRecord(tryJson(cell))) own.push([title, tryJson(cell)]);
    else if (title !== "") own.push([title, cell]);
  }
  return Object.fromEntries(input.length > 0 ? [...own, ["input", Object.fromEntries(input)]] : own);
}
