import type { Question } from "./questions.js";

/**
 * Whether an answer states every expected value, each with its own label. A whole number must be exact, and any
 * other rightly rounded to one decimal or more. It shares no code with the role's own check of figures.
 */
export function isRight(answer: string, { expected, labels = [] }: Pick<Question, "expected" | "labels">): boolean {
  const figures = [...answer.matchAll(/\d+(?:,\d{3})*(?:\.(\d+))?/g)];
  const named = labels
    .flatMap((label) => [...answer.matchAll(new RegExp(`\\b${label}`, "gi"))].map(({ index }) => ({ label, index })))
    .toSorted((a, b) => a.index - b.index);
  const statesAll = (labelOf: (index: number) => string | undefined): boolean =>
    expected.every(({ value, label }) =>
      figures.some(({ 0: text, 1: decimals = "", index }) => {
        const tolerance = decimals === "" ? 0 : 0.5 * 10 ** -decimals.length;
        const isClose = Math.abs(Number(text.replaceAll(",", "")) - value) <= tolerance + 1e-6;
        return isClose && (label === undefined || labelOf(index) === label);
      }),
    );
  // Asked for the top one, an answer must not open with another.
  if (expected.length === 1 && labels.length > 0 && named[0]?.label !== expected[0]?.label) return false;
  return (
    statesAll((at) => named.findLast(({ index }) => index < at)?.label) ||
    (figures[0] !== undefined &&
      figures[0].index < (named[0]?.index ?? 0) &&
      statesAll((at) => named.find(({ index }) => index > at)?.label))
  );
}
