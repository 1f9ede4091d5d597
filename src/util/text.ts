// These never split a surrogate pair, which some servers refuse. Redact secrets before truncating.

/** At most `max` characters from the start of a text. */
export function takeStart(text: string, max: number): string {
  return text.slice(0, isInsidePair(text, max) ? max - 1 : max);
}

/** At most `max` characters from the end of a text. */
export function takeEnd(text: string, max: number): string {
  const at = Math.max(text.length - max, 0);
  return text.slice(isInsidePair(text, at) ? at + 1 : at);
}

/** Removes the middle of a long text, and says there how many characters were cut. */
export function clip(text: string, max: number, alreadyCut = 0): string {
  if (text.length <= max && alreadyCut === 0) return text;
  const half = Math.floor(Math.min(max, text.length) / 2);
  const [start, end] = [takeStart(text, half), takeEnd(text, half)];
  return `${start}\n[... ${text.length - start.length - end.length + alreadyCut} characters cut ...]\n${end}`;
}

function isInsidePair(text: string, at: number): boolean {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff;
}
