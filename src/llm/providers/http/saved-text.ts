/**
 * Cuts an answer's text back into the pieces that it came in. Only their lengths are saved beside the reasoning, so that
 * text which middleware has taken out of an answer is neither saved nor sent.
 */
export function splitByLengths(text: string, lengths: readonly number[]): string[] {
  let start = 0;
  return lengths.map((length, at) => {
    const piece = text.slice(start, at === lengths.length - 1 ? undefined : start + length);
    start += length;
    return piece;
  });
}
