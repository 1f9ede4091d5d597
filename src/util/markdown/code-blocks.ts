import { findBlockName, findFileNames } from "./block-name.js";
import { canonicalLanguage, isKnownLanguage, literalPattern } from "./languages.js";

/** A fenced block of a model's reply. */
export interface CodeBlock {
  /** In lower case, and under one name: "py" is "python". Empty if the fence names none. */
  readonly language: string;
  /** The name of the file that it is said to be, not yet checked. */
  readonly name?: string;
  /** The text between the block before and this one. */
  readonly before: string;
  /** Its lines, without the fence's indentation, joined by \n. */
  readonly code: string;
  /** False if the block has no closing fence, as in a reply that was cut off. */
  readonly isClosed: boolean;
}

interface Fence {
  /** Indentation and blockquote markers. A list marker counts as spaces. */
  readonly margin: string;
  /** Whether it follows a list marker, or the star of a comment. Such a fence never closes a block. */
  readonly isItem: boolean;
  /** The words before it on its line. */
  readonly label: string;
  readonly marks: string;
  readonly info: string;
  /** Where its line begins, and where the next one does. */
  readonly at: number;
  readonly next: number;
}

/** Where a block's code ends, and where the text after the block begins. */
interface End {
  readonly code: number;
  readonly next: number;
  readonly isClosed: boolean;
  /** Set if no balanced end was found. */
  readonly isFallback?: boolean;
}

const fenceMarks = /`{3,}|~{3,}/g;
/** Code that begins on the line of its fence: JSON, a tag, a call or an import. */
const codeAfterFence = /^(?:[\w+#]+ +|json)?((?:[{[] ?(?:["{]|$)|<\w|[\w.]+\(|import \w).*)$/;
/** A failed search for a block's end may read the whole text. After this many, only plain fences are looked for. */
const maxFailedSearches = 8;

/** The fence that ends a line, if one does. */
function parseFence(line: string, at = 0): Fence | undefined {
  const runs = [...line.matchAll(fenceMarks)];
  // The others are in pairs, around code within the line.
  const run = runs.length % 2 === 1 ? runs.at(-1) : undefined;
  if (!run) return undefined;
  const [lead = "", indent = "", bullet = ""] = /^([ \t>]*)((?:[-+*]|\d{1,9}[.)])[ \t]+)?/.exec(line) ?? [];
  const margin = indent + " ".repeat(bullet.length);
  const info = line.slice(run.index + run[0].length).trim();
  const isFence = run[0][0] === "`" ? !info.includes("`") : /^([\p{L}{]|$)/u.test(info);
  const label = line.slice(lead.length, run.index);
  const next = at + line.length + 1;
  return isFence ? { margin, isItem: bullet !== "", label, marks: run[0], info, at, next } : undefined;
}

/**
 * For each line of a Markdown document, the backticks or tildes of the fence that is open after it, by Markdown's
 * rules. For a model's reply, which often breaks those rules, use `codeBlocks`.
 */
export function openFences(lines: readonly string[]): (string | undefined)[] {
  let open: Fence | undefined;
  return lines.map((line) => {
    const fence = parseFence(line);
    if (fence?.label !== "" || fence.margin.includes(">")) return open?.marks;
    if (!open) open = fence;
    else if (fence.info === "" && fence.marks.startsWith(open.marks) && !isDeep(fence, open)) open = undefined;
    return open?.marks;
  });
}

/** Whether a fence is indented or quoted too far to close a block, by the rules of Markdown. */
function isDeep({ margin }: Fence, opener: Fence): boolean {
  return margin.length > opener.margin.length + 3 || margin.includes(">", opener.margin.length);
}

/**
 * The fenced blocks of a model's reply. A fence in a string, a comment or a Markdown file counts as code, so a reply
 * that is only unfenced code has no blocks. `language` is assumed where the reply names none.
 */
export function codeBlocks(reply: string, language = ""): CodeBlock[] {
  const text = reply.replaceAll("\r\n", "\n");
  const expected = canonicalLanguage(language);
  if (isBareCode(text, expected)) return [];
  const blocks: CodeBlock[] = [];
  let [proseStart, above, previous, failedSearches] = [0, "", "", 0];
  for (let at = 0; at < text.length; ) {
    const line = lineAt(text, at);
    const next = at + line.length + 1;
    const fence = parseFence(line);
    const maySearch = failedSearches < maxFailedSearches;
    if (fence && (fence.label === "" || (maySearch && mayOpen(fence)))) {
      const early = codeAfterFence.exec(fence.info)?.[1] ?? "";
      const info = fence.info.slice(0, fence.info.length - early.length);
      const start = early ? at + line.lastIndexOf(early) : next;
      const name = findBlockName(info, fence.label.trim() || above, lineAt(text, start));
      const declared = parseLanguage(info);
      const likely = declared || (name ? suffixLanguage(name) : expected);
      const end = maySearch ? balancedEnd(text, start, fence, likely) : nearestEnd(text, start, fence);
      if (end.isFallback) failedSearches++;
      if (isBlock(fence, previous, end.isClosed, end.next >= text.length)) {
        const code = withoutMargin(text.slice(start, end.code), fence.margin);
        const before = text.slice(proseStart, at) + fence.label;
        blocks.push({ language: declared, name, before, code, isClosed: end.isClosed });
        [at, proseStart, above, previous] = [end.next, end.next, "", ""];
        continue;
      }
      if (!end.isFallback) failedSearches++;
    }
    [at, above, previous] = [next, line.trim() || above, line.trim()];
  }
  return blocks.length > 0 ? withMentionedNames(blocks) : blocksWithinLines(text, expected);
}

/** Removes the fence from a text that is exactly one fenced block. Any other text is returned unchanged. */
export function unfenced(text: string): string {
  const whole = text.trim();
  const [block, other] = codeBlocks(whole, "json");
  const isAll = block?.before === "" && !other && (!block.isClosed || /(```|~~~)$/.test(whole));
  return isAll ? block.code : text;
}

