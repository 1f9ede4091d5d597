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
