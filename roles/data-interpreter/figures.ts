/** One interpretation of a figure: its value, and its rounding tolerance. */
interface Reading {
  readonly value: number;
  readonly below: number;
  readonly above: number;
}

/** A number in an answer. Signs are left out, since "fell by 5" reports -5. */
export interface Figure {
  readonly text: string;
  readonly hasUnit: boolean;
  readonly readings: readonly Reading[];
}

const scales: Record<string, number> = { k: 1e3, thousand: 1e3, m: 1e6, million: 1e6, b: 1e9, bn: 1e9, billion: 1e9 };
const digits = String.raw`(?:\d+(?:[.,]\d+|[\u00a0\u202f\u2009'’]\d{3}(?!\d))*|(?<![\p{L}\d.)])\.\d+)(?:e[-+]?\d+)?`;
const hedge = String.raw`(?<hedge>(?:\b(?:about|around|roughly|approx\w*\.?|nearly|almost|some|over|under|than)|[~≈])[\s*$€£¥]*)?`;
const unit = String.raw`(?<unit>\s?(?:%|per ?cent|(?:thousand|million|billion)\b)|(?:k|m|bn?)\b)?`;
const month =
  "(?:jan|febr?)(?:uary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|(?:sept?|oct|nov|dec)(?:[eo]m?ber)?";
