import { type Definition, definitionsIn, endOfString, indentWidth, signatureLines, splitLines } from "./definitions.js";
import { wordsIn } from "./outline.js";

const pythonImport = /^(import [\w., ]+|from [\w.]+ import [\w, *]+)(#.*)?$/;
const isPython = (text: string): boolean => /^\s*(async )?def /.test(text);

/**
 * Replaces the `targets` in a file with the reply's definitions of the same names. Everything else is kept, including
 * docstrings and decorators, so a model need not repeat it and cannot lose it. New functions and Python imports are
 * added, and demo code is not. Undefined if the reply has none of the targets.
 */
export function splice(code: string, reply: string, targets: readonly Definition[]): string | undefined {
  const given = definitionsIn(reply);
  const inDemo = new Set(
    wordsIn(
      splitLines(reply)
        .filter((line, at) => isDemo(line, at, given))
        .join("\n"),
    ),
  );
  const pairs = new Map<Definition, Definition>();
  for (const each of given) {
    const named = targets.filter(({ name, isValue }) => name === each.name && isValue === each.isValue);
    const target = named.toSorted((a, b) => similarity(b, each) - similarity(a, each))[0];
    if (target && !(each.isValue && inDemo.has(each.name))) pairs.set(target, each);
  }
  if (pairs.size === 0) return undefined;

  const old = new Set(definitionsIn(code).map(({ name }) => name));
  const used = new Set(
    given.flatMap(({ name, isValue, text }) => (isValue ? [] : wordsIn(text).filter((word) => word !== name))),
  );
  const added = given.filter(({ name }) => !old.has(name) && used.has(name));
  const lines = splitLines(code);
  const ordered = [...pairs].sort(([a], [b]) => b.start - a.start);
  for (const [target, each] of ordered) {
    const indent = /^\s*/.exec(target.text)?.[0] ?? "";
    const isFirstOfClass =
      target.owner !== undefined && ordered.findLast(([other]) => other.owner === target.owner)?.[0] === target;
    const methods = isFirstOfClass ? added.filter(({ owner }) => owner === target.owner) : [];
    const after = methods.flatMap(({ text }) => ["", ...indented(text, indent)]);
    lines.splice(
      target.start,
      target.end - target.start,
      ...replacement(target, indented(each.text, indent)),
      ...after,
    );
  }
  const functions = added.flatMap(({ owner, text }) => (owner === undefined ? [...indented(text, ""), "", ""] : []));
  lines.splice(startOfTopLevel(lines, ordered.at(-1)?.[0].start ?? 0), 0, ...functions);
  return withImports(lines, splitLines(reply)).join("\n");
}

function isDemo(line: string, at: number, given: readonly Definition[]): boolean {
  const own = given.find(({ start, end }) => at >= start && at < end);
  return (
    line.includes("(") && (!own || own.isValue) && !/^\s*(class |@)/.test(line) && !line.startsWith(`${own?.name} `)
  );
}

/** To choose among definitions of one name: a getter and its setter, overloads, or the methods of two classes. */
function similarity(target: Definition, given: Definition): number {
  const words = new Set(wordsIn(given.text));
  const own = new Set(wordsIn(target.text));
  const shared = [...own].filter((word) => words.has(word)).length;
  return Number(given.owner !== undefined && given.owner === target.owner) + shared / (own.size + words.size - shared);
}

function indented(text: string, indent: string): string[] {
  const own = indentWidth(text);
  if (own === indent.length) return splitLines(text);
  return splitLines(text).map((line) =>
    line.trim() === "" ? "" : indent + line.slice(Math.min(own, indentWidth(line))),
  );
}

function replacement(target: Definition, lines: readonly string[]): string[] {
  if (isPython(target.text)) return withDocstringOf(target, lines);
  const exported = /^export (default )?/;
  let text = (exported.exec(target.text)?.[0] ?? "") + lines.join("\n").replace(exported, "");
  if (!/^[^(]*\bfunction\b/.test(target.text) && indentWidth(target.text) > 0)
    text = text.replace(/^(\s*(?:async )?)function /, "$1");
  return splitLines(target.text.endsWith(",") ? text.replace(/[,;]?$/, ",") : text);
}

/** The lines of a Python function, with the docstring of its old version. */
export function withDocstringOf(target: Definition, lines: readonly string[]): string[] {
  const before = splitLines(target.text);
  const [old, now] = [signatureLines(before), signatureLines(lines)];
  const body = lines.slice(now.docstring);
  const first = body.find((line) => line.trim() !== "");
  if (old.docstring === old.signature || first === undefined) return [...lines];
  const docstring = before
    .slice(old.signature, old.docstring)
    .join("\n")
    .replace(/^\s*\n/, "");
  return [...lines.slice(0, now.signature), ...indented(docstring, /^\s*/.exec(first)?.[0] ?? ""), ...body];
}

/** Where the statement that holds this line begins, with the decorators and comments above it. */
function startOfTopLevel(lines: readonly string[], line: number): number {
  let at = line;
  while (at > 0 && (indentWidth(lines[at] as string) > 0 || lines[at]?.trim() === "")) at--;
  while (at > 0 && /^(@|#|\/\/|\/\*| \*)/.test(lines[at - 1] as string)) at--;
  return at;
}

/** Adds those of the Python imports among `offered` that the code needs and lacks. */
export function withImports(lines: readonly string[], offered: readonly string[]): string[] {
  const words = new Set(wordsIn(lines.join("\n")));
  const defined = new Set(definitionsIn(lines.join("\n")).flatMap(({ name, owner }) => [name, owner]));
  const missing = offered.filter((line) => {
    const names = wordsIn(line.replace(/^.*?\bimport |#.*/g, ""));
    return (
      pythonImport.test(line) && !lines.includes(line) && names.some((name) => words.has(name) && !defined.has(name))
    );
  });
  if (missing.length === 0) return [...lines];
  let first = 0;
  while (/^(\s*$|#|from __future__|r?("""|'''))/.test(lines[first] ?? "end"))
    first = /^r?["']/.test(lines[first] as string) ? endOfString(lines, first) : first + 1;
  const gap = /^(import|from) /.test(lines[first] ?? "") ? [] : ["", ""];
  return lines.toSpliced(first, 0, ...new Set(missing), ...gap);
}
