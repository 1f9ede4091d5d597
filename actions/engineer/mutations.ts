import type { Variant } from "../checks/examples/variants.js";
import { definitionsIn, endOfBlock, headOf, indentOf, linesOf } from "../project/definitions.js";
import { wordsIn } from "../project/outline.js";
import { pairs, type Rule, rules, rulesInText, type Scope } from "./slips.js";
import type { Suspect } from "./suspects.js";

/** A small change to a definition. The lower its cost, the more likely it is the fix if it makes an example pass. */
export interface Mutation extends Variant {
  readonly suspect: Suspect;
  readonly cost: number;
}

type Change = Omit<Mutation, "path" | "suspect">;

const maxLine = 200;
const maxNames = 16;
/** Nobody writes `a - a` or `a -= a + 1`. */
const idle = /(?<![\w$.])([\w$.]+) (?:(?:-|\/|%|[<>=!]=|[<>]|[=!]==|=) \1(?![\w$.([]| [-+*/%])|[-+*/]= \1(?![\w$.([]))/;
const texts =
  /(?<![\w$])[rbf]?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`[^`]*`|(?<=[(=,] ?)\/(?![/* ])(?:\\.|[^/\\])+\/[a-z]*/g;

/** Code of the same length without its comment, and with NUL for each character of a string. Code within a template stays. */
function blanked(line: string, isPython: boolean): string {
  const code = line.replace(texts, (text) =>
    text.replace(/^(f["']|`)/.test(text) ? /\{([^{}:]*)|./g : /./g, (_, within) =>
      typeof within === "string" ? `\0${within}` : "\0",
    ),
  );
  return code.replace(isPython ? /\s*#.*/ : /\s*\/\/.*|^\s*\/?\*.*/, "");
}

/** The lines of a definition that hold code, by their place in the file. */
export function codeLinesOf({ path, text, start }: Suspect): { at: number; line: string; code: string }[] {
  const lines = linesOf(text);
  const { signature, docstring } = headOf(lines);
  return lines
    .map((line, at) => ({
      at: start + at,
      line,
      code: line.length > maxLine ? "" : blanked(line, path.endsWith(".py")),
    }))
    .filter(({ code }, at) => /\w/.test(code) && (at < signature || at >= docstring));
}

function codeOf(suspect: Suspect): string {
  return codeLinesOf(suspect)
    .map(({ code }) => code)
    .join("\n");
}

/** Each variable whose fields a function reads, with each field that some other text has. */
function membersOf(code: string, text: string): string[] {
  const found = (within: string, pattern: RegExp): string[] => [...new Set(within.match(pattern))];
  const fields = found(
    text,
    /(?<=[{,] ?["']?)[a-z_]\w*(?=["']?:)|(?<=[(,] ?)[a-z_]\w*(?==[^=])|(?<=\w\[["'])\w+|(?<=\w\.)[a-z_]\w+(?![\w("'])/g,
  );
  const [objects, dicts] = [found(code, /(?<![\w.])[a-z]\w*(?=\.[a-z_]\w*(?![\w(]))/g), found(code, /\w+(?=\[["'])/g)];
  return fields.flatMap((field) => [
    ...objects.map((name) => `${name}.${field}`),
    ...dicts.map((name) => `${name}["${field}"]`),
  ]);
}

function scopeOf(suspect: Suspect, file: string, report: string): Scope {
  const isPython = suspect.path.endsWith(".py");
  const code = codeOf(suspect);
  const all = (text: string, pattern: RegExp): string[] =>
    [...text.matchAll(pattern)].map(([whole, part]) => part ?? whole);
  const some = (names: readonly string[]): string[] => [...new Set(names)].slice(0, maxNames);
  const binders = [
    /^[^(\n]*\(([^)]*)\)/g,
    /^\s*(?:const |let |var )?([\w$, [\]{}*]+?)(?:: \w+)? = /gm,
    /\b(?:for \(?(?:const |let )?|lambda |def \w+\()([\w$, ()[\]]+?)(?: in | of | =|\)?:)/g,
    /(\([\w$, ]*\)|[\w$]+) =>/g,
  ];
  const bound = binders.flatMap((pattern) => all(code, pattern)).map((list) => list.replace(/[:=][^,]*/g, ""));
  const definitions = definitionsIn(file);
  const imported = wordsIn(all(file, /^(?:from \S+ import (.*)|(?:import|const) \{.*\})/gm).join(" "));
  const whole = linesOf(file).map((line) => blanked(line, isPython));
  const isCalled = (name: string): boolean => file.includes(`${name}(`);
  return {
    isPython,
    members: some(membersOf(suspect.text, `${report}\n${file}`)),
    variables: suspect.isValue ? [] : some(wordsIn(bound.join(" ")).filter((name) => !/^(\d|self$|_$)/.test(name))),
    fields: some(
      all(
        [code, ...whole.filter((line) => !/\bimport\b/.test(line))].join("\n"),
        /(?<=[\w)\]])\.([a-z_]\w*)(?![\w(])/g,
      ),
    ),
    functions: some([
      ...definitions.filter(({ isValue }) => !isValue).map(({ name }) => name),
      ...imported.filter(isCalled),
    ]),
    constants: some([
      ...definitions.filter(({ isValue }) => isValue).map(({ name }) => name),
      ...imported.filter((name) => /^[A-Z_]+$/.test(name)),
    ]),
    numbers: some(all(`${suspect.text}\n${report}\n${file}`, /(?<![\w.])\d+(?:\.\d+)?/g)),
    strings: some(all(`${suspect.text}\n${file}`, texts).filter((text) => /^["'].{1,12}["']$/.test(text))),
  };
}

function groupsAt(ranges: readonly ([number, number] | undefined)[], line: string): string[] {
  return ranges.map((range) => (range ? line.slice(...range) : ""));
}

/** With those that lie within another, as an argument does within a call. */
function matchesIn(code: string, pattern: RegExp): RegExpExecArray[] {
  const matches: RegExpExecArray[] = [];
  pattern.lastIndex = 0;
  for (let match = pattern.exec(code); match; match = pattern.exec(code)) {
    if (!(match[0].startsWith("\0") && code[match.index - 1] === "\0")) matches.push(match);
    pattern.lastIndex = match.index + 1;
  }
  return matches;
}

/** Each result of each rule. The patterns are matched on `code`, which is `line` with parts blanked. */
function applied(all: readonly Rule[], line: string, code: string, scope: Scope): [cost: number, line: string][] {
  return all.flatMap(([cost, pattern, replacements]) =>
    matchesIn(code, pattern).flatMap(({ 0: match, index, indices = [] }) => {
      const found = groupsAt(indices, line);
      return replacements(found, scope).map((text): [number, string] => [
        cost,
        line.slice(0, index) + text + line.slice(index + match.length),
      ]);
    }),
  );
}

function changesWithin(line: string, code: string, scope: Scope): [cost: number, line: string][] {
  const swapped = pairs.flatMap((pattern) =>
    [...code.matchAll(pattern)].map(({ index, indices = [] }): [number, string] => {
      const [, first = "", between = "", second = ""] = groupsAt(indices, line);
      return [
        1.3,
        line.slice(0, index) + second + between + first + line.slice(index + (first + between + second).length),
      ];
    }),
  );
  const inTexts = [...line.slice(0, code.length).matchAll(texts)].flatMap(({ 0: text, index }) =>
    applied(rulesInText, text, text, scope).map(([cost, changed]): [number, string] => [
      cost,
      line.slice(0, index) + changed + line.slice(index + text.length),
    ]),
  );
  return [...applied(rules, line, code, scope), ...swapped, ...inTexts];
}

/** A statement in the wrong place: one too many, in the wrong order, or in the wrong block. */
function moves(lines: readonly string[], at: number, { isPython }: Scope): Change[] {
  const [above = "", line = "", next = ""] = [lines[at - 1], lines[at], lines[at + 1]];
  if (endOfBlock(lines, at) > at + 1 || /[{([,:]$|^\s*[})\]]/.test(line)) return [];
  const indented = (by: number): string => " ".repeat(Math.max(by, 0)) + line.trim();
  const one = (cost: number, ...changed: string[]): Change => ({ cost, start: at, end: at + 1, lines: changed });
  const after = endOfBlock(lines, at + 1);
  const isBeforeSibling = next.trim() !== "" && indentOf(next) === indentOf(line);
  const isLastInBlock = isPython ? indentOf(next) < indentOf(line) : next.trim() === "}";
  const outer = lines.slice(0, at).findLast((each) => each.trim() !== "" && indentOf(each) < indentOf(line)) ?? "";
  return [
    one(3.5),
    isBeforeSibling && { cost: 2.5, start: at, end: after, lines: [...lines.slice(at + 1, after), line] },
    isLastInBlock && isPython && one(1.5, indented(indentOf(outer))),
    isLastInBlock && !isPython && { cost: 2.5, start: at, end: at + 2, lines: [next, indented(indentOf(outer))] },
    isPython && indentOf(above) > indentOf(line) && one(2, indented(indentOf(above))),
  ].filter((each) => each !== false);
}

/** A slip often leaves a name unused, and a fix seldom does. */
function costOfUse(before: string, after: string, file: string, body: string, scope: Scope): number {
  const count = (text: string, name: string): number => wordsIn(text).filter((word) => word === name).length;
  let cost = 0;
  for (const name of new Set(wordsIn(`${before} ${after}`))) {
    const added = count(after, name) - count(before, name);
    const isLocal = scope.variables.includes(name);
    if (added === 0 || !(isLocal || scope.constants.includes(name))) continue;
    const uses = count(isLocal ? body : file, name);
    cost += uses === 1 && added > 0 ? -1.5 : uses > 1 && uses + added <= 1 ? 2 : 0;
  }
  return cost;
}

/** The changes to those lines of a definition that `isRun`. `file` is the whole text of its file. */
export function mutationsOf(
  suspect: Suspect,
  file: string,
  report: string,
  isRun: (at: number) => boolean,
): Mutation[] {
  const scope = scopeOf(suspect, file, report);
  const lines = linesOf(file);
  const best = new Map<string, Mutation>();
  for (const { at, line, code } of codeLinesOf(suspect).filter(({ at }) => isRun(at))) {
    // Of a signature, only the default values may change.
    const isHead = at === suspect.start && !suspect.isValue && /[:{]$/.test(code);
    const open = isHead ? code.replace(/(= ?[\w.\0]+)|./g, (_, value) => value ?? "\x01") : code;
    const changes = [
      ...changesWithin(line, open, scope).map(
        ([cost, text]): Change => ({ cost, start: at, end: at + 1, lines: [text] }),
      ),
      ...(at > suspect.start && !suspect.isValue ? moves(lines, at, scope) : []),
    ];
    for (const change of changes) {
      const [before, after] = [lines.slice(change.start, change.end).join("\n"), change.lines.join("\n")];
      const key = `${at} ${after}`;
      // A constant can be bent to fit any example.
      const cost = change.cost + (suspect.isValue ? 0.5 : 0);
      const isIdle = idle.test(after) && !idle.test(before);
      if (after !== before && !isIdle && cost < (best.get(key)?.cost ?? Infinity))
        best.set(key, { ...change, cost, suspect, path: suspect.path });
    }
  }
  const body = codeOf(suspect);
  return [...best.values()].map((each) => {
    const before = lines.slice(each.start, each.end).join("\n");
    return { ...each, cost: each.cost + costOfUse(before, each.lines.join("\n"), file, body, scope) };
  });
}
