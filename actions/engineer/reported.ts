import { type Example, type ExampleResult, exampleOf, type Language } from "../checks/examples/example.js";
import { inLanguage, literalsIn, valueAt } from "../checks/examples/syntax.js";

const numberWords = "zero one two three four five six seven eight nine ten eleven twelve".split(" ");
const number = /^-?\d+(\.\d+)?$/;
/** Results that a report gives in words of its own, as in "says that it is not valid". */
const wordless = /^(true|false|none|null|undefined|\[\]|\{\}|)$/i;
const crashWords = /crash|error|exception|\brais|\bthrow|\bthrew|blows? up|\bdies\b|traceback|overflow|recursion/i;
const hangWords = /\bhangs?\b|\bhung\b|forever|\bnever\b|endless|infinite|freez|stuck|\bspins?\b|times? out/i;
const wish = /\b(should|must|ought|expect\w*|instead of|rather than|correct|right|want\w*|not)\b[^.\d]{0,30}$/i;

const plain = (value: string): string => (number.test(value) ? String(Number(value)) : value);

/** Its numbers and quoted texts, in a form in which 450.0 is 450. */
export function valuesIn(text: string): string[] {
  // An apostrophe begins no string.
  return literalsIn(text.replace(/(?<=[a-z])['’](?=[a-z])/gi, "")).map(plain);
}

/** Whether the report has each value of some code, in quotes or not, and a number in digits or as a word. */
function standsIn(report: string, code: string): boolean {
  const digits = `${report} ${report.replace(/(?<=\d),(?=\d{3})/g, "")}`.match(/-?\d+(\.\d+)?/g) ?? [];
  const numbers = digits.flatMap((each) => [Number(each), Math.abs(Number(each))]);
  const words = report.toLowerCase().split(/\W+/);
  const has = (value: string): boolean =>
    number.test(value)
      ? numbers.includes(Number(value)) || words.includes(numberWords[Number(value)] ?? "-")
      : wordless.test(value) || report.toLowerCase().includes(value.toLowerCase());
  // The names of fields are the project's, and a report need not know them.
  return valuesIn(code.replace(/(["'])[a-z_]+\1:/gi, "")).every(has);
}

/**
 * The report's case, if a model's test is that case. It is if the code gives the wrong result that the report tells of,
 * or if all its arguments are the report's. A model often takes the wrong value for the wanted one, or misses the shape
 * of the result, so that is put right where the report leaves no choice.
 */
export function reportedCase({ example, status, actual }: ExampleResult, report: string): Example | undefined {
  const { code, setup = [], expects, expected = "", language } = example;
  if (status === "unverified" || language === "shell") return undefined;
  const call = [...setup, code].join("\n");
  const hasArguments = valuesIn(call).length > 0 && standsIn(report, call);
  const isWanted = expects !== "value" || standsIn(report, expected);
  const expecting = (outcome: Pick<Example, "expects" | "expected">): Example =>
    exampleOf({ language, setup, code, ...outcome });

  const result = /^gives (.*)/s.exec(actual)?.[1] ?? (actual === "is false" ? "false" : undefined);
  if (result === undefined) {
    // An error outside the project's code is the call's own fault.
    const error = /^raises (\w+).*, line \d+\)$/s.exec(actual)?.[1];
    const errors: string[] = report.match(/\b[A-Z]\w+Error\b/g) ?? [];
    const isTold = error
      ? errors.includes(error) || (errors.length === 0 && hasArguments && crashWords.test(report))
      : actual.startsWith("does not end") && hangWords.test(report);
    return !isTold ? undefined : isWanted ? example : expecting({ expects: "no error" });
  }

  const given = valuesIn(call);
  const isSeen = valuesIn(result).some((value) => !wordless.test(value)) && standsIn(report, result);
  const isSameShape = expects !== "value" || shapeOf(expected) === shapeOf(result) || wordless.test(result);
  if (status === "failed" && isWanted && isSameShape) return isSeen || hasArguments ? example : undefined;
  if (!hasArguments && !isSeen) return undefined;

  // The one number of the result that the report tells of, or else all of the result.
  const [part, ...others] = (result.match(/(?<![\w.'"-])-?\d+(\.\d+)?(?![\w'"-])/g) ?? []).filter(
    (value) => !given.includes(plain(value)) && standsIn(report, value),
  );
  const wrongs = [...(isSeen ? [result] : []), ...(part && others.length === 0 ? [part] : [])];
  for (const wrong of wrongs) {
    const isOther = (value: string): boolean =>
      shapeOf(value) === shapeOf(wrong) && String(valuesIn(value)) !== String(valuesIn(wrong));
    const wanted = isWanted && isOther(expected) && expected ? expected : wantedIn(report, language, isOther, given);
    const at = result.lastIndexOf(wrong);
    if (wanted && !/<\w+|\w\(/.test(result))
      return expecting({ expects: "value", expected: result.slice(0, at) + wanted + result.slice(at + wrong.length) });
  }
  return undefined;
}

function shapeOf(value: string): string {
  return /^-?\d/.test(value) ? "number" : /^["']/.test(value) ? "text" : (/^[[({]/.exec(value)?.[0] ?? "other");
}

/** The one value of a report that fits and is wished for, or else the one that fits and is no argument. */
function wantedIn(
  report: string,
  language: Language,
  fits: (value: string) => boolean,
  given: readonly string[],
): string | undefined {
  const values: { value: string; isWished: boolean }[] = [];
  let end = 0;
  for (const { index } of report.matchAll(/(?<![\w.-])[-\d"'“[({]/g)) {
    const value = index < end ? undefined : valueAt(report.slice(index), language);
    if (!value) continue;
    end = index + value.length;
    values.push({ value: inLanguage(value, language), isWished: wish.test(report.slice(0, index)) });
  }
  const fitting = values.filter(({ value }) => fits(value));
  const wished = fitting.filter(({ isWished }) => isWished);
  const rest =
    wished.length > 0 ? wished : fitting.filter(({ value }) => !valuesIn(value).every((one) => given.includes(one)));
  return new Set(rest.map(({ value }) => value)).size === 1 ? rest[0]?.value : undefined;
}
