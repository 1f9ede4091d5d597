// Tables are filled by a seeded generator, so that every run gets the same files.

export type Row = Record<string, string | number | undefined>;

export function generator(seed: number) {
  let state = seed;
  const next = (): number => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  const int = (low: number, high: number): number => low + Math.floor(next() * (high - low + 1));
  return {
    int,
    pick: <T>(items: readonly T[]): T => items[int(0, items.length - 1)] as T,
    decimal: (low: number, high: number): number => int(low * 100, high * 100) / 100,
    date: (year: number, days = 365): string =>
      new Date(Date.UTC(year, 0, int(1, days))).toISOString().slice(0, "2024-01-01".length),
    sometimes: <T>(value: T): T | undefined => (next() < 0.15 ? undefined : value),
  };
}

export const rows = <T extends Row>(count: number, make: (number: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index + 1));

const plain = { start: "", separator: ",", end: "\n", number: (value: number) => String(value) };
const semicolons = { ...plain, separator: ";", number: (value: number) => String(value).replace(".", ",") };
const excel = { start: "\uFEFF", end: "\r\n" };
const styles = {
  plain,
  semicolons,
  germanExcel: { ...semicolons, ...excel },
  // Excel saves a number as its cell shows it.
  englishExcel: {
    ...plain,
    ...excel,
    number: (value: number) => {
      const shown = value.toLocaleString("en-US", { minimumFractionDigits: Number.isInteger(value) ? 0 : 2 });
      return shown.includes(",") ? `"${shown}"` : shown;
    },
  },
};

export function csv(table: readonly Row[], style: keyof typeof styles = "plain"): string {
  const { start, separator, end, number } = styles[style];
  const cell = (value: Row[string]): string => (typeof value === "number" ? number(value) : (value ?? ""));
  const lines = [Object.keys(table[0] ?? {}), ...table.map((row) => Object.values(row).map(cell))];
  return start + lines.map((cells) => cells.join(separator) + end).join("");
}
