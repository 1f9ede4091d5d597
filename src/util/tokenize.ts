import { lazy } from "./optional.js";

const unspaced = "\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{scx=Hangul}\\p{scx=Thai}";
const runs = new RegExp(`((?:(?=[\\p{L}\\p{M}])[${unspaced}])+)|(?:(?![${unspaced}])[\\p{L}\\p{M}\\p{N}])+`, "gu");
let stopWords: Set<string> | undefined;

/**
 * Splits a text into search terms. For scripts without spaces, each character and each pair is a term, which needs no
 * dictionary and finds a word at any position.
 */
export function searchTerms(text: string): string[] {
  if (!stopWords) {
    const { eng, zho } = lazy.stopword();
    stopWords = new Set([...eng, ...zho, "s", "t", "does", "when", "why", "will", "not"]);
  }
  const isStop = (word: string): boolean => stopWords?.has(word) === true;
  const words: string[] = [];
  for (const [word, isUnspaced] of text.normalize("NFKC").toLowerCase().matchAll(runs)) {
    let before = "";
    for (const piece of isUnspaced ? word : [word]) {
      if (!isStop(piece)) words.push(piece);
      if (before !== "" && !(isStop(before) && isStop(piece))) words.push(before + piece);
      before = piece;
    }
  }
  return words;
}
