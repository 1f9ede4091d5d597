// Every way in which a model's or a user's text is shown. None lays out more than the user has asked for.
import { memo, type ReactNode, use, useState } from "react";
import { fencedCode, hasBareCode } from "./code.js";
import { count, isRecord, parseJson } from "./format.js";
import { Found, locate, Marked } from "./found.js";
import { Markdown, splitBlocks } from "./markdown.js";
import "./text.css";

const INITIAL_LENGTH = 4000;
const SHOW_MORE_LENGTH = 30_000;

interface TruncatedProps {
  text: string;
  first: number;
  fromEnd?: boolean;
  children(shown: string): ReactNode;
}

function Truncated({ text, first, fromEnd, children }: TruncatedProps) {
  const [asked, setLength] = useState(0);
  const length = Math.max(first, asked);
  const left = text.length - length;
  if (left < 500) return children(text);
  return (
    <>
      {!fromEnd && children(text.slice(0, length))}
      <button type="button" className="more" onClick={() => setLength(length + SHOW_MORE_LENGTH)}>
        Show more <span className="muted">{count(left)} characters left</span>
      </button>
      {fromEnd && children(text.slice(left))}
    </>
  );
}

export const Plain = memo(function Plain({ text, fromEnd }: { text: string; fromEnd?: boolean }) {
  const found = locate(text, use(Found))?.to ?? 0;
  return (
    <Truncated text={text} first={Math.max(INITIAL_LENGTH * 3, found + 1000)} fromEnd={fromEnd}>
      {(shown) => (
        <pre className="plain">
          <Marked text={shown} />
        </pre>
      )}
    </Truncated>
  );
});

/** `text` is the start of `whole`, or all of it. */
function renderProse(text: string, whole: string): ReactNode {
  if (hasBareCode(text)) return <pre className="plain">{text}</pre>;
  const pieces = splitBlocks(text);
  const cut = text.length < whole.length ? { code: fencedCode(whole, text.length) } : undefined;
  return pieces.map((piece, index) => (
    // biome-ignore lint/suspicious/noArrayIndexKey: text only grows at its end
    <Markdown key={index} text={piece} cut={index === pieces.length - 1 ? cut : undefined} />
  ));
}

export const Prose = memo(function Prose({ text, first = INITIAL_LENGTH }: { text: string; first?: number }) {
  return (
    <div className="prose">
      <Truncated text={text} first={first}>
        {(shown) => renderProse(shown, text)}
      </Truncated>
    </div>
  );
});

const asCode = (value: unknown): string => `\`\`\`json\n${JSON.stringify(value, null, 2)}\n\`\`\``;
const isSentences = (value: unknown): value is string[] =>
  Array.isArray(value) && value.length > 0 && value.every((item) => typeof item === "string" && !item.includes("\n"));

function fieldText(value: unknown): string {
  if (isSentences(value)) return value.map((item) => `- ${item}`).join("\n");
  return typeof value === "object" && value !== null ? asCode(value) : String(value);
}

/** JSON. A record's fields often hold prose or code, which is unreadable in quotes. */
export const Data = memo(function Data({ text }: { text: string }) {
  const isDeep = /(?:[[{][^[\]{}]{0,40}){60}/.test(text.slice(0, SHOW_MORE_LENGTH));
  const value = text.length > SHOW_MORE_LENGTH || isDeep ? undefined : parseJson(text);
  if (value === undefined) return <Plain text={text} />;
  const fields = isRecord(value) ? Object.entries(value) : [];
  if (fields.length === 0 || fields.length > 24) return <Prose text={asCode(value)} />;
  return (
    <dl className="fields">
      {fields.map(([name, field]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <Prose text={fieldText(field)} />
          </dd>
        </div>
      ))}
    </dl>
  );
});

/** Text that is still arriving, where the end matters most. */
export function StreamingText({ text, reasoning }: { text: string; reasoning: string }) {
  const tail = (whole: string, length: number): string => (whole.length > length ? `…${whole.slice(-length)}` : whole);
  return (
    <>
      {reasoning && <p className="reasoning">{tail(reasoning, 600)}</p>}
      {text.length > SHOW_MORE_LENGTH ? (
        <pre className="plain">{tail(text, INITIAL_LENGTH)}</pre>
      ) : (
        <Prose text={text} first={SHOW_MORE_LENGTH} />
      )}
    </>
  );
}
