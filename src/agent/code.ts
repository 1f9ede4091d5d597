import { TroupeError } from "../run/errors.js";

interface Block {
  readonly language: string;
  readonly code: string;
}

const fenceLine = /^([ \t]*)(`{3,}|~{3,})[ \t]*([^`\s]*)[^`]*$/;
const sameLanguage: Record<string, string> = {
  py: "python",
  python3: "python",
  js: "javascript",
  ts: "typescript",
  md: "markdown",
  sh: "bash",
  shell: "bash",
  yml: "yaml",
};

function canonical(language: string): string {
  const name = language.toLowerCase().replace(/:.*/, "");
  return Object.hasOwn(sameLanguage, name) ? (sameLanguage[name] as string) : name;
}

/**
 * The file in a model's reply: its longest fenced block in `language`, with any fences nested inside it.
 * A reply without fences is the file. Throws if that would be empty, so that no empty file is written.
 */
export function extractCode(reply: string, language?: string): string {
  const wanted = language === undefined ? undefined : canonical(language);
  const blocks = blocksIn(reply.split(/\r?\n/));
  const named = blocks.filter((block) => block.language === wanted);
  const unnamed = blocks.filter((block) => wanted === undefined || block.language === "");
  const [longest] = (named.length > 0 ? named : unnamed).toSorted((a, b) => b.code.length - a.code.length);
  // A Markdown file that came bare has fences of its own, which are not its wrapping.
  const isBare =
    blocks.length === 0 || (wanted === "markdown" && named.length === 0 && !/^\s*(`{3,}|~{3,})\s*\n/.test(reply));
  const code = (isBare ? reply : (longest?.code ?? "")).replace(/^\s*\n/, "").trimEnd();
  if (code !== "") return `${code}\n`;
  throw new TroupeError(
    "INVALID_ANSWER",
    `The reply holds no ${language ?? "fenced"} code. Ask for it in a fenced block.`,
  );
}

function blocksIn(lines: string[]): Block[] {
  const fences = lines.flatMap((line, index) => {
    const [, indent = "", marks, language = ""] = fenceLine.exec(line) ?? [];
    return marks ? [{ index, indent, marks, language: canonical(language) }] : [];
  });
  const blocks: Block[] = [];
  for (let at = 0; at < fences.length; at++) {
    const opener = fences[at] as (typeof fences)[number];
    const isPeer = ({ marks, indent }: typeof opener): boolean =>
      marks.startsWith(opener.marks) && indent.length <= opener.indent.length + 3;
    let end = lines.length;
    // Models nest fences of one length. One that names a language opens; a bare one closes.
    for (let depth = 1; depth > 0 && ++at < fences.length; ) {
      const fence = fences[at] as typeof opener;
      if (!isPeer(fence)) continue;
      // In Markdown a bare fence may open too. It does if there are fences left to close both it and the file.
      const spare =
        opener.language === "markdown" &&
        depth === 1 &&
        fences[at + 1]?.language === "" &&
        fences[at + 2] !== undefined;
      depth += fence.language !== "" || spare ? 1 : -1;
      if (depth === 0) end = fence.index;
    }
    const body = lines
      .slice(opener.index + 1, end)
      .map((line) => (line.startsWith(opener.indent) ? line.slice(opener.indent.length) : line));
    blocks.push({ language: opener.language, code: body.join("\n") });
  }
  return blocks;
}
