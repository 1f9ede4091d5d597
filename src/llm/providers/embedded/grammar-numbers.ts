export interface Bounds {
  readonly minimum?: number;
  readonly maximum?: number;
  readonly exclusiveMinimum?: number;
  readonly exclusiveMaximum?: number;
}

/** Fifteen digits: every such number is a safe integer. */
const maxInteger = 999_999_999_999_999;
const fraction = '("." [0-9]{1,15})?';

/** GBNF for the integers within the bounds. */
export function integerGrammar(bounds: Bounds): string {
  const {
    minimum = -maxInteger,
    maximum = maxInteger,
    exclusiveMinimum = -Infinity,
    exclusiveMaximum = Infinity,
  } = bounds;
  const low = Math.max(Math.ceil(minimum), Math.floor(exclusiveMinimum) + 1, -maxInteger);
  const high = Math.min(Math.floor(maximum), Math.ceil(exclusiveMaximum) - 1, maxInteger);
  if (low > high) return '("-"? [1-9] [0-9]{0,20})';
  return either([
    ...(high >= 0 ? [naturals(Math.max(low, 0), high)] : []),
    ...(low < 0 ? [`"-" ${naturals(Math.max(-high, 1), -low)}`] : []),
  ]);
}

/** GBNF for the numbers within the bounds, once those are widened to whole numbers. */
export function numberGrammar(bounds: Bounds): string {
  const low = Math.max(Math.floor(bounds.minimum ?? bounds.exclusiveMinimum ?? -maxInteger), -maxInteger);
  const high = Math.min(Math.ceil(bounds.maximum ?? bounds.exclusiveMaximum ?? maxInteger), maxInteger);
  if (low > high || (low === -maxInteger && high === maxInteger)) {
    return `("-"? ("0" | [1-9] [0-9]{0,20}) ${fraction} ([eE] [-+]? [0-9]{1,2})?)`;
  }
  const magnitudes = (from: number, to: number): string =>
    either([...(from < to ? [`${naturals(from, to - 1)} ${fraction}`] : []), `"${to}" ".0"?`]);
  return either([
    ...(high >= 0 ? [magnitudes(Math.max(low, 0), high)] : []),
    ...(low < 0 ? [`"-" ${magnitudes(Math.max(-high, 0), -low)}`] : []),
  ]);
}

export function either(choices: readonly string[]): string {
  return `(${choices.join(" | ")})`;
}

function naturals(low: number, high: number): string {
  const choices: string[] = [];
  for (let length = String(low).length; length <= String(high).length; length++) {
    const first = length === 1 ? low : Math.max(low, 10 ** (length - 1));
    choices.push(digitsBetween(String(first), String(Math.min(high, 10 ** length - 1))));
  }
  return either(choices);
}

/** The digit strings from `low` to `high`, which have the same length. */
function digitsBetween(low: string, high: string): string {
  const [first, last] = [Number(low[0]), Number(high[0])];
  if (low.length === 1) return `[${first}-${last}]`;
  const [lowRest, highRest] = [low.slice(1), high.slice(1)];
  const [zeros, nines] = ["0".repeat(lowRest.length), "9".repeat(lowRest.length)];
  if (first === last) return `"${first}" ${digitsBetween(lowRest, highRest)}`;
  const from = lowRest === zeros ? first : first + 1;
  const to = highRest === nines ? last : last - 1;
  return either([
    ...(from > first ? [`"${first}" ${digitsBetween(lowRest, nines)}`] : []),
    ...(from <= to ? [`[${from}-${to}] [0-9]{${lowRest.length}}`] : []),
    ...(to < last ? [`"${last}" ${digitsBetween(zeros, highRest)}`] : []),
  ]);
}
