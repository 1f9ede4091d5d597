import { posix } from "node:path";
import { filePath } from "troupe";
import type { Task } from "./cases.js";
import { sourcesIn } from "./reply-files.js";

interface Definition {
  readonly name: string;
  readonly indent: string;
  /** Lines, the end not included. */
  readonly start: number;
  readonly end: number;
}

const opening =
  /^(\s*)(?:export\s+)?(?:async\s+)?(?:(?:def|class|function\*?)\s+(\w+)|(?:static\s+|get\s+)?(?!(?:if|for|while|switch|catch)\b)(\w+)\(.*\)\s*\{$)|^(?:export\s+)?(?:const\s+|let\s+)?(\w+)\s*=[^=]/;

/** The files that a reply changes. Asked for whole files, a model often gives one function, which is then put in its place. */
export function changesIn(reply: string, task: Task, before: ReadonlyMap<string, string>): Map<string, string> {
  const changed = new Map<string, string>();
  const paths = [...before.keys()];
  for (const { name, code } of sourcesIn(reply, task)) {
    const given = outermost(definitionsIn(code));
    const defines = (path: string): boolean => definitionsIn(before.get(path) ?? "").some(isNamed(given));
    const named = filePath.safeParse(name).data;
    const alike = paths.filter((path) => named && posix.basename(path) === posix.basename(named));
    const path = named && before.has(named) ? named : (alike[0] ?? named ?? paths.find(defines));
    if (path === undefined) continue;
    const old = changed.get(path) ?? before.get(path) ?? "";
    const had = outermost(definitionsIn(old));
    const isWhole = had.every(isNamed(given)) && (!hasImports(old) || hasImports(code));
    // A block with no name, or with no definition, is more likely an example than a change.
    if (isWhole && named) changed.set(path, code);
    else if (given.length > 0) changed.set(path, spliced(old, code, named !== undefined));
  }
  return changed;
}

function spliced(old: string, code: string, mayAdd: boolean): string {
  const [lines, given] = [old.trimEnd().split("\n"), code.split("\n")];
  for (const definition of outermost(definitionsIn(code))) {
    const known = definitionsIn(lines.join("\n")).filter(isNamed([definition]));
    const place = known.find(({ indent }) => indent === definition.indent) ?? known[0];
    const moved = given
      .slice(definition.start, definition.end)
      .map((line) => line && (place?.indent ?? "") + line.slice(definition.indent.length));
    if (place) lines.splice(place.start, place.end - place.start, ...moved);
    else if (mayAdd) lines.push("", ...moved);
  }
  const imports = given.filter((line) => mayAdd && hasImports(line) && !/[({,]$/.test(line) && !lines.includes(line));
  return `${[...imports, ...lines].join("\n")}\n`;
}

function definitionsIn(code: string): Definition[] {
  const lines = code.trimEnd().split("\n");
  return lines.flatMap((line, start) => {
    const [found, indent = "", ...names] = opening.exec(line) ?? [];
    if (found === undefined) return [];
    const isOutside = (other: string): boolean => other.search(/\S/) <= indent.length && /^\s*[^\s)\]}]/.test(other);
    const closesOuter = (other: string): boolean => other.trim() !== "" && other.search(/\S/) < indent.length;
    let end = lines.findIndex((other, at) => at > start && (isOutside(other) || closesOuter(other)));
    if (end < 0) end = lines.length;
    while (lines[end - 1]?.trim() === "") end--;
    return { name: names.find(Boolean) as string, indent, start, end };
  });
}

function outermost(definitions: readonly Definition[]): Definition[] {
  return definitions.filter(({ start }) => !definitions.some((other) => other.start < start && start < other.end));
}

function isNamed(among: readonly Definition[]): (definition: Definition) => boolean {
  return ({ name }) => among.some((other) => other.name === name);
}

function hasImports(code: string): boolean {
  return /^(import|from) /m.test(code);
}
