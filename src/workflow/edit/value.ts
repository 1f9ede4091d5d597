// The values that an edit writes, and their text.
import { TroupeError } from "../../util/errors.js";
import { type Item, TypedScalar } from "../file/item.js";
import { parseScalar } from "../file/source.js";

/** An alias that stays one. */
export class AliasValue {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }
}

/** A number or a boolean is a `TypedScalar`, which keeps its spelling. */
export type Value = string | TypedScalar | AliasValue | null | Value[] | Map<string, Value>;

const maxCopiedValues = 100_000;

/** Gives a function to call for each value that is copied, since aliases can make a small file vast. */
export function copyCounter(): () => void {
  let count = 0;
  return () => {
    if (++count > maxCopiedValues)
      throw new TroupeError("INVALID_ARGUMENT", "With its aliases, this value is too large. Change it in the YAML.");
  };
}

/** A copy of an item, with its aliases expanded. */
export function valueOfItem(item: Item | undefined, count = copyCounter()): Value {
  const { value = null } = item ?? {};
  count();
  if (value instanceof Map) return new Map([...value].map(([key, part]) => [key, valueOfItem(part, count)]));
  return Array.isArray(value) ? value.map((part) => valueOfItem(part, count)) : (value as Value);
}

/** Converts JSON, and leaves out the fields that are undefined. */
export function toValue(json: unknown): Value {
  if (typeof json === "number" || typeof json === "boolean") return new TypedScalar(String(json), json);
  if (Array.isArray(json)) return json.map(toValue);
  if (typeof json !== "object" || json === null) return json as string | null;
  return new Map(Object.entries(json).flatMap(([key, part]) => (part === undefined ? [] : [[key, toValue(part)]])));
}

/** Characters that only double quotes can hold, or that would be invisible. */
const special = /[^\P{C}\n\t\u200c\u200d]|[\u2028\u2029]/u;

function isPlain(text: string, isInFlow: boolean): boolean {
  // Other YAML readers have more kinds of number, and dates.
  const looksTyped = parseScalar(text) !== text || /^([-+.]?\d[\w:.+-]*|\.inf|\.nan|=|<<)$/i.test(text);
  const hasSyntax =
    /^[\s\-?:,[\]{}#&*!|>'"%@`]|[\s:]$|:\s|\s#|[\n\t]/.test(text) || (isInFlow && /[,[\]{}:?]/.test(text));
  return !looksTyped && !hasSyntax && !special.test(text);
}

function doubleQuoted(text: string): string {
  const escaped = (mark: string): string => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, escaped);
}

/** How a value is written now, which its replacement follows where it can. */
export interface Style {
  readonly quote?: "'" | '"';
  /** For a block scalar. */
  readonly header?: "|" | ">";
  /** Keeps a map or a list on one line. */
  readonly isFlow?: boolean;
}

/** A key of a map. */
export const keyText = (key: string): string => (key === "<<" || isPlain(key, true) ? key : doubleQuoted(key));

/** A value on one line. */
export function inlineText(value: Value, isInFlow = false, { quote }: Style = {}): string {
  if (value === null) return "null";
  if (value instanceof TypedScalar) return value.source;
  if (value instanceof AliasValue) return `*${value.name}`;
  if (Array.isArray(value)) return `[${value.map((part) => inlineText(part, true)).join(", ")}]`;
  if (value instanceof Map) {
    const pairs = [...value].map(([key, part]) => `${keyText(key)}: ${inlineText(part, true)}`);
    return pairs.length === 0 ? "{}" : `{ ${pairs.join(", ")} }`;
  }
  if (!quote && isPlain(value, isInFlow)) return value;
  const prefersSingle = quote === "'" || (!quote && /["\\]/.test(value));
  return prefersSingle && !/[\n\t]/.test(value) && !special.test(value)
    ? `'${value.replaceAll("'", "''")}'`
    : doubleQuoted(value);
}

/** The text of a value in block style: what stays on the line of its key, and the lines below, not yet indented. */
export function blockLines(value: Value, style: Style = {}): [first: string, ...below: string[]] {
  if (style.isFlow) return [inlineText(value, false, style)];
  if (value instanceof Map && value.size > 0)
    return ["", ...[...value].flatMap(([key, part]) => entryLines(key, part))];
  if (Array.isArray(value) && value.some((part) => part instanceof Map))
    return ["", ...value.flatMap((part) => entryLines(undefined, part))];
  if (typeof value !== "string" || !(style.header || value.includes("\n"))) return [inlineText(value, false, style)];
  const body = value.replace(/\n$/, "");
  // Blank lines at its ends would need indicators, and would join those of the file.
  if (!/^\S/.test(body) || /\n\s*$/.test(body) || special.test(body)) return [inlineText(value)];
  const header = style.header === ">" && !body.includes("\n") ? ">" : "|";
  return [body === value ? `${header}-` : header, ...body.split("\n")];
}

/** Indents the lines that are not empty. */
export const indented = (lines: readonly string[], by: number): string[] =>
  lines.map((line) => line && " ".repeat(by) + line);

/** The lines of one entry of a block map, or with no key, of a block list. */
export function entryLines(key: string | undefined, value: Value, style?: Style): string[] {
  const [first, ...below] = blockLines(value, style);
  if (key !== undefined) return [`${keyText(key)}:${first && ` ${first}`}`, ...indented(below, 2)];
  return first ? [`- ${first}`, ...indented(below, 2)] : [`- ${below[0]}`, ...indented(below.slice(1), 2)];
}
