import { posix } from "node:path";
import { codeBlocks, extractCode } from "troupe";
import type { Task } from "./cases.js";

const fileName = /(?:[\w-]+\/)*[\w-]+\.(?:py|mjs|js|html|css)\b/g;
const notSource = /^(bash|sh|shell|console|text|txt|plaintext|output|json)$/i;

/** The files that a new project is to have, as far as the task tells. */
export function namesIn({ solution, idea }: Task): string[] {
  return solution ? Object.keys(solution) : [...new Set(idea.replace(/\bnode\.js\b/gi, "").match(fileName))];
}

/** The files of a new project in a reply. It is lenient, so that the single call is judged on its code and not on its layout. */
export function filesIn(reply: string, task: Task): Map<string, string> {
  const expected = namesIn(task);
  const sources = sourcesIn(reply, task);
  if (task.stub) return new Map([[expected[0] as string, functionIn(reply, sources, task.stub)]]);
  const files = new Map<string, string>();
  for (const { name, code } of sources) {
    if (name === undefined) continue;
    const path = expected.includes(posix.basename(name)) ? posix.basename(name) : name;
    // A file's name is often repeated above a short usage example.
    if (code.length > (files.get(path)?.length ?? 0)) files.set(path, code);
  }

  const unnamed = sources.filter(({ name }) => name === undefined);
  const missing = expected.filter((name) => !files.has(name));
  if (expected.length === 1 && missing[0]) files.set(missing[0], extractCode(reply, task.language));
  else if (missing.length === unnamed.length)
    for (const [at, name] of missing.entries()) files.set(name, unnamed[at]?.code ?? "");
  return files;
}

/** The blocks of code in a reply, each with the file that it is said to be. */
export function sourcesIn(reply: string, { language }: Task): { name?: string; code: string }[] {
  return codeBlocks(reply, language)
    .filter((block) => !notSource.test(block.language))
    .map((block) => {
      const code = `${block.code}\n`;
      const [first = ""] = code.split("\n");
      // A name alone on the block's first line is a label, and would not run.
      const isLabel = first.match(fileName)?.[0] === first.trim();
      const comment = isLabel || /^\s*(#|\/\/|\/\*)/.test(first) ? first : "";
      const name = nameIn([comment, ...block.before.trim().split("\n").reverse(), block.name ?? ""]);
      return { name, code: isLabel ? code.slice(first.length + 1) : code };
    });
}

/** The block that defines the function counts, whatever longer ones there are. A body alone completes the stub. */
function functionIn(reply: string, sources: readonly { code: string }[], stub: NonNullable<Task["stub"]>): string {
  const definition = new RegExp(`^def ${stub.name}\\b`, "m");
  // A block that only repeats the stub has the longest text, but no code.
  const weight = (code: string): number => code.replace(/("""|''').*?\1/gs, "").length;
  const [best] = sources.filter(({ code }) => definition.test(code)).sort((a, b) => weight(b.code) - weight(a.code));
  const code = best?.code ?? extractCode(reply, "python");
  return /^[ \t]/.test(code) && !/^\s*def /.test(code) ? stub.code + code : code;
}

/** A line that is little more than a name, such as a heading, counts before a sentence that mentions one. */
function nameIn(lines: readonly string[]): string | undefined {
  const naming = lines.filter((line) => line.match(fileName));
  const line = naming.find((line) => (line.match(/[a-z][\w./-]*/gi) ?? []).length <= 2) ?? naming[0];
  return line?.match(fileName)?.[0];
}
