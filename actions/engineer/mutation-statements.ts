import type { Variant } from "../checks/examples/variants.js";
import { endOfBlock, indentWidth } from "../project/definitions.js";
import { byLanguage, type Scope } from "./mutation-syntax.js";

/** A change to some lines of a file, with its cost. */
export type Edit = Omit<Variant, "path"> & { readonly cost: number };

/** Fixes for a misplaced statement: an extra one, the wrong order, or the wrong block. */
export function statementMoves(lines: readonly string[], at: number, { isPython }: Scope): Edit[] {
  const [above = "", line = "", next = ""] = [lines[at - 1], lines[at], lines[at + 1]];
  if (endOfBlock(lines, at) > at + 1 || /[{([,:]$|^\s*[})\]]/.test(line)) return [];
  const indented = (by: number): string => " ".repeat(Math.max(by, 0)) + line.trim();
  const one = (cost: number, ...changed: string[]): Edit => ({ cost, start: at, end: at + 1, lines: changed });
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

/** The statements that a function may lack: a reset, a step, an update of a collection, or an exit. */
export function missingStatements(body: readonly string[], scope: Scope): [cost: number, statement: string][] {
  const { variables, isPython } = scope;
  const text = body.join("\n");
  const repeated = body
    .map((line) => line.trim().replace(/^(let|var) |;$/g, ""))
    .filter((line) => /^[\w$.[\]]+(?: [-+]?= .*[^{([,]|\+\+|--|\.\w+\(.*\))$/.test(line));
  const collections = variables.filter((name) =>
    new RegExp(`\\b${name.replaceAll("$", "")}(\\.| = (\\[|\\{|set|new))`).test(text),
  );
  const withEach = (form: (name: string) => string[]): string[] => variables.flatMap(form);
  const statements: [number, string[]][] = [
    [2.7, [...repeated, "break", "continue", ...withEach((name) => [`${name} += 1`, `${name} -= 1`, `${name} = 0`])]],
    [
      2.8,
      collections.flatMap((all) => [
        ...["pop", "clear", "sort", "reverse"].map((method) => `${all}.${method}()`),
        ...byLanguage(scope, ["append", "add", "remove"], ["push", "add", "delete"]).flatMap((method) =>
          withEach((name) => (name === all ? [] : [`${all}.${method}(${name})`])),
        ),
      ]),
    ],
    [3, withEach((name) => [`return ${name}`, ...variables.map((other) => `${name} = ${other}`)])],
  ];
  return statements.flatMap(([cost, all]) => all.map((each): [number, string] => [cost, isPython ? each : `${each};`]));
}

/** Puts each statement before a line, and after the line's block if nothing else follows it there. */
export function insertions(lines: readonly string[], at: number, statements: readonly [number, string][]): Edit[] {
  const line = lines[at] ?? "";
  if (!/^\s*(?!(else|elif|except|finally|case|default)\b)\w/.test(line) || /[,(]$/.test(lines[at - 1] ?? "")) return [];
  const end = endOfBlock(lines, at);
  const next = lines.slice(end).find((each) => each.trim() !== "") ?? "";
  const isLast = indentWidth(next) < indentWidth(line) && !/^\s*(return|raise|throw|break|continue)\b/.test(line);
  const indent = line.slice(0, indentWidth(line));
  return [at, ...(isLast ? [end] : [])].flatMap((start) =>
    statements.map(([cost, text]) => ({ cost, start, end: start, lines: [indent + text] })),
  );
}
