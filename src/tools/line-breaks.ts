const byteOrderMark = "\ufeff";
const lineBreaks = /\r?\n/g;

/** New text for a file, with the byte-order mark and the line breaks of the text that it replaces. */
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

/** What ends the line that holds this index, or else the line before it. Undefined if there is only one line. */
export function lineBreakAt(text: string, index: number): string | undefined {
  const next = text.indexOf("\n", index);
  const at = next < 0 ? text.lastIndexOf("\n") : next;
  if (at < 0) return text.includes("\r") ? "\r" : undefined;
  return text[at - 1] === "\r" ? "\r\n" : "\n";
}

export function withLineBreak(text: string, lineBreak: string | undefined): string {
  return lineBreak === undefined ? text : text.replace(lineBreaks, lineBreak);
}
