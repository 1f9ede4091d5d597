import { searchTerms } from "../util/tokenize.js";
import type { Tool } from "./tool.js";
import type { ToolSelection } from "./toolbox.js";

/** More tools than this cost tokens in every request, and make models choose worse. */
const maxOfferedTools = 20;
const maxQueryTerms = 200;

export type ToolSearch = (query: string) => Tool[];

/** Builds a search over the tools' names, tags and descriptions. It returns the best match first. */
async function buildSearch({ tools }: ToolSelection): Promise<ToolSearch> {
  const { default: MiniSearch } = await import("minisearch");
  const tokenize = (text: string): string[] => searchTerms(text.replace(/(?<=\p{Ll})(?=\p{Lu})/gu, " "));
  const index = new MiniSearch<Tool>({
    idField: "name",
    fields: ["name", "tags", "description"],
    tokenize,
    searchOptions: {
      boost: { name: 2 },
      // Prefix and fuzzy matching replace a stemmer.
      prefix: (term) => term.length > 3,
      fuzzy: (term) => term.length > 4 && 0.2,
      tokenize: (query) => [...new Set(tokenize(query).reverse())].slice(0, maxQueryTerms),
    },
  });
  index.addAll([...tools.values()]);
  return (query) => index.search(query).map(({ id }) => tools.get(id) as Tool);
}

/**
 * Returns all tools if there are few. Otherwise returns the named ones, the best matches for the query, and a search
 * for more.
 */
export async function pickTools(
  selection: ToolSelection,
  query: string,
): Promise<{ picked: Tool[]; search?: ToolSearch }> {
  const { tools, named } = selection;
  if (tools.size <= maxOfferedTools || named.size === tools.size) return { picked: [...tools.values()] };
  const search = await buildSearch(selection);
  const found = search(query).filter((tool) => !named.has(tool));
  const picked = new Set([...named, ...found.slice(0, Math.max(maxOfferedTools - named.size, maxOfferedTools / 4))]);
  // Keep the original order, so that the same tools give the same prompt.
  return { picked: [...tools.values()].filter((tool) => picked.has(tool)), search };
}
