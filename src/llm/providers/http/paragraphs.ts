/** A cache ends only at the end of a block, so a text that grows is sent as blocks of about this length. */
const blockLength = 4000;

/** Each cut depends only on the text before it, so a text that grows at its end keeps its earlier pieces. */
export function splitAtParagraphs(text: string): string[] {
  const pieces: string[] = [];
  const paragraphEnd = /\n\n(?=\S)/g;
  let start = 0;
  for (;;) {
    paragraphEnd.lastIndex = start + blockLength;
    if (!paragraphEnd.test(text)) return [...pieces, text.slice(start)];
    pieces.push(text.slice(start, paragraphEnd.lastIndex));
    start = paragraphEnd.lastIndex;
  }
}
