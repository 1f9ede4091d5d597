/** A long text as its start and its end, with a visible mark for what lay between. */
export function clip(text: string, most: number, alreadyCut = 0): string {
  if (text.length <= most && alreadyCut === 0) return text;
  const half = Math.floor(Math.min(most, text.length) / 2);
  // Half of a surrogate pair is not valid text, and some servers refuse it.
  const start = text.slice(0, half).replace(/[\ud800-\udbff]$/, "");
  const end = text.slice(text.length - half).replace(/^[\udc00-\udfff]/, "");
  return `${start}\n[... ${text.length - start.length - end.length + alreadyCut} characters cut ...]\n${end}`;
}
