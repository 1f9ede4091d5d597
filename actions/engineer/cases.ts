import { assertStart, callsSomething, parseAssertion } from "../checks/examples/asserts.js";
import { createExample, type Example, type Language } from "../checks/examples/example.js";
import {
  bracketDepth,
  commentStart,
  inLanguage,
  maskStrings,
  maxCodeChars,
  namesIn,
  splitTopLevel,
} from "../checks/examples/syntax.js";
import { splitLines } from "../project/definitions.js";

const assignment = /^(?:const |let |var )?([A-Za-z_$][\w$]*) = (.+)/s;
const blockStart = /^(?:(?:async )?def |class |(?:test|it|describe|beforeEach)\()/;

/** The statements of some tests, each on one line. An empty one marks where a test begins. */
function splitStatements(code: string, language: Language): { text: string; isTop: boolean }[] {
  const all: { text: string; isTop: boolean }[] = [];
  // A field of the test class is a variable, and so is a function that only makes an object.
  const makers = [...code.matchAll(/\bconst (\w+) = \(\) =>\s+(?=new )/g)].map(([, name]) => name);
  const plain = code
    .replace(/\bself\.(?!assert)|(?<=\bconst \w+ = )\(\) =>\s+(?=new )|\n\s*(?=\.\w+\()/g, "")
    .replace(/\b(\w+)\(\)/g, (call, name: string) => (makers.includes(name) ? name : call));
  let isShared = false;
  for (const whole of splitLines(plain).filter(({ length }) => length < maxCodeChars)) {
    const line = whole.slice(0, commentStart(whole, language)).trim().replace(/;$/, "");
    const last = all.at(-1);
    if (blockStart.test(line)) {
      isShared = /^(def setUp|def setup_method|beforeEach)\(/.test(line);
      all.push({ text: "", isTop: true });
      const body = /=> (assert.*|expect.*)\)$/.exec(line)?.[1];
      if (body) all.push({ text: body, isTop: false });
    } else if (last && bracketDepth(last.text) > 0 && last.text.length < maxCodeChars) last.text += ` ${line}`;
    else if (line !== "") all.push({ text: line, isTop: isShared || !/^\s/.test(whole) });
  }
  return all;
}

/** Inlines each variable that is assigned once and then only read. */
function inlineVariables(statements: readonly string[]): string[] {
  const at = statements.findLastIndex((statement, n) => {
    const name = assignment.exec(statement)?.[1];
    const between = statements.slice(n + 1, -1);
    return name && !between.some((other) => namesIn(other).includes(name));
  });
  const [, name = "", value = ""] = assignment.exec(statements[at] ?? "") ?? [];
  if (at < 0 || at === statements.length - 1) return [...statements];
  const last = statements.at(-1) ?? "";
  const uses = [...maskStrings(last).matchAll(/(?<![\w$.])[\w$]+(?![\w$]| ?=[^=]|:)/g)].filter(
    ([word]) => word === name,
  );
  const whole = splitTopLevel(value, / [-+*/%] /).length > 1 ? `(${value})` : value;
  const replaced = uses.reduceRight(
    (code, { index }) => code.slice(0, index) + whole + code.slice(index + name.length),
    last,
  );
  const isStillUsed = namesIn(replaced.replace(/\w+ ?(=(?!=)|:)/g, "")).includes(name);
  return isStillUsed ? [...statements] : inlineVariables([...statements.slice(0, -1).toSpliced(at, 1), replaced]);
}

/** The earlier statements that assign the variables of this one. */
function neededBy(statement: string, earlier: readonly string[]): string[] {
  const names = new Set(namesIn(statement));
  const needed: string[] = [];
  for (const other of earlier.toReversed()) {
    const assigned = assignment.exec(other)?.[1];
    const changed = assigned ?? /^(?:await )?([\w$]+)[.[]/.exec(other)?.[1] ?? /^[\w$]+\(([\w$]+)[,)]/.exec(other)?.[1];
    if (!changed || !names.has(changed) || /\brequire\(/.test(other)) continue;
    if (assigned) names.delete(assigned);
    for (const name of namesIn(other.replace(assignment, "$2"))) names.add(name);
    needed.unshift(other);
  }
  return needed;
}

/**
 * The cases of a test file or of a model's reply, each with the set-up that it needs. `call == result` needs no assert.
 * Imports are left out, since names are looked up anyway.
 */
export function casesIn(code: string, language: Language): Example[] {
  const cases: Example[] = [];
  const shared: string[] = [];
  let own: string[] = [];
  for (const { text, isTop } of splitStatements(code, language)) {
    if (text === "") own = [];
    else if (!assertStart.test(text) && splitTopLevel(text, /===?/).length !== 2) (isTop ? shared : own).push(text);
    else {
      const statements = inlineVariables([...neededBy(text, [...shared, ...own]), text]);
      const last = inLanguage(statements.pop() ?? "", language);
      const assertion = parseAssertion(assertStart.test(last) ? last : `assert ${last}`);
      if (!assertion || !callsSomething([...statements, assertion.code].join("\n"), language)) continue;
      // A call of a method may change its object.
      const written = parseAssertion(assertStart.test(text) ? text : `assert ${text}`)?.code ?? "";
      if (/^[\w$]+\.\w+\(/.test(written) && neededBy(written, [...shared, ...own]).length > 0) own.push(written);
      const truth = {
        expects: "value",
        expected: inLanguage(/^not /.test(assertion.code) ? "false" : "true", language),
      } as const;
      const plain = assertion.expects === "truthy" && {
        ...truth,
        code: assertion.code.replace(/^not (?:\((.*)\)$)?/, "$1"),
      };
      cases.push(createExample({ language, setup: statements, ...assertion, ...plain }));
    }
  }
  return cases;
}
