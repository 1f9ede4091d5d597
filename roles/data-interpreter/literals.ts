import type { Cell } from "../../src/index.js";
import { type Figure, numbersIn } from "./figures.js";

type Code = Pick<Cell, "code">;

const textOrComment = /("""[\s\S]*?"""|'''[\s\S]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|#.*/g;
/** What comes before a number that code selects by, and before one that it calculates with. */
const selects = String.raw`(?<![-=:])[<>]=?|[=!]=|\.loc\[|\b(?:between|isin|percentile|startswith|contains|[gl][te]|eq)\((?:[^()\n]*,)?`;
const calculates = String.raw`[\w)\]] ?[*/]+|\b(?:days|weeks|hours|year|window)=|\b(?:rolling|head|tail|nlargest|nsmallest|Timestamp|date|datetime)\(`;

function joinSource(cells: readonly Code[], inStrings: boolean): string {
  return cells
    .map(({ code }) => code.replace(textOrComment, inStrings ? "$1" : " ").replace(/(?<=\d)_(?=\d)/g, ""))
    .join("\n");
}

/** The numbers that code itself states, such as a threshold. Comments do not count, and nor by default do strings. */
export function findLiterals(cells: readonly Code[], { inStrings = false } = {}): number[] {
  const source = joinSource(cells, inStrings);
  return numbersIn(inStrings ? source : source.replaceAll(",", " "));
}

/** The numbers that code works with, directly or by a name, as opposed to those that it only prints. */
export function findOperands(cells: readonly Code[], use = `${selects}|${calculates}`): number[] {
  const source = joinSource(cells, true);
  const constants = new Map([...source.matchAll(/^\s*(\w+) *= *["']?([\d.]+)/gm)].map(([, name, n]) => [name, n]));
  const uses = source.matchAll(new RegExp(String.raw`(?:${use})(?=[ \["'@]*([\w.]+))`, "g"));
  // Both ends of between(10, 20) count.
  return [...uses].flatMap(([before, operand = ""]) =>
    numbersIn(`${before.replaceAll(",", " ")} ${constants.get(operand) ?? operand}`),
  );
}

/** Whether a figure is a constant of the code. It must match exactly, and the 2 of round(x, 2) is not "2%". */
export function isSetting({ readings, hasUnit }: Figure, cells: readonly Code[]): boolean {
  const literals = findLiterals(cells);
  const numbers = hasUnit
    ? [...literals.filter((n) => (n > 0 && n < 1) || n >= 1000), ...findOperands(cells, selects).filter((n) => n !== 1)]
    : [...literals, ...findOperands(cells)];
  return readings.some(({ value }) => numbers.some((number) => Math.abs(number - value) < 1e-12));
}
