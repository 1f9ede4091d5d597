import { createExample, type Example } from "../checks/examples/example.js";
import { isInProcess } from "../checks/examples/in-process.js";
import { afterBracket, maskStrings, splitTopLevel } from "../checks/examples/syntax.js";

/** Code with one number changed, or with one list or string made shorter, longer or reversed. */
function varyLiterals(code: string): string[] {
  const put = (start: number, end: number, texts: readonly (string | number)[]): string[] =>
    texts.map((text) => code.slice(0, start) + text + code.slice(end));
  // Numbers in strings count, since they may be dates or durations. They keep their width.
  const numbers = [...code.matchAll(/(?<![A-Za-z_\d])\d+/g)].flatMap(({ 0: digits, index }) => {
    const value = Number(digits);
    const others = [value + 1, value - 1, value * 2 + 3, Math.floor(value / 2)].filter((each) => each > 0);
    const width = digits.startsWith("0") ? digits.length : 0;
    return put(
      index,
      index + digits.length,
      others.map((each) => String(each).padStart(width, "0")),
    );
  });
  // The lists and strings of a command are its syntax.
  if (isInProcess({ code })) return numbers;
  const sequences = [...maskStrings(code).matchAll(/(?<![\w)\]])\[|" *"/g)].flatMap(({ 0: found, index }) => {
    const isList = found === "[";
    const end = isList ? (afterBracket(code, index) ?? index + 2) : index + found.length;
    const within = code.slice(index + 1, end - 1);
    const items = isList ? splitTopLevel(within, /,/) : (within.match(/\\.|./gu) ?? []);
    const others = [
      items.slice(1),
      items.slice(0, -1),
      items.toReversed(),
      [...items, ...items],
      [...items, ...items.slice(0, 1)],
    ];
    return put(
      index + 1,
      end - 1,
      others.filter((each) => each.some(Boolean)).map((each) => each.join(isList ? ", " : "")),
    );
  });
  return [...sequences, ...numbers];
}

/** How many lists of four or more numbers are in ascending order. */
function sortedLists(code: string): number {
  const lists = code.match(/(?<=\[)-?\d+(?:, ?-?\d+){3,}(?=\])/g) ?? [];
  return lists.filter((list) =>
    list.split(",").every((item, at, all) => at === 0 || Number(all[at - 1]) <= Number(item)),
  ).length;
}

/** Calls similar to an example. Their correct results are unknown, but they show where two fixes differ. */
export function similarCalls({ language, setup = [], code }: Example, maxCalls: number): Example[] {
  if (language === "shell") return [];
  const own = [...setup, code].join("\0");
  // A function may need sorted input.
  const vary = (text: string): string[] =>
    varyLiterals(text).filter((each) => sortedLists(each) >= Math.min(1, sortedLists(own)));
  const first = vary(own);
  const spread = (all: readonly string[], count: number): string[] =>
    all.filter((_, at) => at % Math.ceil(all.length / count) === 0);
  const second = spread(first, 6).flatMap(vary);
  const all = [...new Set([...spread(first, maxCalls * 0.75), ...spread(second, maxCalls / 2)])];
  return all
    .filter((each) => each !== own)
    .slice(0, maxCalls)
    .map((each) => {
      const lines = each.split("\0");
      // No result equals this, so every result is reported, even that of a generator or a promise.
      const outcome = { expects: "value", expected: '["?"]' } as const;
      return createExample({ language, setup: lines.slice(0, -1), code: lines.at(-1) ?? "", ...outcome });
    });
}
