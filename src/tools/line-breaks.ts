const byteOrderMark = "\ufeff";
const lineBreaks = /\r?\n/g;

/** Applies the byte-order mark and line breaks of `before` to a file's new text. CRLF in the new text is kept. */
export function matchLineStyle(before: string, text: string): string {
  const mark = before.startsWith(byteOrderMark) && !text.startsWith(byteOrderMark) ? byteOrderMark : "";
  const isMixed = before.includes("\r\n") && /(?<!\r)\n/.test(before);
  if (!isMixed) return mark + withLineBreak(text, lineBreakAt(before, 0));
  if (text.includes("\r\n")) return mark + text;
  // Unchanged lines keep their line break, and a new line gets that of the line before it.
  const known = new Map(before.split(/(?<=\n)/).map((line) => [line.replace(lineBreaks, "\n"), lineBreakAt(line, 0)]));
  let lineBreak = lineBreakAt(before, 0);
  const lines = (mark + text).split(/(?<=\n)/).map((line) => {
    lineBreak = known.get(line) ?? lineBreak;
    return withLineBreak(line, lineBreak);
  });
  return lines.join("");
}

/** The line break of the line that contains `index`, or of the previous line if it has none. */
export function lineBreakAt(text: string, index: number): string {
  const next = text.indexOf("\n", index);
  return text[(next < 0 ? text.lastIndexOf("\n") : next) - 1] === "\r" ? "\r\n" : "\n";
}

/** Converts LF to CRLF, but never the reverse: a model writes LF by default, and CRLF only on purpose. */
export function withLineBreak(text: string, lineBreak: string): string {
  return lineBreak === "\n" ? text : text.replace(lineBreaks, lineBreak);
}
