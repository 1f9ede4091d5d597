import type { Table } from "./tables.js";

/** What a request for the highest or lowest of something compares. */
export interface Ranking {
  /** A column whose values repeat, or a period such as "month". Without it, single rows may be meant. */
  readonly group?: string;
  readonly isPeriod?: boolean;
}

const superlative = String.raw`most|least|best|worst|top(?: \d+)?|(?!interest|request|forest|harvest|(?:north|south|mid)west)[a-z]{3,}est`;
const period = /^(?:month|quarter|year|week|weekday)$/;

function wordsIn(text: string): string[] {
  const words = text.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
  return (words.match(/\p{L}+/gu) ?? []).map((word) => word.replace(/ies$/, "y").replace(/s$/, ""));
}

/** It reads only English. For any other request, the model gets no hint. */
export function rankingIn(request: string, tables: readonly Pick<Table, "groups" | "hasDates">[]): Ranking | undefined {
  const text = request
    .toLowerCase()
    .replace(/\bat (least|most)\b/g, "")
    .replace(/day of the week/g, "weekday");
  if (!new RegExp(String.raw`\b(?:${superlative})\b`).test(text)) return undefined;
  if (/\b(single|individual)\b/.test(text)) return {};
  // "Which sales region ...", "the region with the ...", and then "the wettest month".
  const subject =
    /\b(?:which|what(?! (?:is|was|are|were)\b)) ([\p{L}_]+(?: [\p{L}_]+)?)|([\p{L}_]+) (?:with|that \w+) the\b/u.exec(
      text,
    ) ?? new RegExp(String.raw`\b(?:the|in) (?:${superlative})(?:-\w+)? ([\p{L}_]+)`, "u").exec(text);
  const nouns = wordsIn(subject?.[1] ?? subject?.[2] ?? "");
  const shared = (name: string): number => wordsIn(name).filter((word) => nouns.includes(word)).length;
  const [group] = tables
    .flatMap(({ groups }) => groups)
    .filter(shared)
    .toSorted((a, b) => shared(b) - shared(a));
  if (group !== undefined) return { group };
  const unit = tables.some(({ hasDates }) => hasDates) ? nouns.find((noun) => period.test(noun)) : undefined;
  return unit === undefined ? {} : { group: unit, isPeriod: true };
}

export function hintFor(ranking: Ranking | undefined): string {
  if (ranking?.group === undefined) return "";
  return `Each ${ranking.group} has many rows, so group by ${ranking.group} first.`;
}
