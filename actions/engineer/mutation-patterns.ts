import type { Rule } from "./mutation-syntax.js";

/** One character, escape or class of a regular expression, outside any class. */
const atom = String.raw`(?:\\.|\[(?:\\.|[^\]\\])+\]|[^\\[(|^$*+?{}])`;
const outsideClass = String.raw`(?<!\[(?:\\.|[^\]\\])*|(?<!\\)\\)`;
const pattern = (source: string): RegExp => new RegExp(source, "dg");
const classes = ["\\d", "\\w", "\\s", "\\S", "\\D", "\\W", ".", "[a-z]", "[A-Za-z]"];
const classMembers = ["a-z", "A-Z", "0-9", "_", "\\-", ".", ",", "'", " ", "\\s", "+", "/", ":"];

/** For the text of a regular expression, without its quotes or slashes. */
export const regexRules: readonly Rule[] = [
  // Anchors.
  [1.3, /^(?!\^)/dg, () => ["^"]],
  [1.3, /(?<!\$)$/dg, () => ["$"]],
  [1.8, /^\^|(?<!\\)\$$|\\b/dg, () => [""]],
  [1.8, /^.+$/dg, ([all]) => [`^${all}$`, `^(?:${all})$`, `\\b${all}\\b`, `\\b${all}`, `${all}\\b`]],
  // Quantifiers.
  [1.3, pattern(String.raw`(?<=[^\\][*+])\??${outsideClass}`), () => ["", "?"]],
  [1.6, pattern(String.raw`(?<=${atom})${outsideClass}(?:[*+?]|\{[\d,]+\})`), () => ["", "+", "*", "?"]],
  [1.8, pattern(String.raw`(?<=\\[dwsDWS]|[\]).])${outsideClass}(?![*+?{])`), () => ["+", "*", "?"]],
  [2.4, pattern(`(?<=${atom})${outsideClass}(?![*+?{])`), () => ["+", "*", "?"]],
  [1.8, /(?<=\{)(\d+)(?=\})/dg, ([, count]) => [`1,${count}`, `${count},`]],
  [1.8, /(?<=[{,])\d+(?=[,}])/dg, ([count]) => [Number(count) + 1, Number(count) - 1].map(String)],
  // Classes.
  [1.5, pattern(`${outsideClass}[.+?*|]`), ([sign]) => [`\\${sign}`]],
  [2, pattern(String.raw`${outsideClass}(?:\\[dwsDWS]|\.| |\[(?:\\.|[^\]\\])+\])`), () => classes],
  [1.8, /(?<=[^\\[]|\\.)(?=-?\])/dg, () => classMembers],
  [2.2, pattern(String.raw`${outsideClass}\\[dw]`), ([own]) => classMembers.map((other) => `[${own}${other}]`)],
  [2, /(?<=(?<!\\)\[)\^?/dg, () => ["", "^"]],
  [2.2, /(?<=\[[^\]]*)(?:\w-\w|\\.|[^\]\\])/dg, () => [""]],
  // Optional parts.
  [1.9, pattern(String.raw`${outsideClass}(?=\\d|\[0-9)`), () => ["-?"]],
  [2.4, pattern(`${outsideClass}(?![*+?{])`), () => ["\\s*"]],
  [2.6, pattern(`${outsideClass}${atom}[*+?]?`), () => [""]],
];

/** For the flags of a JavaScript regular expression. */
export const flagRules: readonly Rule[] = [
  [1.2, /$/dg, () => ["g", "i", "m", "s", "u"]],
  [1.2, /[a-z]/dg, () => [""]],
];

/** For the text of any other string: a format, or a separator. */
export const stringRules: readonly Rule[] = [
  [2, /%[mMdHIyY]/dg, () => ["%m", "%M", "%d", "%H", "%y", "%Y"]],
  [2.5, /(?<=[:.{,]0?)\d(?=[df},])/dg, ([digit]) => [Number(digit) + 1, Number(digit) - 1].map(String)],
  [2.2, /(?<=\{[^{}:]+)(?=\})/dg, (_, { isPython }) => (isPython ? [":02", ":.2f"] : [])],
  [2.6, /^ | $/dg, () => [""]],
  [2.6, /(?<=^.{1,3})$/dg, () => [" "]],
];
