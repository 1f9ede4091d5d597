import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { MarkedToken, Token, Tokens } from "marked";
import { loadOptional } from "../../../util/optional.js";

const [feature, install] = ["A PDF", "pdfkit fontkit marked"];
const PdfDocument = loadOptional<typeof import("pdfkit")>("pdfkit", feature, install);
const { create } = loadOptional<typeof import("fontkit")>("fontkit", feature, install);
const { lexer } = loadOptional<typeof import("marked")>("marked", feature, install);

const builtInFonts = {
  plain: "Helvetica",
  strong: "Helvetica-Bold",
  em: "Helvetica-Oblique",
  code: "Courier",
};
/** Windows-1252, which is all that the fonts built into PDF have. */
const builtInCharacter = /[\n -~\u00a0-ÿ€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]/;
const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', nbsp: " ", "#39": "'" };
const headingSizes = [22, 17, 14, 12];
const [margin, indentStep, textSize] = [60, 22, 10.5];

type Style = keyof typeof builtInFonts;

interface Span {
  readonly text: string;
  readonly style: Style;
  readonly link?: string;
}

/** The user's font, if they have named one. */
interface Fonts {
  readonly own?: { readonly bytes: Buffer; readonly name?: string };
  has(character: string): boolean;
}

export async function loadFonts(file: string | undefined): Promise<Fonts> {
  if (!file) return { has: (character) => builtInCharacter.test(character) };
  const bytes = await readFile(file);
  const opened = create(bytes);
  const font = "fonts" in opened ? opened.fonts[0] : opened;
  return {
    own: { bytes, name: font === opened ? undefined : (font?.postscriptName ?? undefined) },
    has: (character) => character === "\n" || Boolean(font?.hasGlyphForCodePoint(character.codePointAt(0) ?? 0)),
  };
}

/** `missing` has the characters that the font lacks, which are printed as "?". */
export async function renderPdf(markdown: string, fonts: Fonts): Promise<{ bytes: Buffer; missing: string[] }> {
  const typesetter = new Typesetter(fonts);
  typesetter.blocks(lexer(markdown.normalize()), margin);
  typesetter.pdf.end();
  return { bytes: await buffer(typesetter.pdf), missing: [...typesetter.missing] };
}

class Typesetter {
  readonly pdf = new PdfDocument({ size: "A4", margin });
  readonly missing = new Set<string>();
  readonly #fonts: Fonts;

  constructor(fonts: Fonts) {
    this.#fonts = fonts;
    if (fonts.own) this.pdf.registerFont("own", fonts.own.bytes, fonts.own.name);
    this.pdf.lineGap(2);
  }

  blocks(tokens: Token[], left: number): void {
    const { pdf } = this;
    // Deep nesting must leave room for the text.
    const inner = Math.min(left + indentStep, pdf.page.width / 2);
    for (const token of tokens as MarkedToken[]) {
      if (token.type === "heading") {
        this.#makeRoom(80);
        if (pdf.y > margin) pdf.y += 8;
        this.#paragraph(toSpans(token.tokens, "strong"), left, headingSizes[token.depth - 1] ?? textSize);
      } else if (token.type === "code") this.#paragraph([{ text: token.text, style: "code" }], left + 10, 9);
      else if (token.type === "blockquote") this.blocks(token.tokens, inner);
      else if (token.type === "list") this.#list(token, left, inner);
      else if (token.type === "table") this.#table(token, left);
      else if (token.type === "hr") {
        pdf.rect(left, pdf.y, pdf.page.width - margin - left, 0.5).fill("gray");
        pdf.y += 10;
      } else if (token.type !== "space" && token.type !== "def") this.#paragraph(toSpans([token], "plain"), left);
    }
  }

  #list({ items, ordered, start }: Tokens.List, left: number, inner: number): void {
    for (const [index, { tokens, task, checked }] of items.entries()) {
      this.#makeRoom(30);
      const top = this.pdf.y;
      const mark = task ? (checked ? "[x]" : "[ ]") : ordered ? `${Number(start) + index}.` : "•";
      this.#paragraph([{ text: mark, style: "plain" }], left);
      if (tokens.length > 0) this.pdf.y = top;
      this.blocks(tokens, inner);
    }
  }

  #table({ header, rows }: Tokens.Table, left: number): void {
    const toCell = (cell: Tokens.TableCell): { text: string; backgroundColor?: string } => {
      const text = this.#printable(toSpans(cell.tokens, "plain").reduce((all, span) => all + span.text, ""));
      return cell.header ? { text, backgroundColor: "#e8e8e8" } : { text };
    };
    this.#makeRoom(60);
    this.pdf.font(this.#fonts.own ? "own" : builtInFonts.plain).fontSize(9.5);
    this.pdf.x = left;
    this.pdf.fillColor("black").table({ data: [header, ...rows].map((row) => row.map(toCell)) });
    this.pdf.y += 10;
  }

  #paragraph(spans: Span[], left: number, size = textSize): void {
    const shown = spans
      .filter(({ text }) => text !== "")
      .map((span) => ({ ...span, text: this.#printable(span.text) }));
    // One font file has no bold, italic or fixed width, so the built-in ones stay where they have all that is needed.
    const isBuiltIn = shown.every(({ text }) => [...text].every((character) => builtInCharacter.test(character)));
    this.pdf.x = left;
    for (const [index, { text, style, link }] of shown.entries()) {
      this.pdf.font(isBuiltIn ? builtInFonts[style] : "own").fontSize(size);
      this.pdf.fillColor(link ? "#1a4f9c" : "black");
      this.pdf.text(text, { continued: index < shown.length - 1 && !text.endsWith("\n"), link: link ?? null });
    }
    if (shown.length > 0) this.pdf.y += 6;
  }

  #printable(text: string): string {
    const plain = text.replaceAll("\t", "    ").replace(/\u200b|\ufe0f/g, "");
    return plain.replace(/[^\n -~]/gu, (character) => {
      if (this.#fonts.has(character)) return character;
      // Models often write narrow spaces and non-breaking hyphens, which have plain equivalents.
      if (/\p{Zs}/u.test(character)) return " ";
      if (/[\u2010-\u2012\u2212]/.test(character)) return "-";
      this.missing.add(character);
      return "?";
    });
  }

  #makeRoom(height: number): void {
    if (this.pdf.y + height > this.pdf.page.height - margin) this.pdf.addPage();
  }
}

function toSpans(tokens: Token[], style: Style, link?: string): Span[] {
  return (tokens as MarkedToken[]).flatMap((token): Span[] => {
    if (token.type === "strong" || token.type === "em") return toSpans(token.tokens, token.type, link);
    if (token.type === "link") return toSpans(token.tokens, style, /^https?:/.test(token.href) ? token.href : link);
    if (token.type === "codespan") return [{ text: token.text, style: "code", link }];
    if (token.type === "image") return [{ text: `[Image: ${token.text || token.href}]`, style, link }];
    if (token.type === "br" || /^<br\s*\/?>$/.test(token.raw)) return [{ text: " \n", style }];
    if ("tokens" in token && token.tokens) return toSpans(token.tokens, style, link);
    const text = "text" in token ? token.text.replaceAll("\n", " ") : "";
    return [{ text: text.replace(/&(amp|lt|gt|quot|nbsp|#39);/g, (all, name) => entities[name] ?? all), style, link }];
  });
}
