/** One way to read a figure: its value, and how far from it a number may lie and still be rounded to it. */
interface Reading {
  readonly value: number;
  readonly below: number;
  readonly above: number;
}

/** A number in an answer. Signs are left out, since "fell by 5" reports -5. */
export interface Figure {
  readonly text: string;
  readonly readings: readonly Reading[];
}

const scales: Record<string, number> = { k: 1e3, thousand: 1e3, m: 1e6, million: 1e6, b: 1e9, bn: 1e9, billion: 1e9 };
const digits = String.raw`(?:\d+(?:[.,]\d+|[\u00a0\u202f\u2009'’]\d{3}(?!\d))*|(?<![\p{L}\d.)])\.\d+)(?:e[-+]?\d+)?`;
const hedge = String.raw`(?<hedge>(?:\b(?:about|around|roughly|approx\w*\.?|nearly|almost|some|over|under|than)|[~≈])[\s*$€£¥]*)?`;
const unit = String.raw`(?<unit>\s?(?:%|per ?cent|(?:thousand|million|billion)\b)|(?:k|m|bn?)\b)?`;
const figurePattern = new RegExp(`${hedge}(?<number>\\d{1,3}(?: \\d{3})+(?:[.,]\\d+)?(?!\\d)|${digits})${unit}`, "giu");
/** Digits that state no quantity: the numbers of a list, names such as Q1 and plot-3f-1.png, and ordinals. */
const notFigures =
  /^[\s>#*]*\d{1,2}[.)]\**(?= +\S)|[\w-]+\.(?:png|jpe?g|svg|gif|webp|pdf|[ct]sv|jsonl?|xlsx|txt|ipynb)\b|\b(?!USD|EUR|GBP|CHF)[A-Za-z_]+\d\w*|\b\d+(?:st|nd|rd|th)\b/gm;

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

function readingsOf(spelling: string, unit: string, isHedged: boolean): Reading[] {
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
  return unit === "" ? [reading] : [reading, times(scales[unit] ?? 0.01)];
}

export function figuresIn(answer: string): Figure[] {
  return [...answer.replace(notFigures, "_").matchAll(figurePattern)].flatMap(({ groups = {} }) => {
    const { number = "", unit = "", hedge } = groups;
    const readings = spellings(number).flatMap((each) => readingsOf(each, unit.trim().toLowerCase(), Boolean(hedge)));
    // What is no number is a list or a date, such as "1,2,3" or "24.12.2024".
    return readings.length > 0 ? [{ text: number + unit, readings }] : figuresIn(number.replace(/\D/g, "; "));
  });
}

/** Every number that a text may hold. In output, "120,240" can be one number or two. */
export function numbersIn(text: string): number[] {
  return [...text.matchAll(new RegExp(`(${digits})(%?)`, "giu"))].flatMap(([, written = "", percent]) => {
    const whole = spellings(written);
    const parts = written.split(whole.length === 0 && !written.includes(",") ? "." : ",");
    const numbers = [...whole, ...parts].map(Number).filter(Number.isFinite);
    return percent ? [...numbers, ...numbers.map((number) => number / 100)] : numbers;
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

/** Long decimals with two places, or four digits if that is more. */
export function rounded(text: string): string {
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
