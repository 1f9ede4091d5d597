import { type Contender, contenders, type Row, type Target } from "./workloads.js";

export interface Result {
  readonly row: Row;
  /** The median of each contender that ran. */
  readonly values: Partial<Record<Contender, number>>;
}

const scales = { µs: 1000, ms: 1, MB: 1e-6, "×": 1, "%": 100, files: 1 };
const rounded = (value: number): string => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

export function formatFigure(value: number, unit: Row["unit"]): string {
  return `${rounded(value * scales[unit])}${unit === "×" || unit === "%" ? "" : " "}${unit}`;
}

const asRatio = (ratio: number): string => (ratio <= 0.5 ? `1/${rounded(1 / ratio)}` : `${rounded(ratio)}×`);

/** What a target bounds. It is unknown if the peer did not run. */
function quantityFor({ against }: Target, { row, values }: Result): number | undefined {
  const { troupe, ...peers } = values;
  if (troupe === undefined || !against) return troupe;
  const hasAll = Object.keys(row.jobs).every((name) => name in values);
  const base = against === "best peer" ? hasAll && Math.min(...Object.values(peers)) : values[against];
  return base ? troupe / base : undefined;
}

function holds({ relation, bound }: Target, quantity: number): boolean {
  return relation === "at least" ? quantity >= bound : relation === "below" ? quantity < bound : quantity <= bound;
}

function verdict(result: Result): "met" | "missed" | "" {
  const outcomes = result.row.targets.map((target) => {
    const quantity = quantityFor(target, result);
    return quantity === undefined ? undefined : holds(target, quantity);
  });
  return outcomes.includes(false) ? "missed" : outcomes.includes(undefined) ? "" : "met";
}

function describeTarget({ against, relation, bound }: Target, unit: Row["unit"]): string {
  if (!against) return `${relation} ${formatFigure(bound, unit)}`;
  const name = against === "best peer" ? "the best peer" : against === "openai" ? "bare client" : contenders[against];
  return bound === 1 ? `${relation} ${name}` : `${relation} ${asRatio(bound)}${bound < 1 ? " of" : ""} ${name}`;
}

function rowCells(result: Result, columns: readonly Contender[]): string[] {
  const { row, values } = result;
  const figures = columns.map((name) => {
    const value = values[name];
    return value === undefined ? "" : formatFigure(value, row.unit);
  });
  const ratios = row.targets.flatMap((target) => (target.against && quantityFor(target, result)) || []);
  const targets = row.targets.map((target) => describeTarget(target, row.unit));
  return [row.work, ...figures, targets.join("; "), ratios.map(asRatio).join("; "), verdict(result)];
}

export function resultsTable(results: readonly Result[]): string {
  const columns = (Object.keys(contenders) as Contender[]).filter((name) =>
    results.some(({ values }) => name in values),
  );
  const head = ["Work", ...columns.map((name) => contenders[name]), "Target", "Ratio", "Result"];
  return markdownTable(
    head,
    results.map((result) => rowCells(result, columns)),
  );
}

/** Padded, so that it also reads in a terminal. */
export function markdownTable(head: readonly string[], body: readonly string[][]): string {
  const widths = head.map((title, at) => Math.max(title.length, ...body.map((cells) => cells[at]?.length ?? 0)));
  return [head, widths.map((width) => "-".repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(" | ")} |`)
    .join("\n");
}
