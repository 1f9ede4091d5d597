import { wordsOf } from "../util/tokenize.js";
import type { Tool } from "./tool.js";
import type { Selection } from "./toolbox.js";

/** More tools than this cost tokens in every request, and make models choose worse. */
const mostOffered = 20;
const longestQuery = 200;

export type ToolSearch = (query: string) => Tool[];

/** Builds a search over the tools' names, tags and descriptions. It returns the best match first. */
async function searchOver({ tools }: Selection): Promise<ToolSearch> {
  const { default: MiniSearch } = await import("minisearch");
  const tokenize = (text: string): string[] => wordsOf(text.replace(/(?<=\p{Ll})(?=\p{Lu})/gu, " "));
  const index = new MiniSearch<Tool>({
    idField: "name",
    fields: ["name", "tags", "description"],
    tokenize,
    searchOptions: {
      boost: { name: 2 },
      // Prefix and fuzzy matching replace a stemmer.
      prefix: (term) => term.length > 3,
      fuzzy: (term) => term.length > 4 && 0.2,
      tokenize: (query) => [...new Set(tokenize(query).reverse())].slice(0, longestQuery),
    },
  });
  index.addAll([...tools.values()]);
  return (query) => index.search(query).map(({ id }) => tools.get(id) as Tool);
}

/**
 * Returns all tools if there are few. Otherwise returns the named ones, the best matches for the query, and a search
 * for more.
 */
export async function pickTools(selection: Selection, query: string): Promise<{ picked: Tool[]; search?: ToolSearch }> {
  const { tools, named } = selection;
  if (tools.size <= mostOffered || named.size === tools.size) return { picked: [...tools.values()] };
  const search = await searchOver(selection);
  const found = search(query).filter((tool) => !named.has(tool));
  const picked = new Set([...named, ...found.slice(0, Math.max(mostOffered - named.size, mostOffered / 4))]);
  // Keep the original order, so that the same tools give the same prompt.
  return { picked: [...tools.values()].filter((tool) => picked.has(tool)), search };
}
