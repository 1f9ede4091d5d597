import { createExample, type Example, type Language, languageNamed, type Outcome } from "./example.js";
import {
  afterBracket,
  bracketDepth,
  callArguments,
  calleeName,
  commentStart,
  inLanguage,
  maskStrings,
  maxCodeChars,
  normalizeCode,
  splitTopLevel,
  variablesIn,
} from "./syntax.js";

export type Assertion = Outcome & { readonly code: string };

export const assertStart = /^(?:assert\b|console\.assert\(|self\.assert\w+\(|expect\()/;
const builtIns: Record<Language, RegExp> = {
  python:
    /^(?:len|abs|round|sum|min|max|sorted|list|set|tuple|dict|str|int|float|bool|type|isinstance|all|any|range|print|not|and|or|in|(?:math|pytest)\.\w+)$/,
  javascript: /^(?:(?:Math|JSON|Object|Array|console)\.\w+|String|Number|Set|Map|parseInt|parseFloat)$/,
};

/** Whether the code calls anything besides the language's built-in functions. */
export function callsSomething(code: string, language: Language): boolean {
  const calls = maskStrings(code).match(/(?<![\w$.])[A-Za-z_$][\w$.]*(?=\()/g) ?? [];
  return calls.some((name) => !builtIns[language].test(name));
}

function equalityAssertion(left = "", right = ""): Assertion | undefined {
  if (left === "" || right === "" || normalizeCode(left) === normalizeCode(right)) return undefined;
  const [code, expected] =
    /\w\(/.test(maskStrings(right)) && !/\w\(/.test(maskStrings(left)) ? [right, left] : [left, right];
  return { code, expects: "value", expected };
}

function conditionAssertion(code = ""): Assertion | undefined {
  const sides = splitTopLevel(code, /(?<![!=<>])===?| is (?=(?:None|True|False)$)/);
  const isCompound = splitTopLevel(code, / (?:and|or|if) |&&|\|\||^not /).length > 1;
  if (sides.length === 2 && !isCompound) return equalityAssertion(sides[0], sides[1]);
  return code === "" ? undefined : { code, expects: "truthy" };
}

function throwsAssertion(call = "", error = ""): Assertion | undefined {
  const code = /^(?:async )?\(\) ?=> ?([^{\s].*)$/s.exec(call)?.[1];
  return code ? { code, expects: "error", expected: /^[A-Z]\w*$/.test(error) ? error : "" } : undefined;
}

/** Parses an assertion in any of the common styles. */
export function parseAssertion(statement: string): Assertion | undefined {
  const line = statement.trim().replace(/;$/, "");
  // An unclosed bracket or string, or a trailing operator, means that the line was cut off.
  if (
    bracketDepth(line) !== 0 ||
    /['`]|[=<>+*/,.-]$/.test(maskStrings(line)) ||
    maskStrings(line).split('"').length % 2 === 0
  )
    return undefined;
  const name = calleeName(line) ?? "";
  const end = afterBracket(line, name.length);
  if (/^assert\b(?!\.)/.test(line) && (name === "" || end !== line.length)) {
    const [first = ""] = splitTopLevel(line.slice(6), /,/);
    const isWrapped = first.startsWith("(") && afterBracket(first, 0) === first.length;
    return conditionAssertion(isWrapped ? first.slice(1, -1).trim() : first);
  }
  const [first, second] = callArguments(line);
  if (name === "expect") {
    const matcher = line.slice((end ?? 0) + 1);
    const [argument] = callArguments(matcher);
    if (/^to(?:Be|Equal|StrictEqual)\(/.test(matcher)) return equalityAssertion(first, argument);
    if (/^toBe(?:Null|Undefined)\(/.test(matcher)) return equalityAssertion(first, matcher.slice(4, -2).toLowerCase());
    return matcher.startsWith("toThrow") ? throwsAssertion(first, argument) : undefined;
  }
  if (/^(?:assert\.(?:deep)?(?:strict)?equal|self\.assert(?:List|Dict|Tuple)?Equal)$/i.test(name))
    return equalityAssertion(first, second);
  if (/^(?:assert|assert\.ok|console\.assert|self\.assertTrue)$/.test(name)) return conditionAssertion(first);
  if (name === "self.assertFalse") return conditionAssertion(`not (${first})`);
  return /^assert\.(?:throws|rejects)$/.test(name) ? throwsAssertion(first, second) : undefined;
}

/** The examples in a model's reply. Each must be self-contained, with no variables. */
export function assertsIn(reply: string, languageName: string | undefined): Example[] {
  const language = languageNamed(languageName);
  if (!language) return [];
  const found = new Map<string, Example>();
  for (const statement of extractStatements(reply, language)) {
    const assertion = parseAssertion(inLanguage(statement, language));
    if (!assertion || !callsSomething(assertion.code, language)) continue;
    const { code, expects, expected = "" } = assertion;
    if (variablesIn(expects === "value" ? `${code}, ${expected}` : code, language).length > 0) continue;
    if (!found.has(normalizeCode(code))) found.set(normalizeCode(code), createExample({ language, ...assertion }));
  }
  return [...found.values()];
}

function extractStatements(reply: string, language: Language): string[] {
  const statements: string[] = [];
  let isOpen = false;
  const lines = reply.split(/\r?\n/);
  // In an unclosed code block, the last line may be cut off in the middle of a number.
  if (reply.split("```").length % 2 === 0 && /\d$/.test(reply)) lines.pop();
  for (const whole of lines.filter((line) => line.length < maxCodeChars)) {
    const bare = whole
      .trim()
      .replace(/^(?:[-*]|\d+[.)]|>>>) +/, "")
      .replace(/^`([^`]+)`.*/, "$1");
    const line = bare.slice(0, commentStart(bare, language)).trim();
    if (assertStart.test(line)) statements.push(line);
    else if (isOpen) statements.push(`${statements.pop()} ${line}`);
    else continue;
    const last = statements.at(-1) ?? "";
    isOpen = last.length < maxCodeChars && bracketDepth(last) > 0;
  }
  return statements;
}
