import { nameAssignedBy, nameDefinedBy } from "./outline.js";

/** A function, a method, or a value at the top level of a file. */
export interface Definition {
  readonly name: string;
  /** The class that it is a method of. */
  readonly owner?: string;
  readonly isValue: boolean;
  /** Its lines: zero-based, with the end excluded. */
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

const container = /^((export|default|pub|public|abstract|final) )*(class|impl|module|object)\b/;

export function splitLines(code: string): string[] {
  return code.split(/\r?\n/);
}

export function indentWidth(line: string): number {
  return line.length - line.trimStart().length;
}

/** The line after the block that begins at `start`, in any language that is indented in the usual way. */
export function endOfBlock(lines: readonly string[], start: number): number {
  const indent = indentWidth(lines[start] ?? "");
  const quotes =
    /[{(]\s*$|`/.test(lines[start] ?? "") && !/^\s*(async )?def /.test(lines[start] ?? "") ? /`/g : /"""|'''/g;
  let end = start + 1;
  let isInString = false;
  for (let at = start; at < lines.length; at++) {
    const line = lines[at] as string;
    const text = line.trim();
    const isOutside = at > start && !isInString && indentWidth(line) <= indent;
    if ((text.match(quotes)?.length ?? 0) % 2 === 1) isInString = !isInString;
    if (text === "" || (isOutside && text.startsWith("#"))) continue;
    if (isOutside && (indentWidth(line) < indent || !/^([)\]}{]|end$)/.test(text))) break;
    end = at + 1;
  }
  return end;
}

/** In file order. A class is listed as its methods, and a nested function is part of the outer one. */
export function definitionsIn(code: string): Definition[] {
  const lines = splitLines(code);
  const found: Definition[] = [];
  let owner: { name: string; end: number } | undefined;
  for (let start = 0; start < lines.length; start++) {
    const line = lines[start] as string;
    const text = line.trim();
    if (owner && start >= owner.end) owner = undefined;
    if (/^[rbuf]?("""|''')/i.test(text)) start = endOfString(lines, start) - 1;
    const defined = nameDefinedBy(text);
    const name = defined ?? (indentWidth(line) === 0 ? nameAssignedBy(text) : undefined);
    if (name === undefined) continue;
    const end = endOfBlock(lines, start);
    if (container.test(text)) {
      owner ??= { name, end };
      continue;
    }
    found.push({ name, owner: owner?.name, isValue: !defined, start, end, text: lines.slice(start, end).join("\n") });
    start = end - 1;
  }
  return found;
}

/** The line after a string in triple quotes that begins at `start`. */
export function endOfString(lines: readonly string[], start: number): number {
  const [, quotes = "", rest = ""] = /("""|''')(.*)/.exec(lines[start] ?? "") ?? [];
  let end = start + 1;
  if (rest.includes(quotes)) return end;
  while (end < lines.length && !lines[end]?.includes(quotes)) end++;
  return end + 1;
}

/** The first lines of a Python function: its signature, and its docstring if it has one. */
export function signatureLines(lines: readonly string[]): { signature: number; docstring: number } {
  const last = /^\s*(async )?def /.test(lines[0] ?? "") ? lines.findIndex((line) => /:\s*(#.*)?$/.test(line)) : 0;
  const signature = Math.max(last, 0) + 1;
  const first = lines.findIndex((line, at) => at >= signature && line.trim() !== "");
  const hasDocstring = /^\s*r?("""|''')/.test(lines[first] ?? "");
  return { signature, docstring: hasDocstring ? endOfString(lines, first) : signature };
}
