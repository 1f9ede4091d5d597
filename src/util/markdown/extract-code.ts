import { TroupeError } from "../errors.js";
import { codeBlocks } from "./code-blocks.js";
import { canonicalLanguage } from "./languages.js";

/**
 * The file in a model's reply: its longest fenced block in `language`, with any fences nested inside it.
 * A reply without fences is the file. Throws if that would be empty, so that no empty file is written.
 */
export function extractCode(reply: string, language?: string): string {
  const wanted = language === undefined ? undefined : canonicalLanguage(language);
  const blocks = codeBlocks(reply, language);
  const named = blocks.filter((block) => block.language === wanted);
  const unnamed = blocks.filter((block) => wanted === undefined || block.language === "");
  const [longest] = (named.length > 0 ? named : unnamed).toSorted((a, b) => b.code.length - a.code.length);
  // An unfenced Markdown file may contain fenced blocks of its own, which must not be extracted.
  const isWrapped = blocks[0]?.language === "" && (blocks[0].before.trim() === "" || isDocument(blocks[0]));
  const isBare = blocks.length === 0 || (wanted === "markdown" && named.length === 0 && !isWrapped);
  const code = (isBare ? reply : (longest?.code ?? "")).replace(/^\s*\n/, "").trimEnd();
  if (code !== "") return `${code}\n`;
  const message = `The reply holds no ${language ?? "fenced"} code. Ask for it in a fenced block.`;
  throw new TroupeError("INVALID_ANSWER", message);
}

/** Whether a block starts with a heading, and follows at most one line that is not a heading. */
function isDocument({ before, code }: { before: string; code: string }): boolean {
  return code.startsWith("# ") && !/^#|\n/.test(before.trim());
}
