// The type of a question, and helpers that compute its answer independently of Python.

/** What an answer must state. */
export interface Expected {
  readonly value: number;
  /** What the value must be given for. */
  readonly label?: string;
}

export interface Question {
  readonly name: string;
  readonly files: Readonly<Record<string, string>>;
  readonly text: string;
  readonly expected: readonly Expected[];
  /** The labels that could be given, the right ones included. */
  readonly labels?: readonly string[];
  /** What a likely mistake gives in place of the last expected value, such as another group's figure. */
  readonly mistakes?: readonly number[];
}

export const sum = (values: readonly (number | undefined)[]): number =>
  values.reduce<number>((a, b) => a + (b ?? 0), 0);
export const mean = (values: readonly (number | undefined)[]): number =>
  sum(values) / values.filter((value) => value !== undefined).length;

export function totals<T>(table: readonly T[], key: (row: T) => string, value: (row: T) => number | undefined) {
  const labels = [...new Set(table.map(key))];
  const expected = labels.map((label) => ({ label, value: sum(table.filter((row) => key(row) === label).map(value)) }));
  return { labels, expected: expected.toSorted((a, b) => b.value - a.value) };
}

export const top = ({ labels, expected }: ReturnType<typeof totals>) => ({ labels, expected: expected.slice(0, 1) });
export const just = (value: number, ...mistakes: number[]) => ({ expected: [{ value }], mistakes });
