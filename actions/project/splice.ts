import { codeBlocks } from "../../src/index.js";
import { type Definition, definitionsIn, headOf, indentOf, linesOf } from "./definitions.js";
import { wordsIn } from "./outline.js";

const pythonImport = /^(import [\w., ]+|from [\w.]+ import [\w, *]+)$/;

/** Python that a request gives to be completed: it ends in a function that has a docstring or `pass`, and no code. */
export function stubIn(request: string): string | undefined {
  const bare = /^(def|from|import) \w[\s\S]*/m.exec(request)?.[0];
  const blocks = codeBlocks(request, "python").map(({ code }) => code);
  return (blocks.length > 0 ? blocks : bare ? [bare] : []).flatMap((code) => {
    const last = definitionsIn(code).findLast(({ isValue }) => !isValue);
    if (!last?.text.startsWith("def ")) return [];
    const lines = linesOf(last.text);
    const body = lines.slice(headOf(lines).docstring).join("").trim();
    return /^(pass|\.\.\.|)$/.test(body) ? `${linesOf(code).slice(0, last.end).join("\n")}\n` : [];
  })[0];
}

/**
 * A file with the definitions of a reply in place of those of the same names. All else stays, docstrings too, so a
 * model need not write it again and cannot lose it. New functions, values and imports come along, and calls do not.
 * Undefined if the reply has none of the file's definitions.
 */
export function splice(code: string, reply: string): string | undefined {
  const old = definitionsIn(code);
  const given = definitionsIn(reply);
  const targets = new Map<Definition, Definition>();
  const added: Definition[] = [];
  for (const each of given) {
    const named = old.filter(({ name, isValue }) => name === each.name && isValue === each.isValue);
    const isMethod = /\(\s*self\b/.test(each.text) || each.owner !== undefined;
    const target =
      named.find(({ owner }) => owner !== undefined && owner === each.owner) ??
      named.find(({ owner }) => (owner !== undefined) === isMethod) ??
      named[0];
    if (target) targets.set(target, each);
    else added.push(each);
  }
  if (targets.size === 0) return undefined;

  // A value that no function uses belongs to a demo.
  const used = new Set(given.flatMap(({ isValue, text }) => (isValue ? [] : wordsIn(text))));
  const isNeeded = ({ name, isValue, text }: Definition): boolean =>
    isValue
      ? used.has(name) && !wordsIn(text).some((word) => given.some((other) => !other.isValue && other.name === word))
      : given.some((other) => other.name !== name && !other.isValue && wordsIn(other.text).includes(name));
  const lines = linesOf(code);
  const ordered = [...targets].sort(([a], [b]) => b.start - a.start);
  let extra = added.filter(isNeeded);
  for (const [index, [target, each]] of ordered.entries()) {
    const indent = /^\s*/.exec(target.text)?.[0] ?? "";
    const methods = extra.filter(({ owner }) => owner !== undefined && owner === target.owner);
    extra = extra.filter((other) => !methods.includes(other));
    const after = methods.flatMap(({ text }) => ["", ...indented(text, indent)]);
    lines.splice(
      target.start,
      target.end - target.start,
      ...replacement(target, indented(each.text, indent)),
      ...after,
    );
    if (index === ordered.length - 1)
      lines.splice(
        startOfTopLevel(lines, target.start),
        0,
        ...extra.flatMap(({ text }) => [...indented(text, ""), "", ""]),
      );
  }
  return withImports(lines, linesOf(reply)).join("\n");
}

function indented(text: string, indent: string): string[] {
  const own = indentOf(text);
  return linesOf(text).map((line) => (line.trim() === "" ? "" : indent + line.slice(Math.min(own, indentOf(line)))));
}

function replacement(target: Definition, lines: readonly string[]): string[] {
  const before = linesOf(target.text);
  const [first = "", ...rest] = lines;
  const exported = /^export (default )?/;
  if (!/^\s*(async )?def /.test(first))
    return [(exported.exec(target.text)?.[0] ?? "") + first.replace(exported, ""), ...rest];
  const [old, now] = [headOf(before), headOf(lines)];
  const body = lines.slice(now.docstring);
  const firstOfBody = body.find((line) => line.trim() !== "");
  if (old.docstring === old.signature || firstOfBody === undefined) return [...lines];
  const docstring = before
    .slice(old.signature, old.docstring)
    .join("\n")
    .replace(/^\s*\n/, "");
  return [...lines.slice(0, now.signature), ...indented(docstring, /^\s*/.exec(firstOfBody)?.[0] ?? ""), ...body];
}

/** Where the statement that holds this line begins, with the decorators and comments above it. */
function startOfTopLevel(lines: readonly string[], line: number): number {
  let at = line;
  while (at > 0 && (indentOf(lines[at] as string) > 0 || lines[at]?.trim() === "")) at--;
  while (at > 0 && /^(@|#|\/\/|\/\*| \*)/.test(lines[at - 1] as string)) at--;
  return at;
}

function withImports(lines: readonly string[], reply: readonly string[]): string[] {
  const words = new Set(wordsIn(lines.join("\n")));
  const defined = new Set(definitionsIn(lines.join("\n")).map(({ name }) => name));
  const missing = reply.filter((line) => {
    const names = wordsIn(line.replace(/^.*\bimport /, ""));
    return (
      pythonImport.test(line) && !lines.includes(line) && names.some((name) => words.has(name) && !defined.has(name))
    );
  });
  if (missing.length === 0) return [...lines];
  const first = lines.findIndex((line) => /^(import |from (?!__future__)|(async )?def |class |@|\w+ = )/.test(line));
  const gap = /^(import|from) /.test(lines[first] ?? "") ? [] : ["", ""];
  return lines.toSpliced(Math.max(first, 0), 0, ...new Set(missing), ...gap);
}
