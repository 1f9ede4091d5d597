import { openFences } from "../../../util/markdown/code-blocks.js";

const listItem = /^\s*(?:[-+*]|\d+[.)])\s/;
const indented = /^(?: {2}|\t)/;
/** What Markdown would eat: `__init__`, `(*args,`, `a*b`, `x**2`, `\.` */
const fragile = /__[a-z]\w{0,30}__|[(,] ?\*\*?\w{1,30}[,)]|[\w)]\*[\w(]|\w\*\*\d|\\[^\w\s|]/;

/** Whether a text holds code outside of any fence, which Markdown would alter. */
export function hasBareCode(text: string): boolean {
  const lines = text.split("\n");
  const fences = openFences(lines);
  let isInList = false;
  for (const [at, line] of lines.entries()) {
    if (fences[at - 1] || line.trim() === "") continue;
    isInList = listItem.test(line) || (isInList && indented.test(line));
    if (fences[at]) continue;
    if ((indented.test(line) && !isInList) || fragile.test(line.replace(/`[^`]*`/g, " "))) return true;
  }
  return false;
}
