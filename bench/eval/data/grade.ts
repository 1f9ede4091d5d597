import type { Question } from "./questions.js";

/**
 * Whether an answer states every expected value, each with its own label. A whole number must be exact, and any
 * other rightly rounded to one decimal or more. It shares no code with the role's own check of figures.
 */
export function isRight(answer: string, question: Pick<Question, "expected" | "labels" | "mistakes">): boolean {
  const { expected, labels = [], mistakes = [] } = question;
  const figures = [...answer.matchAll(/\d+(?:,\d{3})*(?:\.(\d+))?/g)];
  const placesOfValue = (value: number, wholeTolerance = 0): number[] =>
    figures.flatMap(({ 0: text, 1: decimals = "", index }) => {
      const tolerance = decimals === "" ? wholeTolerance : 0.5 * 10 ** -decimals.length;
      return Math.abs(Number(text.replaceAll(",", "")) - value) <= tolerance + 1e-6 ? index : [];
    });
  const placesOfLabel = (label: string): number[] =>
    [...answer.matchAll(new RegExp(`\\b${label}`, "gi"))].map(({ index }) => index);
  const named = labels
    .flatMap((label) => placesOfLabel(label).map((index) => ({ label, index })))
    .toSorted((a, b) => a.index - b.index);
  const statesAll = (labelOf: (index: number) => string | undefined): boolean =>
    expected.every(({ value, label }) => placesOfValue(value).some((at) => !label || labelOf(at) === label));

  const last = expected.at(-1);
  // A mistake counts however it is rounded.
  const mistaken = mistakes.map((value) => placesOfValue(value, 0.5));
  if (last && !leads(placesOfValue(last.value), mistaken)) return false;
  if (expected.length === 1 && last?.label && !leads(placesOfLabel(last.label), labels.map(placesOfLabel)))
    return false;
  return (
    statesAll((at) => named.findLast(({ index }) => index < at)?.label) ||
    (figures[0] !== undefined &&
      figures[0].index < (named[0]?.index ?? 0) &&
      statesAll((at) => named.find(({ index }) => index > at)?.label))
  );
}

/** An answer that lists every group contains the right one too. So no other may come first or appear more often. */
function leads(places: readonly number[], others: readonly (readonly number[])[]): boolean {
  const [first = Infinity] = places;
  return others.every((other) => other.length <= places.length && other.every((at) => at >= first));
}