/** "15 120" is one number, but not in "on March 15 120 units". */
const spaced = String.raw`(?<!\b(?:${month}|day|week)\.? |\d[-/]\d\d?[-/])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)`;
const figurePattern = new RegExp(`${hedge}(?<number>${spaced}|${digits})${unit}`, "giu");
const currencies = [...Intl.supportedValuesOf("currency"), "Rs", "Rp", "RMB?", "[Kk]r"].join("|");
/** Digits that state no result: plot-3f-1.png, Q1, 2nd, and "the shares add up to 100%". */
const notFigures = new RegExp(
  [
    String.raw`[\w-]+\.(?:png|jpe?g|svg|gif|webp|pdf|[ct]sv|jsonl?|xlsx|txt|ipynb)\b`,
    String.raw`\b(?!(?:${currencies})\d)[A-Za-z_]+\d\w*`,
    String.raw`\b\d+(?:st|nd|rd|th)\b`,
    String.raw`\b(?<=(?:adds? up|sums?) to |^\W*Total[^A-Za-z\n]*)100(?:\.0+)? ?%`,
  ].join("|"),
  "gm",
);
/** Signs in code, data or a request that numbers are already in a unit, so that 5 may be "5 million". */
const signsOfScale: Record<number, RegExp> = {
  0.01: /\* ?100\b|\b100(\.0)? ?\*|mul\w*\(100\)|%(?![\w.]| \d)|[_"'](pct|percent(age)?)["'_]|_pct\b/i,
  1000: /thousand|\/ ?(1e3|1_?000)\b|[_($\d]k(\b|_)/i,
  1000000: /million|\/ ?\(?(1e6|1_?000_?000|10 ?\*\* ?6)\b|[_($\d](mn?|mio|musd)(\b|_)/i,
  1000000000: /billion|\/ ?\(?(1e9|1(_?000){3}|10 ?\*\* ?9)\b|[_($]bn?(\b|_)|\dbn?\b/i,
};
const significanceLevel = /^0?\.(?:05|0{0,3}1|10)$/;
const bound =
  /(?:(?<less>[<≤]|\\leq?|below|under|(?:less|smaller|lower) than)|[>≥]|above|(?:greater|larger|higher) than)[^\d.]{0,40}$/i;

/** "1,234.5" and "1.234,5" are the same number, and "1.234" may be either of two. */
function spellings(written: string): string[] {
  const text = written.replace(/[\s'’]/g, "");
  const found: string[] = [];
  if (/^(\d*|\d{1,3}(,\d{2,3})*,\d{3})(\.\d+)?(e.+)?$/i.test(text)) found.push(text.replaceAll(",", ""));
  // Nobody writes 7 as "7,000".
  if (/^(\d+,\d+|[1-9]\d{0,2}(\.\d{3})+(,\d+)?)$/.test(text) && !/^\d{1,3},\d\d0$/.test(text))
    found.push(text.replaceAll(".", "").replace(",", "."));
  return found;
}

function possibleReadings(spelling: string, unit: string, isHedged: boolean, context: string): Reading[] {
  const [, whole = "", decimals = "", exponent = "0"] = /^(\d*)\.?(\d*)(?:e(.+))?$/i.exec(spelling) ?? [];
  // "About 8,400" may stand for 8,420. A plain "8,400" may not.
  const zeros = isHedged && decimals === "" ? (/(?<=[1-9])0*$/.exec(whole)?.[0].length ?? 0) : 0;
  const step = 10 ** (zeros - decimals.length + Number(exponent));
  // Decimals may have been cut off instead of rounded.
  const reading = { value: Number(spelling), below: step * 0.5001, above: step * (decimals === "" ? 0.5001 : 0.9999) };
  const times = (by: number): Reading => ({
    value: reading.value * by,
    below: reading.below * by,
    above: reading.above * by,
  });
  if (unit === "") return [reading];
  const scale = scales[unit.toLowerCase()] ?? 0.01;
  // A rate is seldom above 1, so 37.5 is taken to be in percent. "5m" may be metres.
  const mayBeScaled = (scale < 1 && reading.value >= 1) || unit === "m" || signsOfScale[scale]?.test(context);
  return mayBeScaled ? [times(scale), reading] : [times(scale)];
}

/** "p < 0.05" is true of every smaller p. */
function parseBounds(number: string, before: string): Reading[] {
  const match = significanceLevel.test(number) && /\bp\b|significan/i.test(before) && bound.exec(before);
  if (!match) return [];
  const value = Number(number);
  return [match.groups?.less ? { value, below: value, above: 0 } : { value, below: 0, above: 0.9999 - value }];
}

/** Without LaTeX's spellings, and without the numbers of a list, which count up from 1. */
function normalize(answer: string): string {
  const items = new Set([0]);
  return answer
    .replace(/\{([,.])\}|\\(%)/g, "$1$2")
    .replaceAll("\\,", "\u202f")
    .replace(/^[\s>#*]*(\d{1,2})[.)]\**(?= +\S)/gm, (marker, number: string) => {
      if (!items.has(Number(number) - 1)) return marker;
      items.add(Number(number));
      return "_";
    });
}

/** `context` is the code, data and request, which may show that numbers are in percent or in millions. */
export function figuresIn(answer: string, context = ""): Figure[] {
  const text = normalize(answer).replace(notFigures, "_");
  return [...text.matchAll(figurePattern)].flatMap(({ groups = {}, index }) => {
    const { number = "", unit = "", hedge = "" } = groups;
    const readings = spellings(number).flatMap((each) => possibleReadings(each, unit.trim(), hedge !== "", context));
    // If it is not a number, it is a list or a date, such as "1,2,3" or "24.12.2024".
    if (readings.length === 0) return figuresIn(number.replace(/\D/g, "; "));
    if (unit === "") readings.push(...parseBounds(number, text.slice(0, index) + hedge));
    return [{ text: number + unit, hasUnit: unit !== "", readings }];
  });
}

/** Every number that a text may hold. "120,240" is one number, but on a line that looks like CSV it may be two. */
export function numbersIn(text: string): number[] {
  return text.split("\n").flatMap((line) => {
    const isCsv = /[^\d\s],\S|\d,[^\d\s]|\[[\d.]+,\d|^[-\d.,]+\s*$/.test(line);
    return [...line.matchAll(new RegExp(`(${digits})(%?)`, "giu"))].flatMap(([, written = "", percent]) => {
      const whole = spellings(written);
      const isOne = !isCsv && whole.length > 0 && /,\d{3}\b/.test(written);
      const parts = isOne ? [] : written.split(whole.length === 0 && !written.includes(",") ? "." : ",");
      const numbers = [...whole, ...parts].map(Number).filter(Number.isFinite);
      return percent ? [...numbers, ...numbers.map((number) => number / 100)] : numbers;
    });
  });
}

export function isAmong({ readings }: Figure, numbers: readonly number[]): boolean {
  return readings.some(({ value, below, above }) => numbers.some((n) => n >= value - below && n <= value + above));
}

/** The number that a figure was probably meant to be, if one is within 2% of it. */
export function nearestTo({ readings }: Figure, numbers: readonly number[]): number | undefined {
  const distance = (n: number): number => Math.min(...readings.map(({ value }) => Math.abs(n - value) / value));
  return numbers.filter((n) => distance(n) <= 0.02).toSorted((a, b) => distance(a) - distance(b))[0];
}

/** Rounds long decimals to two places, or to four digits if that is more. */
export function roundDecimals(text: string): string {
  return text.replace(/(?<![\w.:])\d{1,15}\.\d{5,}(?![\w]|\.\d)/g, (written) => {
    const number = Number(written);
    return String(Number(number >= 10 ? number.toFixed(2) : number.toPrecision(4)));
  });
}

const upToTwelve = "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve";
const larger = "(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty";
const spelledOut = new RegExp(
  String.raw`\b(?:${larger}|(?:${upToTwelve}) (?:hundred|thousand|million|percent|point (?:${upToTwelve})))\b`,
  "gi",
);

/** English words for numbers, in lower case. Small counts, as in "the three regions", are ordinary prose. */
export function figuresInWords(text: string): string[] {
  return text.toLowerCase().match(spelledOut) ?? [];
}
