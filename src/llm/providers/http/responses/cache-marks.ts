import type { ResponseInputContent, ResponseInputItem } from "openai/resources/responses/responses";
import { estimateTokens } from "../../../context-window.js";
import type { ModelRequest } from "../../../provider.js";
import { splitAtParagraphs } from "../paragraphs.js";
import { paramsOf } from "../params.js";
import { vendorOf } from "../vendor.js";

/** OpenAI caches no shorter prompt. */
const minCachedTokens = 1024;

/** A user's own `prompt_cache_options` replaces our marks. */
export function wantsCacheMarks(request: ModelRequest): boolean {
  return (
    ["openai", "azure"].includes(vendorOf(request.llm)) &&
    !("prompt_cache_options" in paramsOf(request)) &&
    estimateTokens(request.messages) >= minCachedTokens
  );
}

/**
 * From GPT-5.6 on, OpenAI caches a prompt only up to a mark, and sets one itself at the end. That one is of no use if
 * the next request has another final instruction. So every block of the input but the last is marked. The server writes
 * at the last three marks, and reads at the earlier ones.
 */
export function withCacheMarks(items: readonly ResponseInputItem[]): ResponseInputItem[] {
  return items.map((item, index) => {
    if (item.type !== "message" || item.role === "assistant") return item;
    const parts: ResponseInputContent[] =
      typeof item.content === "string" ? [{ type: "input_text", text: item.content }] : item.content;
    const blocks = parts.flatMap((part): ResponseInputContent[] =>
      part.type === "input_text" ? splitAtParagraphs(part.text).map((text) => ({ ...part, text })) : [part],
    );
    const unmarked = index === items.length - 1 ? blocks.length - 1 : -1;
    const content = blocks.map((block, at) =>
      at === unmarked ? block : { ...block, prompt_cache_breakpoint: { mode: "explicit" as const } },
    );
    return { ...item, content };
  });
}
