// Models write text that only happens to be Markdown: `3~5`, `> 5 items`, `[1]: a source`. Formatting may take the marks
// that are plainly meant as marks, and must change no other character.

interface MarkdownNode {
  type: string;
  value?: string;
  url?: string;
  title?: string | null;
  lang?: string | null;
  meta?: string | null;
  data?: object;
  children?: MarkdownNode[];
  position?: { start: { offset?: number }; end: { offset?: number } };
}

/** The parser's rules that do nothing but drop, move or replace text. */
const disabled = [
  "characterEscape",
  "characterReference",
  "hardBreakEscape",
  "definition",
  "setextUnderline",
  "gfmFootnoteDefinition",
  "gfmFootnoteCall",
  "gfmPotentialFootnoteCall",
];
const blockTypes = new Set(["blockquote", "heading", "table"]);
const inWord = /[\p{L}\p{N}]/u;

/** Whether a node is more likely a part of the text than its formatting. `before` and `after` are the characters around it. */
function isAccidental(node: MarkdownNode, source: string, before: string, after: string): boolean {
  switch (node.type) {
    case "emphasis":
      return !/^\*+[\p{L}\p{N}"'“‘[`(]/u.test(source) || inWord.test(before + after) || /[/.]/.test(before);
    case "strong":
      // Chinese and Japanese have no spaces around it.
      return !/^\*\*[^/.]/.test(source) || /[A-Za-z\d)/]/.test(before);
    case "delete":
      return !source.startsWith("~~") || inWord.test(before + after);
    case "inlineCode":
      return /[A-Za-z\d]/.test(before);
    case "link":
      return !/^https?:\/\//i.test(node.url ?? "") || Boolean(node.title) || node.children?.length === 0;
    case "blockquote":
      return !/^>+\s+[^\s\d$€£¥.-]/.test(source);
    case "heading":
      return /^#+\s*(of\b|$)|\s#+\s*$/.test(source);
    case "table": {
      // A table drops the cells that its head has no column for.
      const widths = (node.children ?? []).map((row) => row.children?.length ?? 0);
      return widths.some((width) => width > (widths[0] ?? 0));
    }
    default:
      return false;
  }
}

function keepIn(parent: MarkdownNode, text: string): void {
  parent.children = parent.children?.flatMap((node): MarkdownNode[] => {
    const [from = 0, to = 0] = [node.position?.start.offset, node.position?.end.offset];
    const source = text.slice(from, to);
    const asWritten = (value: string): MarkdownNode => ({ type: "paragraph", children: [{ type: "text", value }] });
    // A link with no position was found in plain text, and has its text as it was.
    if (node.position && isAccidental(node, source, text[from - 1] ?? "", text[to] ?? ""))
      return [blockTypes.has(node.type) ? asWritten(source) : { type: "text", value: source }];
    if (node.type === "image") return [{ type: "inlineCode", value: source }];
    // Inline HTML comes out as text anyway. A block of it reads better as code.
    if (node.type === "html" && parent.type === "root") return [{ ...node, type: "code", lang: "xml" }];
    // A browser would count the items itself, and show "-" and "+" alike.
    if (node.type === "listItem") node.data = { hProperties: { title: /^(?:\d+[.)]|\S)/.exec(source)?.[0] } };
    keepIn(node, text);
    const hasCaption = node.type === "code" && node.lang && (node.meta || !/^[a-z][a-z\d+#]*$/.test(node.lang));
    return hasCaption ? [asWritten([node.lang, node.meta].filter(Boolean).join(" ")), node] : [node];
  });
}

/** A remark plugin. Each list item gets its own marker as its `title`. */
export function keepText(this: { data(): object }) {
  const data: { micromarkExtensions?: object[] } = this.data();
  data.micromarkExtensions = [...(data.micromarkExtensions ?? []), { disable: { null: disabled } }];
  return (root: MarkdownNode, file: { value: unknown }): void => keepIn(root, String(file.value));
}
