import type { Column } from "./tables.js";

/** What a request for the highest or lowest of something compares. */
export interface Ranking {
  /** A column whose values repeat, or a period such as "month". Without it, single rows may be meant. */
  readonly group?: string;
  readonly isPeriod?: boolean;
}

// A list, since other words end in "est" too: "interest", "Budapest".
const adjectives =
  "high|low|larg|small|bigg|great|few|long|short|cheap|old|young|fast|slow|hott|cold|warm|wett|strong|weak|light|tall|rich";
const superlative = String.raw`\b(?:most|least|best|worst|top(?: \d+)?|(?:${adjectives}|[a-z]{2,}i)est)\b`;
const word = String.raw`[\p{L}_]+`;
/** "Which sales region ..." and "the region with the ...". */
const subject = new RegExp(
  String.raw`\b(?:which|what(?! (?:is|was|are|were)\b)) (${word}(?: ${word})?)|(${word}) (?:with|that \w+) the\b`,
  "u",
);
/** "The wettest month". */
const ranked = new RegExp(String.raw`${superlative}(?:-\w+)? (${word})`, "u");
/** "The largest order", but neither "the most orders" nor "the highest order total". */
const rankedRow = new RegExp(String.raw`${superlative} (${word})(?<!s)(?: *[,.?]|$| (?:in|of|and|by|on)\b)`, "u");
const period = /^(?:month|quarter|year|week|weekday)$/;

function wordsIn(text = ""): string[] {
  const words = text.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
  return (words.match(/\p{L}+/gu) ?? []).map((each) => each.replace(/ies$/, "y").replace(/s$/, ""));
}

/** The column with this `use` whose name has the most of these words. */
function columnFor(nouns: readonly string[], use: Column["use"], columns: readonly Column[]): string | undefined {
  const shared = (name: string): number => wordsIn(name).filter((each) => nouns.includes(each)).length;
  const names = columns.filter((column) => column.use === use && shared(column.name) > 0).map(({ name }) => name);
  return names.toSorted((a, b) => shared(b) - shared(a))[0];
}

/** It reads only English. For any other request, the model gets no hint. */
export function rankingIn(request: string, columns: readonly Column[]): Ranking | undefined {
  const text = request
    .toLowerCase()
    .replace(/\bat (least|most)\b/g, "")
    .replace(/day of the week/g, "weekday");
  if (!new RegExp(superlative).test(text)) return undefined;
  const row = wordsIn(rankedRow.exec(text)?.[1]);
  const isRow = columnFor(row, "id", columns) !== undefined && columnFor(row, "group", columns) === undefined;
  if (isRow || /\b(single|individual)\b/.test(text)) return {};
  const match = subject.exec(text) ?? ranked.exec(text);
  const nouns = wordsIn(match?.[1] ?? match?.[2]);
  const group = columnFor(nouns, "group", columns);
  if (group !== undefined) return { group };
  const unit = nouns.find((noun) => period.test(noun));
  return unit !== undefined && columns.some(({ use }) => use === "date") ? { group: unit, isPeriod: true } : {};
}

/** Without it, a small model takes the largest row for the group with the largest total. */
export function rankingHint(ranking: Ranking | undefined): string {
  if (ranking?.group === undefined) return "";
  return `Each ${ranking.group} has many rows, so group by ${ranking.group} first.`;
}
