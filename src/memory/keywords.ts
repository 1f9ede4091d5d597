import { searchTerms } from "../util/tokenize.js";
import type { Database } from "./database.js";

const maxQueryWords = 128;
/** The maximum number of entries to rank, since ranking takes time for each match. */
const maxRankedEntries = 4000;
const minCommonCount = 1000;
const maxCommonWords = 4;

/**
 * Each word is prefixed with the id of its namespace, so that other namespaces do not slow a search down. The stemmer
 * treats the prefix as leading consonants, which do not change the stem.
 */
export function indexWords(database: Database, space: number, id: number, content: string): void {
  const terms = searchTerms(content).map((word) => `${space}x${word}`);
  database.run("insert into words (rowid, terms) values (cast(? as integer), ?)", id, terms.join(" "));
}

/** The ids of the entries that best match a query by BM25, best first. The rarest words of the query decide. */
export function searchKeywords(database: Database, namespace: string, query: string, limit: number): number[] {
  const space = database.spaceId(namespace);
  const matchExpression = (words: string[], operator: string): string =>
    words.map((word) => `"${space}x${word}"`).join(operator);
  const ids = (sql: string, ...values: unknown[]): number[] =>
    database.all<{ id: number }>(sql, ...values).map(({ id }) => id);
  const countMatches = (word: string): number =>
    ids(
      "select count(*) as id from (select 1 from words where words match ? limit ?)",
      matchExpression([word], ""),
      minCommonCount,
    )[0] ?? 0;

  const distinct = [...new Set(searchTerms(query))];
  // What a long message asks for is usually at its start or its end.
  distinct.splice(maxQueryWords / 2, Math.max(0, distinct.length - maxQueryWords));
  const counted = distinct
    .map((word) => ({ word, count: countMatches(word) }))
    .filter(({ count }) => count > 0)
    .sort((a, b) => a.count - b.count);
  const rare: string[] = [];
  let matches = 0;
  for (const { word, count } of counted) {
    matches += count;
    if (count < minCommonCount && matches <= maxRankedEntries) rare.push(word);
  }
  const found = new Set(
    rare.length === 0
      ? []
      : ids(
          "select rowid as id from words where words match ? order by bm25(words), rowid desc limit ?",
          matchExpression(rare, " OR "),
          limit,
        ),
  );
  // A single common word says little. Fill the remaining places with the newest entries that contain most of them.
  const common = counted
    .filter(({ count }) => count >= minCommonCount)
    .slice(0, maxCommonWords)
    .map(({ word }) => word);
  for (; common.length > 0 && found.size < limit; common.pop()) {
    for (const id of ids(
      "select rowid as id from words where words match ? order by rowid desc limit ?",
      matchExpression(common, " AND "),
      limit,
    ))
      found.add(id);
  }
  return [...found].slice(0, limit);
}
