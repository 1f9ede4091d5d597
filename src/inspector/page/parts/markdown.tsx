import { type ComponentProps, memo, useRef } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import rehypeHighlight from "rehype-highlight";
import remarkGfm from "remark-gfm";
import { CopyButton } from "./controls.js";

interface MarkdownNode {
  type: string;
  lang?: string;
  children?: MarkdownNode[];
}

/** Inline HTML comes out as text anyway. A block of it reads better as code. */
const htmlAsCode = () => (root: MarkdownNode) => {
  for (const node of root.children ?? []) if (node.type === "html") Object.assign(node, { type: "code", lang: "xml" });
};

// Made once, because making it compiles every grammar anew.
const highlight = rehypeHighlight();
const remarkPlugins = [remarkGfm, htmlAsCode];
const rehypePlugins = [() => highlight];

function CodeBlock({ children }: ComponentProps<"pre">) {
  const ref = useRef<HTMLPreElement>(null);
  return (
    <div className="code">
      <pre ref={ref}>{children}</pre>
      <CopyButton text={() => ref.current?.textContent ?? ""} what="the code" />
    </div>
  );
}

const components: Components = {
  pre: CodeBlock,
  img: ({ alt, src }) => <code>{`![${alt ?? ""}](${src ?? ""})`}</code>,
  a: ({ href = "", children }) =>
    /^https?:\/\//i.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noreferrer">
        {children}
      </a>
    ) : (
      <span>
        {children} <span className="muted">({href})</span>
      </span>
    ),
};

/** Addresses are kept as they were written: only `components` decides what becomes a link. */
const asWritten = (url: string): string => url;

const isFenced = (text: string): boolean => /^ {0,3}(```|~~~)/.test(text);

/** Parsers and grammars take quadratic time, or all the stack, on deep nesting, endless words and heaps of marks. */
function isTame(text: string): boolean {
  if (text.length > (isFenced(text) ? 16_000 : 8000) || /\S{400}|\s{400}/.test(text)) return false;
  if (isFenced(text) && !/\n {0,3}(```|~~~)[`~]*\s*\n\s*\S/.test(text)) return true;
  return !/^(?:[ \t]{0,8}(?:>|[-+*][ \t]|\d{1,9}[.)][ \t])){12}/m.test(text) && text.split(/[*_~[\]<|`]/).length < 900;
}

export const Markdown = memo(function Markdown({ text }: { text: string }) {
  if (!isTame(text)) return <pre className="plain">{text}</pre>;
  return (
    <ReactMarkdown {...{ remarkPlugins, rehypePlugins, components }} urlTransform={asWritten}>
      {text}
    </ReactMarkdown>
  );
});

const PIECE = 1500;

/** Cuts between blocks, so that a growing text is parsed only at its end, and one wild block spoils no other. */
export function piecesOf(text: string): string[] {
  const pieces = [""];
  let fence: string | undefined;
  let mayCut = false;
  let mustCut = false;
  for (const line of text.split(/(?<=\n)/)) {
    const mark = /^(`{3,}(?!.*`)|~{3,})/.exec(line)?.[0];
    const isLong = (pieces.at(-1) as string).length > PIECE;
    if (!fence && (mark || mustCut || (mayCut && isLong && /^\S/.test(line)))) pieces.push("");
    pieces[pieces.length - 1] += line;
    mustCut = fence !== undefined && line.startsWith(fence) && line.trim() === mark;
    fence = mustCut ? undefined : (fence ?? mark);
    mayCut = line.trim() === "";
  }
  return pieces.filter((piece) => piece.trim() !== "");
}
