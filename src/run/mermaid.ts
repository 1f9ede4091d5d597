/** A label for Mermaid. Entities keep a name from being read as Mermaid or HTML. */
export function mermaidText(text: string): string {
  return `"${text.replace(/[^\p{L}\p{N} ,.():_-]/gu, (mark) => `#${mark.codePointAt(0)};`)}"`;
}
