const fenceMark = /^\s*(?:(?:[-+*]|\d+[.)]) +)?(`{3,}(?!.*`)|~{3,})/;
const listItem = /^\s*(?:[-+*]|\d+[.)])\s/;
const indented = /^(?: {2}|\t)/;
/** What Markdown would eat: `__init__`, `(*args,`, `a*b`, `x**2`, `\.` */
const fragile = /__[a-z]\w{0,30}__|[(,] ?\*\*?\w{1,30}[,)]|[\w)]\*[\w(]|\w\*\*\d|\\[^\w\s|]/;

/** Whether a text holds code outside of any fence, which Markdown would alter. */
export function hasBareCode(text: string): boolean {
  let fence: string | undefined;
  let isInList = false;
  for (const line of text.split("\n")) {
    const mark = fenceMark.exec(line)?.[1];
    if (fence || line.trim() === "") {
      if (fence && mark?.startsWith(fence)) fence = undefined;
      continue;
    }
    fence = mark;
    isInList = listItem.test(line) || (isInList && indented.test(line));
    if (!fence && ((indented.test(line) && !isInList) || fragile.test(line.replace(/`[^`]*`/g, " ")))) return true;
  }
  return false;
}
