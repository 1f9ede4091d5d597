import { extractCode } from "troupe";
import type { Task } from "./tasks.js";

const fencedBlock = /^([ \t]*)(`{3,})([^`\n]*)\n([\s\S]*?)(?:^[ \t]*\2[ \t]*$|(?![\s\S]))/gm;
const fileName = /[\w-]+\.(?:py|mjs|js)\b/g;
const notSource = /^(bash|sh|shell|console|text|txt|plaintext|output|json)$/i;

/** The files in a reply. It is lenient, so that the single call is judged on its code and not on its layout. */
export function filesIn(reply: string, task: Task): Map<string, string> {
  const text = reply.replaceAll("\r\n", "\n");
  const expected = Object.keys(task.solution);
  const files = new Map<string, string>();
  const unnamed: string[] = [];
  let end = 0;
  for (const { 0: whole, 1: indent = "", 3: info = "", 4: body = "", index } of text.matchAll(fencedBlock)) {
    const before = text.slice(end, index).trim().split("\n");
    end = index + whole.length;
    if (notSource.test(info.trim())) continue;
    const code = body.replace(new RegExp(`^${indent}`, "gm"), "");
    const [first = ""] = code.split("\n");
    // A name alone on the block's first line is a label, and would not run.
    const isLabel = expected.includes(first.trim());
    const comment = isLabel || /^\s*(#|\/\/|\/\*)/.test(first) ? first : "";
    const name = nameIn([info, comment, ...before.reverse()]);
    const source = isLabel ? code.slice(first.length + 1) : code;
    if (name === undefined) unnamed.push(source);
    // A file's name is often said again above a short example of its use.
    else if (source.length > (files.get(name)?.length ?? 0)) files.set(name, source);
  }

  const missing = expected.filter((name) => !files.has(name));
  if (expected.length === 1 && missing[0]) files.set(missing[0], extractCode(text, task.language));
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
