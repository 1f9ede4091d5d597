import { newId } from "../util/ids.js";
import { tryJson } from "../util/json.js";

// Node 20 cannot read or write a JSON number beyond 2^53 exactly, so it is encoded as a string with this prefix.
const prefix = `integer-${newId()}:`;
const marked = new RegExp(`"${prefix}(-?\\d+)"`, "g");

/** Whether a text is the digits of an integer beyond 2^53. */
export function isBigInteger(text: string): boolean {
  return /^-?[1-9]\d{15,}$/.test(text) && !Number.isSafeInteger(Number(text));
}

/** Whether a number would print as this integer, as with 602200000000000000000000. */
export function fitsNumber(digits: string): boolean {
  const significant = (text: string): string => text.replace(/e.*|\D/g, "").replace(/(?<!0)0+$/, "");
  return significant(Number(digits).toExponential()) === significant(digits);
}

/** JSON with each big integer as a marked string, which survives another library's parsing. */
export function markIntegers(json: string): string {
  if (!/\d{16}/.test(json)) return json;
  let isInString = false;
  return json.replace(/\\.|"|-?\d[\d.e+-]*/gis, (token) => {
    if (token === '"') isInString = !isInString;
    const digits = token.replace(/\.0+$/, "");
    return !isInString && isBigInteger(digits) ? `"${prefix}${digits}"` : token;
  });
}

export function unmarkIntegers(json: string): string {
  return json.replace(marked, "$1");
}

/** Like `tryJson`, with a bigint for each integer beyond 2^53. */
export function parseExactJson(json: string): unknown {
  const rounded = tryJson(json);
  const text = rounded === undefined ? json : markIntegers(json);
  if (text === json) return rounded;
  return JSON.parse(text, (_, item) =>
    typeof item === "string" && item.startsWith(prefix) ? BigInt(item.slice(prefix.length)) : item,
  );
}

/** JSON with each bigint as a marked string. */
export function stringifyMarked(value: unknown): string {
  return JSON.stringify(value, (_, item) => (typeof item === "bigint" ? `${prefix}${item}` : item));
}

/** JSON with each bigint as a number. */
export function stringifyExactJson(value: unknown): string {
  return unmarkIntegers(stringifyMarked(value));
}
