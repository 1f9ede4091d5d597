import type { Variant } from "../checks/examples/variants.js";
import { definitionsIn, endOfBlock, indentWidth, signatureLines, splitLines } from "../project/definitions.js";
import { wordsIn } from "../project/outline.js";
import { pairs, type Rule, rules, rulesInText, type Scope } from "./mutation-rules.js";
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
const pointlessCode =
  /(?<![\w$.])([\w$.]+) (?:(?:-|\/|%|[<>=!]=|[<>]|[=!]==|=) \1(?![\w$.([]| [-+*/%])|[-+*/]= \1(?![\w$.([]))/;
const texts =
  /(?<![\w$])[rbf]?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`[^`]*`|(?<=[(=,] ?)\/(?![/* ])(?:\\.|[^/\\])+\/[a-z]*/g;

/** Removes the comment and replaces each character of a string with NUL, at the same length. Template code is kept. */
function maskLine(line: string, isPython: boolean): string {
  const code = line.replace(texts, (text) =>
    text.replace(/^(f["']|`)/.test(text) ? /\{([^{}:]*)|./g : /./g, (_, within) =>
      typeof within === "string" ? `\0${within}` : "\0",
    ),
  );
  return code.replace(isPython ? /\s*#.*/ : /\s*\/\/.*|^\s*\/?\*.*/, "");
}

/** The lines of a definition that have code, by their index in the file. */
export function findCodeLines({ path, text, start }: Suspect): { at: number; line: string; code: string }[] {
  const lines = splitLines(text);
  const { signature, docstring } = signatureLines(lines);
  return lines
    .map((line, at) => ({
      at: start + at,
      line,
      code: line.length > maxLine ? "" : maskLine(line, path.endsWith(".py")),
    }))
    .filter(({ code }, at) => /\w/.test(code) && (at < signature || at >= docstring));
}

function maskedCode(suspect: Suspect): string {
  return findCodeLines(suspect)
    .map(({ code }) => code)
    .join("\n");
}

/** Combines each variable whose fields the function reads with each field name in `text`. */
function findMembers(code: string, text: string): string[] {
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

function buildScope(suspect: Suspect, file: string, report: string): Scope {
  const isPython = suspect.path.endsWith(".py");
  const code = maskedCode(suspect);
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
  const whole = splitLines(file).map((line) => maskLine(line, isPython));
  const isCalled = (name: string): boolean => file.includes(`${name}(`);
  return {
    isPython,
    members: some(findMembers(suspect.text, `${report}\n${file}`)),
    variables: suspect.isValue ? [] : some(wordsIn(bound.join(" ")).filter((name) => !/^(\d|self$|_$)/.test(name))),
    fields: some(
      all(
        [code, ...whole.filter((line) => !/\bimport\b/.test(line))].join("\n"),
        /(?<=[\w)\]])\.([a-z_]\w*)(?![\w(])/g,
      ),
    ),
    functions: some([
      ...all(code, /(?<=\n)\s+(?:async )?(?:def|function) (\w+)/g),
      ...definitions.filter(({ isValue }) => !isValue).map(({ name }) => name),
      ...imported.filter(isCalled),
    ]),
    constants: some([
      ...definitions.filter(({ isValue }) => isValue).map(({ name }) => name),
      ...imported.filter((name) => /^[A-Z_]+$/.test(name)),
    ]),
    numbers: some(all(`${code}\n${report}\n${file}`, /(?<![\w.])\d+(?:\.\d+)?/g)),
    strings: some(all(`${suspect.text}\n${file}`, texts).filter((text) => /^["'].{1,12}["']$/.test(text))),
  };
}

function groupsAt(ranges: readonly ([number, number] | undefined)[], line: string): string[] {
  return ranges.map((range) => (range ? line.slice(...range) : ""));
}

/** Includes nested matches, such as an argument inside a call. */
function matchesIn(code: string, pattern: RegExp): RegExpExecArray[] {
  const matches: RegExpExecArray[] = [];
  pattern.lastIndex = 0;
  for (let match = pattern.exec(code); match; match = pattern.exec(code)) {
    if (!(match[0].startsWith("\0") && code[match.index - 1] === "\0")) matches.push(match);
    pattern.lastIndex = match.index + 1;
  }
  return matches;
}

/** Applies each rule. The patterns are matched on `code`, which is `line` with strings and comments masked. */
function applyRules(all: readonly Rule[], line: string, code: string, scope: Scope): [cost: number, line: string][] {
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
    applyRules(rulesInText, text, text, scope).map(([cost, changed]): [number, string] => [
      cost,
      line.slice(0, index) + changed + line.slice(index + text.length),
    ]),
  );
  return [...applyRules(rules, line, code, scope), ...swapped, ...inTexts];
}

/** Fixes for a misplaced statement: an extra one, the wrong order, or the wrong block. */
function statementMoves(lines: readonly string[], at: number, { isPython }: Scope): Change[] {
  const [above = "", line = "", next = ""] = [lines[at - 1], lines[at], lines[at + 1]];
  if (endOfBlock(lines, at) > at + 1 || /[{([,:]$|^\s*[})\]]/.test(line)) return [];
  const indented = (by: number): string => " ".repeat(Math.max(by, 0)) + line.trim();
  const one = (cost: number, ...changed: string[]): Change => ({ cost, start: at, end: at + 1, lines: changed });
  const after = endOfBlock(lines, at + 1);
  const isBeforeSibling = next.trim() !== "" && indentWidth(next) === indentWidth(line);
  const isLastInBlock = isPython ? indentWidth(next) < indentWidth(line) : next.trim() === "}";
  const outer =
    lines.slice(0, at).findLast((each) => each.trim() !== "" && indentWidth(each) < indentWidth(line)) ?? "";
  return [
    one(3.5),
    isBeforeSibling && { cost: 2.5, start: at, end: after, lines: [...lines.slice(at + 1, after), line] },
    isLastInBlock && isPython && one(1.5, indented(indentWidth(outer))),
    isLastInBlock && !isPython && { cost: 2.5, start: at, end: at + 2, lines: [next, indented(indentWidth(outer))] },
    isPython && indentWidth(above) > indentWidth(line) && one(2, indented(indentWidth(above))),
  ].filter((each) => each !== false);
}

/** A mistake often leaves a name unused, and a fix rarely does. */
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
  const scope = buildScope(suspect, file, report);
  const lines = splitLines(file);
  const best = new Map<string, Mutation>();
  for (const { at, line, code } of findCodeLines(suspect).filter(({ at }) => isRun(at))) {
    // Of a signature, only the default values may change.
    const isHead = at === suspect.start && !suspect.isValue && /[:{]$/.test(code);
    const open = isHead ? code.replace(/(= ?[\w.\0]+)|./g, (_, value) => value ?? "\x01") : code;
    const changes = [
      ...changesWithin(line, open, scope).map(
        ([cost, text]): Change => ({ cost, start: at, end: at + 1, lines: [text] }),
      ),
      ...(at > suspect.start && !suspect.isValue ? statementMoves(lines, at, scope) : []),
    ];
    for (const change of changes) {
      const [before, after] = [lines.slice(change.start, change.end).join("\n"), change.lines.join("\n")];
      const key = `${at} ${after}`;
      // A constant can be changed to fit any example.
      const cost = change.cost + (suspect.isValue ? 0.5 : 0);
      const isIdle = pointlessCode.test(after) && !pointlessCode.test(before);
      if (after !== before && !isIdle && cost < (best.get(key)?.cost ?? Infinity))
        best.set(key, { ...change, cost, suspect, path: suspect.path });
    }
  }
  const body = maskedCode(suspect);
  return [...best.values()].map((each) => {
    const before = lines.slice(each.start, each.end).join("\n");
    return { ...each, cost: each.cost + costOfUse(before, each.lines.join("\n"), file, body, scope) };
  });
}
