import { type ComponentProps, createContext, memo, use, useRef } from "react";
import ReactMarkdown, { type Components, type ExtraProps } from "react-markdown";
import rehypeHighlight from "rehype-highlight";
import remarkGfm from "remark-gfm";
import { openFences } from "../../../util/markdown/code-blocks.js";
import { fencedCode } from "./code.js";
import { CopyButton } from "./controls.js";
import { ErrorBoundary } from "./error-boundary.js";
import { keepText } from "./keep-text.js";

/** Says that more follows a text. `code` is the whole of the fenced block that it ends in, if it does. */
interface Cut {
  readonly code?: string;
}

/** For a text that is cut: where it ends. */
const CutAt = createContext<(Cut & { offset: number }) | undefined>(undefined);

// Made once, because making it compiles every grammar again.
const highlight = rehypeHighlight();
const remarkPlugins = [remarkGfm, keepText];
const rehypePlugins = [() => highlight];

function CodeBlock({ children, node }: ComponentProps<"pre"> & ExtraProps) {
  const ref = useRef<HTMLPreElement>(null);
  const cut = use(CutAt);
  const isCut = cut && (node?.position?.end.offset ?? Infinity) >= cut.offset;
  const code = isCut ? cut.code : () => ref.current?.textContent ?? "";
  return (
    <div className="code">
      <pre ref={ref}>{children}</pre>
      {code !== undefined && <CopyButton text={code} what="the code" />}
    </div>
  );
}

const components: Components = {
  pre: CodeBlock,
  li: ({ title, children }) => (
    <li>
      <span className="marker">{title}</span> <div>{children}</div>
    </li>
  ),
  a: ({ href = "", children }) =>
    /^https?:\/\//i.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noreferrer">
        {children}
      </a>
    ) : (
      children
    ),
};

/** Addresses are kept as they were written: only `components` decides what becomes a link. */
const asWritten = (url: string): string => url;

const countMatches = (pattern: RegExp, text: string): number => text.match(pattern)?.length ?? 0;

/** Parsers and grammars take quadratic time, or all the stack, on deep nesting, very long words and many markup characters. */
function isSafeToParse(text: string): boolean {
  if (text.length > 16_000 || /[!-~]{300}|\s{300}/.test(text)) return false;
  const lines = text.split(/\r\n?|\n/);
  const isOneCodeBlock = /^(`{3,}[^`\n]*|~{3,}.*)\n/.test(text) && !/[\r\n] {0,3}(```|~~~)[`~]*\s+\S/.test(text);
  if (isOneCodeBlock) return lines.every((line) => line.length < 1000);
  // A table fills every short row up to the width of its head.
  const cells = lines.length * Math.max(...lines.map((line) => countMatches(/\|/g, line)));
  const isDeep = /^(?:[ \t>]|[-+*][ \t]|\d{1,9}[.)][ \t]){32}/m.test(text);
  return (
    text.length < 8000 && lines.length < 400 && cells < 2500 && !isDeep && countMatches(/[*_~[\]<`@]/g, text) < 600
  );
}

/** A piece that is not parsed. If it is a block of code, that can still be copied. */
function Unparsed({ text, cut }: { text: string; cut?: Cut }) {
  const code = /^(```|~~~)/.test(text) && (cut ? cut.code : fencedCode(text, 1));
  const plain = <pre className="plain">{text}</pre>;
  if (!code) return plain;
  return (
    <div className="code">
      {plain}
      <CopyButton text={code} what="the code" />
    </div>
  );
}

export const Markdown = memo(function Markdown({ text, cut }: { text: string; cut?: Cut }) {
  const plain = <Unparsed text={text} cut={cut} />;
  if (!isSafeToParse(text)) return plain;
  return (
    <ErrorBoundary fallback={() => plain}>
      <CutAt value={cut && { ...cut, offset: text.trimEnd().length }}>
        <ReactMarkdown {...{ remarkPlugins, rehypePlugins, components }} urlTransform={asWritten}>
          {text}
        </ReactMarkdown>
      </CutAt>
    </ErrorBoundary>
  );
});

const PIECE_LENGTH = 1500;
/** Smaller pieces cost more than they save. */
const MIN_CHARS_PER_PIECE = 150;

/** Cuts between blocks, so that a growing text is parsed only at its end, and one unparsable block affects no other. */
export function splitBlocks(text: string): string[] {
  const pieces = [""];
  const lines = text.split(/(?<=\n)/);
  const fences = openFences(lines);
  let mayCut = false;
  let mustCut = false;
  for (const [at, line] of lines.entries()) {
    const fence = fences[at - 1];
    // A block within a list stays with its item.
    const isAtMargin = /^[`~]/.test(line);
    const mark = isAtMargin && fences[at];
    const isLong = (pieces.at(-1) as string).length > PIECE_LENGTH;
    const hasRoom = pieces.length < 20 + text.length / MIN_CHARS_PER_PIECE;
    if (!fence && hasRoom && (mark || mustCut || (mayCut && isLong && /^\S/.test(line)))) pieces.push("");
    pieces[pieces.length - 1] += line;
    mustCut = isAtMargin && fence !== undefined && !fences[at];
    mayCut = line.trim() === "";
  }
  return pieces.filter((piece) => piece.trim() !== "");
}