/** Whether the end of a text lies inside a fenced block. */
export function endsInBlock(text: string): boolean {
  return codeBlocks(text).at(-1)?.isClosed === false;
}

function lineAt(text: string, start: number): string {
  const end = text.indexOf("\n", start);
  return text.slice(start, end < 0 ? undefined : end);
}

function suffixLanguage(name: string): string {
  return canonicalLanguage(name.slice(name.lastIndexOf(".") + 1));
}

/** From `python`, `python:a.py`, `{.python}`, `python title="a.py"` or `a.py`. */
function parseLanguage(info: string): string {
  return suffixLanguage(/^[{.]*([^\s:：,={}]*)(?![^\s:：,{}])/.exec(info.slice(0, 300))?.[1] ?? "");
}

/** A fence after words opens a block if it has a language, or if the words are not a sentence about backticks. */
function mayOpen({ label, marks, info }: Fence): boolean {
  if (info !== "") return /^[A-Za-z][\w+#.-]*([: ]\S+\.\w+"?)?$/.test(info.slice(0, 300));
  return marks[0] === "`" && /([^\p{L}\p{N}\s]|\.\w{1,10})$/u.test(label.trimEnd().slice(-20));
}

function isBlock({ label, marks, info }: Fence, previous: string, isClosed: boolean, endsText: boolean): boolean {
  if (label !== "") return isClosed || (endsText && info !== "");
  // A row of tildes under a title is an underline.
  const isUnderText = marks[0] === "~" && info === "" && !/(^|[:：])$/.test(previous);
  return !isUnderText || (isClosed && marks.length < previous.length);
}

/** Matches, in order, a run of fence marks, or a string or comment. */
function scanTokens(text: string, start: number, language: string): IterableIterator<RegExpExecArray> {
  const tokens = new RegExp(`(?<marks>${fenceMarks.source})|${literalPattern(language)}`, "g");
  tokens.lastIndex = start;
  return text.matchAll(tokens);
}

/** Whether all that looks like a fence lies in strings and comments. */
function isBareCode(text: string, language: string): boolean {
  for (const { 0: token, index, groups } of scanTokens(text, 0, language)) {
    if (groups?.marks) return false;
    if (!/\n[ \t>]*(```|~~~)/.test(token)) continue;
    // Prose may mention quotes, and so seem to open a string.
    const lead = text.slice(Math.max(0, index - 100), index);
    const isInCode = token.startsWith("<") || /(^|[\n=(,[{+]|\w":|\b(return|echo|default))[ \t]*[\w.]*$/.test(lead);
    if (!isInCode || /\n[ \t>]*(```|~~~)/.test(token.slice(token.lastIndexOf("\n")))) return false;
    if (index + token.length === text.length && !/["'`]$/.test(token) && !token.startsWith("<<")) return false;
  }
  return true;
}

/** The end of a block in which every string and every inner block is closed, or else the likeliest one. */
function balancedEnd(text: string, start: number, opener: Fence, language: string): End {
  let [depth, lineEnd, hasOthers] = [1, 0, false];
  // The last string with an unpaired fence, and the last unpaired deep fence. Either may be the block's real end.
  let unpairedString: number | undefined;
  let unpairedDeep: Fence | undefined;
  let innerCloser: Fence | undefined;
  for (const { 0: token, index, groups } of scanTokens(text, start, language)) {
    if (!groups?.marks) {
      if (!token.includes(opener.marks)) continue;
      const hidden = [...fencesAfter(token, token.indexOf("\n") + 1 || token.length, opener)].filter(isAlone);
      const [first, second] = hidden.filter((fence) => !isDeep(fence, opener));
      // It is not a string if it never ends, if a word follows it directly, or if it runs into the next block.
      const after = text[index + token.length];
      if (!after || (first?.info === "" && (second?.info || /\w/.test(after))))
        return nearestEnd(text, text.lastIndexOf("\n", index) + 1, opener);
      if (hidden.length % 2 === 1) unpairedString = text.lastIndexOf("\n", index) + 1;
      continue;
    }
    if (index < lineEnd || !token.startsWith(opener.marks)) continue;
    const at = text.lastIndexOf("\n", index) + 1;
    lineEnd = at + lineAt(text, at).length;
    const fence = parseFence(text.slice(at, lineEnd), at);
    if (!fence) continue;
    if (fence.label !== "") {
      if (fence.info === "" && token[0] === "`" && isKnownLanguage(language)) return endAt(text, fence);
      hasOthers = true;
    } else if (fence.isItem && (language !== "markdown" || depth > 1)) continue;
    else if (isDeep(fence, opener)) {
      if (depth === 1 || language === "markdown") unpairedDeep = unpairedDeep ? undefined : fence;
    } else if (fence.info !== "" || fence.isItem || (depth === 1 && opensInner(text, fence, opener, language))) {
      // Models nest fences of one length. One that names a language opens, and a bare one closes.
      depth++;
      hasOthers ||= language !== "markdown";
    } else if (--depth === 0) return endAt(text, fence);
    else innerCloser = fence;
  }
  // A file may leave its last inner block open. One fence then closes both, and only a final sentence follows it.
  const rest = text.slice(innerCloser?.next ?? text.length).trim();
  const last = unpairedDeep ?? (/^.*[.!。！]$/.test(rest) ? innerCloser : undefined);
  if (last?.info === "") return { ...endAt(text, last), isFallback: true };
  return hasOthers || unpairedString !== undefined ? nearestEnd(text, unpairedString ?? start, opener) : openEnd(text);
}

function endAt(text: string, { label, marks, at, next }: Fence): End {
  return { code: label === "" ? at - 1 : text.lastIndexOf(marks, next - 1 - marks.length), next, isClosed: true };
}

function openEnd(text: string): End {
  return { code: text.length - (text.endsWith("\n") ? 1 : 0), next: text.length, isClosed: false };
}

function isAlone({ label, isItem }: Fence): boolean {
  return label === "" && !isItem;
}

/** The fences from `start` on that have the right character and length to close the block. */
function* fencesAfter(text: string, start: number, opener: Fence): Generator<Fence, undefined> {
  for (let at = start; at < text.length; ) {
    const line = lineAt(text, at);
    const fence = parseFence(line, at);
    if (fence?.marks.startsWith(opener.marks)) yield fence;
    at += line.length + 1;
  }
}

/**
 * A bare fence may open a block too: in Markdown, or indented in a language such as YAML. It does if there are fences
 * left to close both it and the file.
 */
function opensInner(text: string, fence: Fence, opener: Fence, language: string): boolean {
  const isMarkdown = language === "markdown";
  if (!isMarkdown && (isKnownLanguage(language) || fence.margin.length <= opener.margin.length)) return false;
  const later = fencesAfter(text, fence.next, opener);
  let closer = later.next().value;
  while (closer && (!isAlone(closer) || isDeep(closer, fence))) closer = later.next().value;
  if (closer?.info !== "" || later.next().done) return false;
  return isMarkdown ? !endsFile(text, fence, closer, opener) : closer.margin === fence.margin;
}

/** Whether `fence` closes the file: it follows the file's last text, and another block's label comes before `next`. */
function endsFile(text: string, fence: Fence, next: Fence, opener: Fence): boolean {
  const above = lineAt(text, text.lastIndexOf("\n", fence.at - 2) + 1);
  if (/^[\s>]*(#|$)|[:：]\W{0,3}$/.test(above)) return false;
  const [first = "", ...rest] = text.slice(fence.next, next.at).trimEnd().split("\n");
  // Code starts right after its fence. A label may too, but then this block would not have named a language either.
  if (first.trim() !== "" && (rest.length > 0 || opener.info !== "")) return false;
  const label = rest.at(-1) ?? first;
  return /[:：]\W{0,3}$/.test(label) || findBlockName("", label, "") !== undefined;
}

/**
 * The fallback for code that does not parse, or a fence that is indented too far or shares its line with other text.
 */
function nearestEnd(text: string, start: number, opener: Fence): End {
  let end: End | undefined;
  for (const fence of fencesAfter(text, start, opener)) {
    if (fence.isItem) continue;
    if (fence.label !== "" || isDeep(fence, opener)) {
      if (fence.info === "") end = endAt(text, fence);
      continue;
    }
    const isOpener = /^[A-Za-z][\w+#.:/-]*$/.test(fence.info);
    end = isOpener ? (end ?? { code: fence.at - 1, next: fence.at, isClosed: false }) : endAt(text, fence);
    break;
  }
  return { ...(end ?? openEnd(text)), isFallback: true };
}

function withoutMargin(code: string, margin: string): string {
  const lines = code.split("\n");
  // A model may indent the fence and not the code.
  if (!lines.find((line) => line.trim() !== "")?.startsWith(margin.trimEnd() || margin)) return code;
  return lines
    .map((line) => (line.startsWith(margin) || margin.startsWith(line) ? line.slice(margin.length) : line))
    .join("\n");
}

/** "main.py, with the fix:" names a block too, if it is in that file's language and no other block is that file. */
function withMentionedNames(blocks: readonly CodeBlock[]): CodeBlock[] {
  const taken = new Set(blocks.map(({ name }) => name));
  return blocks.map((block) => {
    const label = block.before.trimEnd();
    const [name, other] = findFileNames(label.slice(label.lastIndexOf("\n") + 1)).names;
    if (block.name || !name || other || taken.has(name) || suffixLanguage(name) !== block.language) return block;
    taken.add(name);
    return { ...block, name };
  });
}

/** Finds code that is fenced within one line. For an unknown language, only if that is the whole text. */
function blocksWithinLines(text: string, expected: string): CodeBlock[] {
  const span = /(?<!`)`{3,}([^`\n]+)`{3,}/.exec(text);
  if (!span || !(isKnownLanguage(expected) || span[0] === text.trim())) return [];
  const { 1: inside = "", index } = span;
  const [lead = "", word = ""] = /^([\w+#]+)(?:[ \t]+|(?=[{"]))/.exec(inside) ?? [];
  const language = isKnownLanguage(canonicalLanguage(word)) ? canonicalLanguage(word) : "";
  return [
    { language, before: text.slice(0, index), code: inside.slice(language ? lead.length : 0).trim(), isClosed: true },
  ];
}
