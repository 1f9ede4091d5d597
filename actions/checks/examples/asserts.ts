import { type Example, exampleOf, type Language, languageNamed, type Outcome } from "./example.js";
import {
  afterBracket,
  argumentsOf,
  calleeOf,
  commentStart,
  depthOf,
  inLanguage,
  keyOf,
  longestCode,
  masked,
  splitTop,
  variablesIn,
} from "./syntax.js";

export type Assertion = Outcome & { readonly code: string };

export const assertStart = /^(?:assert\b|console\.assert\(|self\.assert\w+\(|expect\()/;
const builtIns: Record<Language, RegExp> = {
  python:
    /^(?:len|abs|round|sum|min|max|sorted|list|set|tuple|dict|str|int|float|bool|type|isinstance|all|any|range|print|not|and|or|in|(?:math|pytest)\.\w+)$/,
  javascript: /^(?:(?:Math|JSON|Object|Array|console)\.\w+|String|Number|Set|Map|parseInt|parseFloat)$/,
};

/** Whether code calls more than the functions of its language. */
export function callsSomething(code: string, language: Language): boolean {
  const calls = masked(code).match(/(?<![\w$.])[A-Za-z_$][\w$.]*(?=\()/g) ?? [];
  return calls.some((name) => !builtIns[language].test(name));
}

function equality(left = "", right = ""): Assertion | undefined {
  if (left === "" || right === "" || keyOf(left) === keyOf(right)) return undefined;
  const [code, expected] = /\w\(/.test(masked(right)) && !/\w\(/.test(masked(left)) ? [right, left] : [left, right];
  return { code, expects: "value", expected };
}

function condition(code = ""): Assertion | undefined {
  const sides = splitTop(code, /(?<![!=<>])===?| is (?=(?:None|True|False)$)/);
  const isCompound = splitTop(code, / (?:and|or|if) |&&|\|\||^not /).length > 1;
  if (sides.length === 2 && !isCompound) return equality(sides[0], sides[1]);
  return code === "" ? undefined : { code, expects: "truthy" };
}

function throwing(call = "", error = ""): Assertion | undefined {
  const code = /^(?:async )?\(\) ?=> ?([^{\s].*)$/s.exec(call)?.[1];
  return code ? { code, expects: "error", expected: /^[A-Z]\w*$/.test(error) ? error : "" } : undefined;
}

/** What one statement asserts, in any of the usual ways to write it. */
export function assertionOf(statement: string): Assertion | undefined {
  const line = statement.trim().replace(/;$/, "");
  // An open bracket or string, or an operator at the end, is a line that was cut off.
  if (depthOf(line) !== 0 || /['`]|[=<>+*/,.-]$/.test(masked(line)) || masked(line).split('"').length % 2 === 0)
    return undefined;
  const name = calleeOf(line) ?? "";
  const end = afterBracket(line, name.length);
  if (/^assert\b(?!\.)/.test(line) && (name === "" || end !== line.length)) {
    const [first = ""] = splitTop(line.slice(6), /,/);
    const isWrapped = first.startsWith("(") && afterBracket(first, 0) === first.length;
    return condition(isWrapped ? first.slice(1, -1).trim() : first);
  }
  const [first, second] = argumentsOf(line);
  if (name === "expect") {
    const matcher = line.slice((end ?? 0) + 1);
    const [argument] = argumentsOf(matcher);
    if (/^to(?:Be|Equal|StrictEqual)\(/.test(matcher)) return equality(first, argument);
    if (/^toBe(?:Null|Undefined)\(/.test(matcher)) return equality(first, matcher.slice(4, -2).toLowerCase());
    return matcher.startsWith("toThrow") ? throwing(first, argument) : undefined;
  }
  if (/^(?:assert\.(?:deep)?(?:strict)?equal|self\.assert(?:List|Dict|Tuple)?Equal)$/i.test(name))
    return equality(first, second);
  if (/^(?:assert|assert\.ok|console\.assert|self\.assertTrue)$/.test(name)) return condition(first);
  if (name === "self.assertFalse") return condition(`not (${first})`);
  return /^assert\.(?:throws|rejects)$/.test(name) ? throwing(first, second) : undefined;
}

/** The examples in a model's reply. Each must stand by itself, with no variable. */
export function assertsIn(reply: string, languageName: string | undefined): Example[] {
  const language = languageNamed(languageName);
  if (!language) return [];
  const found = new Map<string, Example>();
  for (const statement of statementsIn(reply, language)) {
    const assertion = assertionOf(inLanguage(statement, language));
    if (!assertion || !callsSomething(assertion.code, language)) continue;
    const { code, expects, expected = "" } = assertion;
    if (variablesIn(expects === "value" ? `${code}, ${expected}` : code, language).length > 0) continue;
    if (!found.has(keyOf(code))) found.set(keyOf(code), exampleOf({ language, ...assertion }));
  }
  return [...found.values()];
}

function statementsIn(reply: string, language: Language): string[] {
  const statements: string[] = [];
  let isOpen = false;
  const lines = reply.split(/\r?\n/);
  // In a block that never ends, the last line may have lost the end of a number.
  if (reply.split("```").length % 2 === 0 && /\d$/.test(reply)) lines.pop();
  for (const whole of lines.filter((line) => line.length < longestCode)) {
    const bare = whole
      .trim()
      .replace(/^(?:[-*]|\d+[.)]|>>>) +/, "")
      .replace(/^`([^`]+)`.*/, "$1");
    const line = bare.slice(0, commentStart(bare, language)).trim();
    if (assertStart.test(line)) statements.push(line);
    else if (isOpen) statements.push(`${statements.pop()} ${line}`);
    else continue;
    const last = statements.at(-1) ?? "";
    isOpen = last.length < longestCode && depthOf(last) > 0;
  }
  return statements;
}
