import { wordsOf } from "../util/tokenize.js";
import type { Tool } from "./tool.js";
import type { Selection } from "./toolbox.js";

/** More than this cost tokens in every request, and make models choose worse. */
const mostOffered = 20;
const longestQuery = 200;

export type ToolSearch = (query: string) => Tool[];

/** Searches the tools by name, tags and description. The best come first. */
async function searchOver({ tools }: Selection): Promise<ToolSearch> {
  const { default: MiniSearch } = await import("minisearch");
  const tokenize = (text: string): string[] => wordsOf(text.replace(/(?<=\p{Ll})(?=\p{Lu})/gu, " "));
  const index = new MiniSearch<Tool>({
    idField: "name",
    fields: ["name", "tags", "description"],
    tokenize,
    searchOptions: {
      boost: { name: 2 },
      // These two stand in for a stemmer.
      prefix: (term) => term.length > 3,
      fuzzy: (term) => term.length > 4 && 0.2,
      tokenize: (query) => [...new Set(tokenize(query).reverse())].slice(0, longestQuery),
    },
  });
  index.addAll([...tools.values()]);
  return (query) => index.search(query).map(({ id }) => tools.get(id) as Tool);
}

/** All the tools if they are few. Of many, those that were named, and then the best for the query, with a way to search on. */
export async function pickTools(selection: Selection, query: string): Promise<{ picked: Tool[]; search?: ToolSearch }> {
  const { tools, named } = selection;
  if (tools.size <= mostOffered || named.size === tools.size) return { picked: [...tools.values()] };
  const search = await searchOver(selection);
  const found = search(query).filter((tool) => !named.has(tool));
  const picked = new Set([...named, ...found.slice(0, Math.max(mostOffered - named.size, mostOffered / 4))]);
  // In their own order, so that the same pick gives the same prompt.
  return { picked: [...tools.values()].filter((tool) => picked.has(tool)), search };
}
