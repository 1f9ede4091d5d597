import { TroupeError } from "../run/errors.js";

interface Fence {
  readonly index: number;
  readonly indent: string;
  readonly marks: string;
  readonly language: string;
}

// The first name of each is the one used here.
const spellings = [
  "python py python3",
  "javascript js jsx mjs cjs node",
  "typescript ts tsx mts",
  "markdown md",
  "bash sh shell zsh",
  "yaml yml",
  "cpp c++ cc",
  "csharp c# cs",
  "go golang",
  "rust rs",
  "ruby rb",
  "kotlin kt",
].map((names) => names.split(" "));

function canonical(language: string): string {
  const name = language.toLowerCase().replace(/[:\s].*/, "");
  return spellings.find((names) => names.includes(name))?.[0] ?? name;
}

/**
 * The file in a model's reply: its longest fenced block in `language`, with any fences nested inside it.
 * A reply without fences is the file. Throws if that would be empty, so that no empty file is written.
 */
export function extractCode(reply: string, language?: string): string {
  const wanted = language === undefined ? undefined : canonical(language);
  // An opening fence often ends the sentence that introduces it.
  const lines = reply
    .replace(/(?<=\w[:.!]) ?(?=```[\w+#]*\r?\n)/g, (space, at) => (reply.indexOf("```") >= at ? "\n" : space))
    .split(/\r?\n/);
  const blocks = blocksIn(lines, wanted === "markdown");
  const named = blocks.filter((block) => block.language === wanted);
  const unnamed = blocks.filter((block) => wanted === undefined || block.language === "");
  const [longest] = (named.length > 0 ? named : unnamed).toSorted((a, b) => b.code.length - a.code.length);
  // A Markdown file that came bare has fences of its own, which are not its wrapping.
  const isBare =
    blocks.length === 0 ||
    (wanted === "markdown" && named.length === 0 && !/^(`{3,}|~{3,})\s*\n/.test(reply.trimStart()));
  const code = (isBare ? reply : (longest?.code ?? "")).replace(/^\s*\n/, "").trimEnd();
  if (code !== "") return `${code}\n`;
  const message = `The reply holds no ${language ?? "fenced"} code. Ask for it in a fenced block.`;
  throw new TroupeError("INVALID_ANSWER", message);
}

function fencesIn(lines: string[], isProse: boolean): Fence[] {
  const fences: Fence[] = [];
  let tildesAreOpen = false;
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index] as string;
    const [start = "", indent = "", marks] = /^([ \t]*)(`{3,}|~{3,})/.exec(line) ?? [];
    const rest = line.slice(start.length).trim();
    // A row of tildes under a line of text is an underline.
    tildesAreOpen ||= marks?.[0] === "~" && (rest !== "" || /(^|:)\s*$/.test(lines[index - 1] ?? ""));
    if (marks && !rest.includes("`") && (marks[0] === "`" || tildesAreOpen)) {
      fences.push({ index, indent, marks, language: canonical(rest) });
    } else if (!isProse) index = endOfDocstring(lines, index);
  }
  return fences;
}

/** A fence in one of Python's long strings is part of the code. If this line opens one, gives the line that closes it. */
function endOfDocstring(lines: string[], index: number): number {
  const line = lines[index] as string;
  const quotes = /^\s*(?:[\w.]+ ?[=(] ?|return )?[rfb]{0,2}("""|''')/.exec(line)?.[1];
  if (!quotes || line.split(quotes).length !== 2) return index;
  let end = index + 1;
  while (end < lines.length && !lines[end]?.includes(quotes)) end++;
  return end < lines.length ? end : index;
}

function blocksIn(lines: string[], isProse: boolean): { language: string; code: string }[] {
  const fences = fencesIn(lines, isProse);
  const blocks = [];
  for (let at = 0; at < fences.length; at++) {
    const opener = fences[at] as Fence;
    let end: number | undefined;
    // Models nest fences of one length. One that names a language opens; a bare one closes.
    for (let depth = 1; depth > 0 && ++at < fences.length; ) {
      const { index, marks, indent, language } = fences[at] as Fence;
      if (!marks.startsWith(opener.marks) || indent.length > opener.indent.length + 3) continue;
      // In Markdown a bare fence may open too. It does if there are fences left to close both it and the file.
      const isSpare =
        opener.language === "markdown" && depth === 1 && fences[at + 1]?.language === "" && fences[at + 2];
      depth += language !== "" || isSpare ? 1 : -1;
      if (depth === 0) end = index;
    }
    const body = lines
      .slice(opener.index + 1, end)
      .map((line) => (line.startsWith(opener.indent) ? line.slice(opener.indent.length) : line));
    // With no closing line, the fence may be stuck to the last line of the code.
    const last = end === undefined ? body.findLastIndex((line) => line.trimEnd().endsWith(opener.marks)) : -1;
    const code =
      last < 0
        ? body.join("\n")
        : body
            .slice(0, last + 1)
            .join("\n")
            .trimEnd()
            .slice(0, -opener.marks.length);
    blocks.push({ language: opener.language, code });
  }
  return blocks;
}
