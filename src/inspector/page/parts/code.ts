import { openFences } from "../../../util/markdown/code-blocks.js";

const listItem = /^\s*(?:[-+*]|\d+[.)])\s/;
const indented = /^(?: {2}|\t)/;
/** Code that Markdown would alter: `__init__`, `(*args,`, `a*b`, `x**2`, `\.` */
const markdownLikeCode = /__[a-z]\w{0,30}__|[(,] ?\*\*?\w{1,30}[,)]|[\w)]\*[\w(]|\w\*\*\d|\\[^\w\s|]/;

/** Whether a text holds code outside of any fence, which Markdown would alter. */
export function hasBareCode(text: string): boolean {
  const lines = text.split("\n");
  const fences = openFences(lines);
  let isInList = false;
  for (const [at, line] of lines.entries()) {
    if (fences[at - 1] || line.trim() === "") continue;
    isInList = listItem.test(line) || (isInList && indented.test(line));
    if (fences[at]) continue;
    if ((indented.test(line) && !isInList) || markdownLikeCode.test(line.replace(/`[^`]*`/g, " "))) return true;
  }
  return false;
}

/** All the code of the fenced block that is open at this offset of a text, if one is. */
export function fencedCode(text: string, offset: number): string | undefined {
  const lines = text.split(/(?<=\n)/);
  const fences = openFences(lines);
  const at = text.slice(0, Math.max(offset - 1, 0)).split("\n").length - 1;
  if (!fences[at]) return undefined;
  const opener = fences.findLastIndex((fence, index) => index < at && !fence) + 1;
  const closer = fences.findIndex((fence, index) => index > at && !fence);
  const margin = new RegExp(`^[ \\t]{0,${lines[opener]?.search(/[`~]/)}}`);
  const code = lines.slice(opener + 1, closer < 0 ? undefined : closer);
  return code.map((line) => line.replace(margin, "")).join("");
}
