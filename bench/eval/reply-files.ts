import { codeBlocks, extractCode } from "troupe";
import type { Task } from "./tasks.js";

const fileName = /[\w-]+\.(?:py|mjs|js)\b/g;
const notSource = /^(bash|console|text|txt|plaintext|output|json)$/i;

/** The files in a reply. It is lenient, so that the single call is judged on its code and not on its layout. */
export function filesIn(reply: string, task: Task): Map<string, string> {
  const expected = Object.keys(task.solution);
  const files = new Map<string, string>();
  const unnamed: string[] = [];
  for (const block of codeBlocks(reply, task.language)) {
    if (notSource.test(block.language)) continue;
    const code = `${block.code}\n`;
    const [first = ""] = code.split("\n");
    // A name alone on the block's first line is a label, and would not run.
    const isLabel = expected.includes(first.trim());
    const comment = isLabel || /^\s*(#|\/\/|\/\*)/.test(first) ? first : "";
    const name = nameIn([comment, ...block.before.trim().split("\n").reverse(), block.name ?? ""]);
    const source = isLabel ? code.slice(first.length + 1) : code;
    if (name === undefined) unnamed.push(source);
    // A file's name is often said again above a short example of its use.
    else if (source.length > (files.get(name)?.length ?? 0)) files.set(name, source);
  }

  const missing = expected.filter((name) => !files.has(name));
  if (expected.length === 1 && missing[0]) files.set(missing[0], extractCode(reply, task.language));
  else if (missing.length === unnamed.length)
    for (const [at, name] of missing.entries()) files.set(name, unnamed[at] ?? "");
  return files;
}

/** A line that is little more than a name, such as a heading, counts before a sentence that mentions one. */
function nameIn(lines: readonly string[]): string | undefined {
  const naming = lines.filter((line) => line.match(fileName));
  const line = naming.find((line) => (line.match(/[a-z][\w./-]*/gi) ?? []).length <= 2) ?? naming[0];
  return line?.match(fileName)?.[0];
}
