import type { Language } from "./example.js";

/** The maximum length of a call or value. It keeps parsing time linear in the length of the request. */
export const maxCodeChars = 2000;

const string = /"""[\s\S]*?"""|'''[\s\S]*?'''|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|“[^”\n]*”|‘[^’\n]*’/.source;
const strings = new RegExp(`${string}|\`[^\`\\n]*\``, "g");
const brackets = new RegExp(`${strings.source}|[()[\\]{}\\n]`, "g");
const scalar = new RegExp(
  `^(?:[rb]?(?:${string})|[-+−]?(?:0[xob][\\da-f]+|(?:\\d[\\d_]*(?:\\.\\d+)?|\\.\\d+)(?:e[-+]?\\d+)?n?)(?!\\w)|(?:true|false|none|null|undefined|nan|-?infinity)\\b)`,
  "i",
);
const builtValue =
  /^(?:new )?(?:(?:\w+\.)*[A-Z]\w*|set|frozenset|float|range|deque|(?:datetime\.)?(?:date|datetime|timedelta))(?=\()/;
const reserved =
  /^(?:true|false|none|null|undefined|nan|infinity|lambda|for|in|if|else|not|and|or|is|new|await|async|return|typeof|int|str|float|bool|list|dict|tuple|set|len|abs|sum|min|max)$/i;
const constants: Record<Language, Record<string, string>> = {
  python: { true: "True", false: "False", null: "None", none: "None", nan: 'float("nan")', infinity: 'float("inf")' },
  javascript: { true: "true", false: "false", none: "null" },
};

export function endOfLine(text: string, at: number): number {
  const end = text.indexOf("\n", at);
  return end < 0 ? text.length : end;
}

/** Replaces the content of strings with spaces. The length stays the same. */
export function maskStrings(code: string): string {
  return code.replace(strings, (found) => `"${" ".repeat(found.length - 2)}"`);
}

export function commentStart(line: string, language: Language): number {
  const at = maskStrings(line).indexOf(language === "python" ? "#" : "//");
  return at < 0 ? line.length : at;
}

/** The position after the bracket that closes the one at `open`. */
export function afterBracket(text: string, open: number): number | undefined {
  const code = text.slice(open, open + maxCodeChars);
  let [depth, lines] = [0, 0];
  for (const { 0: token, index } of code.matchAll(brackets)) {
    if (token === "\n" && ++lines > 20) return undefined;
    if ("([{".includes(token)) depth++;
    else if (")]}".includes(token) && --depth === 0) return open + index + 1;
  }
  return undefined;
}

/** Splits at each separator that is outside strings and brackets. */
export function splitTopLevel(code: string, separator: RegExp): string[] {
  const parts: string[] = [];
  let [depth, start] = [0, 0];
  for (const { 0: token, index } of maskStrings(code).matchAll(new RegExp(`[()[\\]{}]|${separator.source}`, "g"))) {
    if ("([{".includes(token)) depth++;
    else if (")]}".includes(token)) depth--;
    else if (depth === 0) {
      parts.push(code.slice(start, index).trim());
      start = index + token.length;
    }
  }
  return [...parts, code.slice(start).trim()];
}

/** How many brackets are left open. */
export function bracketDepth(code: string): number {
  const bare = maskStrings(code);
  return bare.replace(/[^([{]/g, "").length - bare.replace(/[^)\]}]/g, "").length;
}

/** A call with what is chained to it, such as `Stack([1]).pop()[0]`, from its first bracket on. */
export function afterCall(text: string, open: number): number | undefined {
  let end = afterBracket(text, open);
  while (end !== undefined && end - open < maxCodeChars) {
    const next = /^(?:\.[A-Za-z_]\w*|[([])/.exec(text.slice(end, end + 100))?.[0];
    if (!next) break;
    end = next.startsWith(".") ? end + next.length : afterBracket(text, end);
  }
  return end;
}

export function calleeName(code: string): string | undefined {
  return /^(?:await |new )*([A-Za-z_$][\w$.]*)\(/.exec(code)?.[1];
}

export function callArguments(call: string): string[] {
  const open = call.indexOf("(");
  return splitTopLevel(call.slice(open + 1, (afterBracket(call, open) ?? 0) - 1), /,/).filter(Boolean);
}

/** The identifiers in the code, except property names. */
export function namesIn(code: string): string[] {
  return [...new Set(maskStrings(code).match(/(?<![\w$]|[^.]\.)[A-Za-z_$][\w$]*/g))];
}

/** The free variables of the code, as in a signature or a formula. */
export function variablesIn(code: string, language: Language): string[] {
  const bare = maskStrings(code);
  const binders = bare.match(/\blambda [\w, *]{0,60}:|\bfor [\w, ()]{1,60} in\b|(?:\([\w, ]{0,60}\)|\b\w{1,30}) ?=>/g);
  const bound = new Set(namesIn(binders?.join(" ") ?? ""));
  const used = language === "python" ? /^(?:[("]| ?=(?!=)|\.\w)/ : /^(?:\(| ?:|\.\w)/;
  return [...bare.matchAll(/(?<![\w$.])[\p{L}_$][\p{L}\w$]*|\.\.\.(?![\w[])|…/gu)]
    .filter(({ 0: name, index }) => !used.test(bare.slice(index + name.length, index + name.length + 3)))
    .map(([name]) => name)
    .filter((name) => !reserved.test(name) && !bound.has(name));
}

/** The value that a text begins with, as it is written. */
export function valueAt(text: string, language: Language): string | undefined {
  const start = text.slice(0, maxCodeChars);
  const simple = scalar.exec(start)?.[0];
  if (simple) return simple;
  const open = /^[([{]/.test(start) ? 0 : builtValue.exec(start)?.[0].length;
  const end = open === undefined ? undefined : afterBracket(start, open);
  const value = start.slice(0, end ?? 0);
  return value && variablesIn(value, language).length === 0 ? value : undefined;
}

export function isValue(text: string, language: Language): boolean {
  return valueAt(text, language) === text;
}

/** Converts code from prose to the language's own spelling. */
export function inLanguage(code: string, language: Language): string {
  return code.replace(new RegExp(`${strings.source}|−|(?<![\\w.])[A-Za-z]+\\b(?![(.=])`, "g"), (token) => {
    if (/^[“‘]/.test(token)) return JSON.stringify(token.slice(1, -1));
    const name = token.toLowerCase();
    return token === "−" ? "-" : Object.hasOwn(constants[language], name) ? `${constants[language][name]}` : token;
  });
}

/** Gives the same text for two pieces of code that differ only in spaces and quote style. */
export function normalizeCode(code: string): string {
  return code.replace(new RegExp(`${strings.source}|\\s+`, "g"), (token) =>
    token.trim() === "" ? "" : `"${token.slice(1, -1)}"`,
  );
}

/** The strings and numbers in a text, in order. */
export function literalsIn(text: string): string[] {
  return (
    text.match(new RegExp(`${string}|-?\\d+(?:\\.\\d+)?|\\b(?:true|false|none|null)\\b|\\[\\]|\\{\\}`, "gi")) ?? []
  ).map((literal) => literal.replace(/^["'“‘]|["'”’]$/g, ""));
}
