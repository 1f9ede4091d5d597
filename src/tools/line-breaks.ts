const byteOrderMark = "\ufeff";
const lineBreaks = /\r?\n/g;

/** New text for a file, with the byte-order mark and the line breaks of the text that it replaces. Its own CRLF stays. */
export function inStyleOf(before: string, text: string): string {
  const mark = before.startsWith(byteOrderMark) && !text.startsWith(byteOrderMark) ? byteOrderMark : "";
  const isMixed = before.includes("\r\n") && /(?<!\r)\n/.test(before);
  if (!isMixed) return mark + withLineBreak(text, lineBreakAt(before, 0));
  if (text.includes("\r\n")) return mark + text;
  // The lines that are taken over keep their own, and a new one gets that of the line before it.
  const known = new Map(before.split(/(?<=\n)/).map((line) => [line.replace(lineBreaks, "\n"), lineBreakAt(line, 0)]));
  let lineBreak = lineBreakAt(before, 0);
  const lines = (mark + text).split(/(?<=\n)/).map((line) => {
    lineBreak = known.get(line) ?? lineBreak;
    return withLineBreak(line, lineBreak);
  });
  return lines.join("");
}

/** What ends the line that holds this index, or else the line before it. */
export function lineBreakAt(text: string, index: number): string {
  const next = text.indexOf("\n", index);
  return text[(next < 0 ? text.lastIndexOf("\n") : next) - 1] === "\r" ? "\r\n" : "\n";
}

/** A model writes LF whatever the file has, but CRLF only on purpose. So CRLF is never made into LF. */
export function withLineBreak(text: string, lineBreak: string): string {
  return lineBreak === "\n" ? text : text.replace(lineBreaks, lineBreak);
}
