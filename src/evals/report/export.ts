import { stringify } from "csv-stringify/sync";
import type { EvalRow } from "./schema.js";

/** Every text is quoted, so that a spreadsheet with another separator finds no formula in the middle of one. */
const csvOptions = { escape_formulas: true, quoted_string: true, record_delimiter: "windows" } as const;

/** The rows as the lines of a file, in the format that its name says. */
export function* exportLines(
  file: string,
  rows: Iterable<EvalRow>,
  names: { readonly scorers: readonly string[]; readonly metadata: readonly string[] },
): Generator<string> {
  if (!/\.csv$/i.test(file)) {
    for (const row of rows) yield `${JSON.stringify(row)}\n`;
    return;
  }
  type Column = [title: string, cell: (row: EvalRow) => unknown];
  const columns: Column[] = [
    ...(["id", "repetition", "status", "input", "expected", "output"] as const).map(
      (name): Column => [name, (row) => row[name]],
    ),
    ...names.scorers.flatMap((name): Column[] => [
      [`score.${name}`, ({ scores }) => scores[name]],
      [`reason.${name}`, ({ reasons, scorerErrors }) => scorerErrors[name] ?? reasons[name]],
    ]),
    ["error", ({ error, failure }) => error?.message ?? failure],
    ...(["calls", "inputTokens", "outputTokens", "cost"] as const).map(
      (name): Column => [name, (row) => row.usage[name]],
    ),
    ["seconds", ({ seconds }) => seconds],
    ["run", ({ run }) => run],
    ...names.metadata.map((name): Column => [`metadata.${name}`, ({ metadata }) => metadata[name]]),
  ];
  // Without the byte-order mark, Excel would not read it as UTF-8.
  yield stringify([columns.map(([title]) => title)], { ...csvOptions, bom: true });
  for (const row of rows) yield stringify([columns.map(([, cell]) => toCell(cell(row)))], csvOptions);
}

function toCell(value: unknown): unknown {
  if (typeof value === "boolean" || (typeof value === "object" && value !== null)) return JSON.stringify(value);
  // Some spreadsheets trim a cell before they look for a formula.
  return typeof value === "string" && /^\s+[=+@-]/.test(value) ? `'${value}` : value;
}
