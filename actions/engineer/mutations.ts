import type { Variant } from "../checks/examples/variants.js";
import { definitionsIn, signatureLines, splitLines } from "../project/definitions.js";
import { wordsIn } from "../project/outline.js";
import { additionRules } from "./mutation-additions.js";
import { flagRules, regexRules, stringRules } from "./mutation-patterns.js";
import { pairs, replacementRules } from "./mutation-rules.js";
import { type Edit, insertions, missingStatements, statementMoves } from "./mutation-statements.js";
import { type Rule, re, type Scope } from "./mutation-syntax.js";
import type { Suspect } from "./suspects.js";

/** A small change to a definition. The lower its cost, the more likely it is the fix if it makes an example pass. */
export interface Mutation extends Variant {
  readonly suspect: Suspect;
  readonly cost: number;
}

type Rewrite = [cost: number, line: string];

const rules = [...replacementRules, ...additionRules];
const termPattern = re`TERM`;
const maxLine = 200;
const maxNames = 16;
const maxTerm = 30;
/** Nobody writes `a - a` or `a -= a + 1`. */
const pointlessCode =
  /(?<![\w$.])([\w$.]+) (?:(?:[-+/%]|[<>=!]=|[<>]|[=!]==|=) \1(?![\w$.([]| [-+*/%])|[-+*/]= \1(?![\w$.([]))/;
const texts =
  /(?<![\w$])[rbf]?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`[^`]*`|(?<=[(=,] ?)\/(?![/* ])(?:\\.|[^/\\])+\/[a-z]*/g;

/** The code in a JavaScript template or a Python f-string. */
const templateCode = (text: string): RegExp =>
  text.startsWith("`") ? /(?<=\$\{)[^{}]+/g : /^f["']/.test(text) ? /(?<=\{)[^{}:]+/g : /(?!)/g;

/** The strings and regular expressions of a line, each followed by those in its template code. */
function textsIn(line: string, offset = 0): { text: string; index: number }[] {
  return [...line.matchAll(texts)].flatMap(({ 0: text, index }) => [
    { text, index: offset + index },
    ...[...text.matchAll(templateCode(text))].flatMap((code) => textsIn(code[0], offset + index + code.index)),
  ]);
}

/** Removes the comment and replaces each character of a string with NUL, at the same length. Template code is kept. */
function maskLine(line: string, isPython: boolean): string {
  const chars = line.split("");
  for (const { text, index } of textsIn(line)) {
    chars.fill("\0", index, index + text.length);
    for (const code of text.matchAll(templateCode(text)))
      chars.splice(index + code.index, code[0].length, ...code[0].split(""));
  }
  const code = chars.join("");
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
    terms: some(
      findCodeLines(suspect)
        .slice(1)
        .flatMap(({ line, code }) =>
          matchesIn(code, termPattern).map(({ indices = [] }) => groupsAt(indices, line)[0] ?? ""),
        )
        .filter((term) => /^[a-z_].*[.([]/i.test(term) && term.length <= maxTerm),
    ),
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

/**
 * Applies each rule. The patterns are matched on `code`, which is `line` with strings and comments masked.
 * A mistake may be repeated within a line, so a cheap rule is also applied to all matches at once.
 */
function applyRules(all: readonly Rule[], line: string, code: string, scope: Scope): Rewrite[] {
  return all.flatMap(([cost, pattern, replacements]) =>
    matchesIn(code, pattern).flatMap(({ 0: match, index, indices = [] }) => {
      const found = groupsAt(indices, line);
      const [before, after] = [line.slice(0, index), line.slice(index + match.length)];
      const isRepeated = cost <= 2 && /^[\w$.]+$/.test(match) && wordsIn(after).includes(match);
      return replacements(found, scope).flatMap((text): Rewrite[] => [
        [cost, before + text + after],
        ...(isRepeated ? [[cost + 0.5, before + text + renamed(after, { [match]: text })] as Rewrite] : []),
      ]);
    }),
  );
}

function renamed(code: string, names: Readonly<Record<string, string>>): string {
  return code.replace(/(?<![\w$.])[\w$]+/g, (name) => (Object.hasOwn(names, name) ? (names[name] as string) : name));
}

/** The changes inside the strings and regular expressions of a line. */
function changesInTexts(line: string, code: string, scope: Scope): Rewrite[] {
  return textsIn(line.slice(0, code.length)).flatMap(({ text, index }) => {
    const open = text.search(/["'`/]/);
    const close = text.lastIndexOf(text[open] as string);
    const within = (all: readonly Rule[], from: number, to: number): Rewrite[] =>
      applyRules(all, text.slice(from, to), text.slice(from, to), scope).map(([cost, changed]) => [
        cost,
        line.slice(0, index + from) + changed + line.slice(index + to),
      ]);
    const isRegex = /^[r/]/.test(text) || /\b(re\.\w+|RegExp)\($/.test(line.slice(0, index));
    const ofFlags = text.startsWith("/") ? within(flagRules, close + 1, text.length) : [];
    return [...within(isRegex ? regexRules : stringRules, open + 1, close), ...ofFlags];
  });
}

function changesWithin(line: string, code: string, scope: Scope): Rewrite[] {
  const swapped = pairs.flatMap((pattern) =>
    [...code.matchAll(pattern)].map(({ index, indices = [] }): Rewrite => {
      const [, first = "", between = "", second = ""] = groupsAt(indices, line);
      return [
        1.3,
        line.slice(0, index) + second + between + first + line.slice(index + (first + between + second).length),
      ];
    }),
  );
  const used = scope.variables.filter((name) => wordsIn(code).includes(name));
  const exchanged = used.flatMap((one, at) =>
    used.slice(at + 1).map((other): Rewrite => [2.2, renamed(line, { [one]: other, [other]: one })]),
  );
  return [...applyRules(rules, line, code, scope), ...swapped, ...exchanged, ...changesInTexts(line, code, scope)];
}

/** A mistake often leaves a name unused, and a fix rarely does. */
function costOfUse(before: string, after: string, uses: ReadonlyMap<string, number>): number {
  const [old, now] = [wordsIn(before), wordsIn(after)];
  let cost = 0;
  for (const name of new Set([...old, ...now])) {
    const [added, total = 0] = [count(now, name) - count(old, name), uses.get(name)];
    cost += total === 1 && added > 0 ? -1.5 : total > 1 && total + added <= 1 ? 2 : 0;
  }
  return cost;
}

const count = (words: readonly string[], name: string): number => words.filter((word) => word === name).length;

/** The changes to those lines of a definition that `isRun`. `file` is the whole text of its file. */
export function mutationsOf(
  suspect: Suspect,
  file: string,
  report: string,
  isRun: (at: number) => boolean,
): Mutation[] {
  const scope = buildScope(suspect, file, report);
  const lines = splitLines(file);
  const body = maskedCode(suspect);
  const statements = missingStatements(
    findCodeLines(suspect)
      .slice(1)
      .map(({ line }) => line),
    scope,
  );
  const best = new Map<string, Mutation>();
  for (const { at, line, code } of findCodeLines(suspect).filter(({ at }) => isRun(at))) {
    // Of a signature, only the default values may change.
    const isHead = at === suspect.start && !suspect.isValue && /[:{]$/.test(code);
    const open = isHead ? code.replace(/(= ?[\w.\0]+)|./g, (_, value) => value ?? "\x01") : code;
    const changes = [
      ...changesWithin(line, open, scope).map(
        ([cost, text]): Edit => ({ cost, start: at, end: at + 1, lines: [text] }),
      ),
      ...(at > suspect.start && !suspect.isValue
        ? [...statementMoves(lines, at, scope), ...insertions(lines, at, statements)]
        : []),
    ];
    for (const change of changes) {
      const [before, after] = [lines.slice(change.start, change.end).join("\n"), change.lines.join("\n")];
      const key = `${change.start} ${change.end} ${after}`;
      // A constant or the message of an error can be changed to fit any example.
      const cost = change.cost + (suspect.isValue ? 0.5 : 0) + (/^\s*(raise|throw)\b/.test(before) ? 1.5 : 0);
      const isIdle = pointlessCode.test(after) && !pointlessCode.test(before);
      if (after !== before && !isIdle && cost < (best.get(key)?.cost ?? Infinity))
        best.set(key, { ...change, cost, suspect, path: suspect.path });
    }
  }
  const usesIn = (text: string, names: readonly string[]) =>
    names.map((name) => [name, count(wordsIn(text), name)] as const);
  const uses = new Map([...usesIn(file, scope.constants), ...usesIn(body, scope.variables)]);
  return [...best.values()].map((each) => {
    const before = lines.slice(each.start, each.end).join("\n");
    return { ...each, cost: each.cost + costOfUse(before, each.lines.join("\n"), uses) };
  });
}
