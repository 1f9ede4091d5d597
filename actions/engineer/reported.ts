import { createExample, type Example, type ExampleResult, type Language } from "../checks/examples/example.js";
import { inLanguage, isValue, literalsIn, normalizeCode, splitTopLevel, valueAt } from "../checks/examples/syntax.js";

export const numberWords = "zero one two three four five six seven eight nine ten eleven twelve".split(" ");
const number = /^-?\d+(\.\d+)?$/;
/** Results that a report describes in prose, as in "says that it is not valid". */
const wordless = /^(true|false|none|null|undefined|\[\]|\{\}|)$/i;
const yesOrNo = /^(true|false)$/i;
const zeroWords = /\b(nothing|free|none|no|empty|missing)\b/i;
export const crashWords =
  /crash|error|exception|\brais|\bthrow|\bthrew|\bbl[oe]ws?\b|\bdies\b|traceback|overflow|recurs|\bfails?\b/i;
export const hangWords =
  /\bhangs?\b|\bhung\b|forever|\bnever (?:returns|ends|finish|stops|complet|terminat|comes back)|endless|infinite|\bfreez(?:es?|ing)\b|\bfroze|stuck|\bspins?\b|times? out/i;
const cues =
  /\b(?:(?<wanted>(?:should|must|ought to)(?: (?:get|come (?:out|back|to)))?|ought|expect\w*|correct|right|required|want\w*|belongs?)|(?<contrast>instead of|rather than|not)|(?<seen>gives|gave|prints|printed|observed|yields|gets?|got|returns|returned|says|shows|shown|c[ao]mes? (?:out|back|to)|reported|charge[sd]|costs|but))\b/gi;
const resultLead =
  "(?:as|instead of|rather than|not|be|gives|returns|shows|prints|says|get|got|[Ee]xpected:?|Actual:) ";
/** After a word such as "shows", a name, a code or the text in backticks is a value too. */
const valueStart = new RegExp(
  [
    `(?<word>(?<=\\b${resultLead}\`)[^\`(\\n]+(?=\`)|(?<=\\b${resultLead})\\d*[A-Z]\\w*(?<=\\w\\w)(?![\\w(]))`,
    /(?<![\w.-])(?:[-\d"'“[{$]|(?<=(?:be|is|costs?|charged|pays?) )(?:free|nothing)\b)/.source,
  ].join("|"),
  "g",
);
const maxDepth = 3;

/** A value in a report, and what the words before it say about it. */
interface ReportedValue {
  readonly value: string;
  readonly stance?: string;
}

/** A result, or a field or item of it. `path` reads it from the result. */
interface ResultPart {
  readonly path: string;
  readonly value: string;
}

const normalize = (value: string): string => (number.test(value) ? String(Number(value)) : value);
const isSame = (one: string, other: string): boolean => String(valuesIn(one)) === String(valuesIn(other));

/** The numbers and quoted strings of a text, normalized so that 450.0 equals 450. */
function valuesIn(text: string): string[] {
  // An apostrophe does not start a string.
  return literalsIn(text.replace(/(?<=[a-z])['’](?=[a-z])/gi, "")).map(normalize);
}

function numbersIn(text: string): number[] {
  return `${text} ${text.replace(/(?<=\d),(?=\d{3})/g, "")}`.match(/\d+(\.\d+)?/g)?.map(Number) ?? [];
}

/** Whether the report contains each value of the code: quoted or not, and a number in digits or as a word. */
function appearsIn(report: string, code: string): boolean {
  const [numbers, lower] = [numbersIn(report), report.toLowerCase()];
  const words = lower.split(/\W+/);
  const has = (value: string): boolean =>
    number.test(value)
      ? numbers.includes(Math.abs(Number(value))) ||
        words.includes(numberWords[Number(value)] ?? "-") ||
        (value === "0" && zeroWords.test(report))
      : wordless.test(value) || value.split(/\\n|\s+/).every((word) => lower.includes(word.toLowerCase()));
  // Field names come from the project, so a report need not contain them.
  return valuesIn(code.replace(/(["'])[a-z_]+\1[:\]]/gi, "")).every(has);
}

export function findReportedValues(report: string, language: Language): ReportedValue[] {
  const values: ReportedValue[] = [];
  let end = 0;
  for (const { index, groups } of report.matchAll(valueStart)) {
    const rest = report.slice(index);
    // A date or an amount of money is a string, though prose gives it no quotes.
    const bare = /^(?:\d+[-:/]\d[\d:/-]*(?<!-)|\$\d[\d,]*\.\d\d)/.exec(rest)?.[0];
    const word = groups?.word && !isValue(groups.word, language) ? groups.word : undefined;
    const value =
      index < end ? undefined : (word ?? bare ?? (/^(free|nothing)/.test(rest) ? "0" : valueAt(rest, language)));
    if (!value) continue;
    const before =
      report
        .slice(end, index)
        .split(/[.;!?]\s/)
        .at(-1) ?? "";
    end = index + value.length;
    const found = [...before.matchAll(cues)].map(({ groups = {} }) => Object.keys(groups).find((key) => groups[key]));
    const isCondition = /\b(from|for|with|over|under|above|below|when|if) \W*$/.test(before);
    const isLate = /^`? (?:is|was) (?:expected|correct|right)\b/.test(report.slice(end));
    values.push({
      value: word || bare ? JSON.stringify(value) : inLanguage(value, language),
      stance: isLate ? "wanted" : isCondition ? undefined : found.at(-1),
    });
  }
  // "Gives 3, not 4" wants 4, and "should be 4, not 3" does too.
  const contrast = values.some(({ stance }) => stance === "wanted") ? "seen" : "wanted";
  const stances = values.map(({ stance }) => (stance === "contrast" ? contrast : stance));
  // The wrong value usually comes just before the wanted one.
  return values.map(({ value }, at) => ({
    value,
    stance: stances[at] ?? (stances[at + 1] === "wanted" ? "seen" : undefined),
  }));
}

export function valueShape(value: string): string {
  return /^-?\d/.test(value) ? "number" : /^["']/.test(value) ? "text" : (/^[[({]/.exec(value)?.[0] ?? "other");
}

/** A result as Python or Node shows it, then its fields and items. */
function resultParts(value: string, path = "", depth = 0): ResultPart[] {
  const [, name, bracket, within] = /^([\w.]* ?)([[({])(.*)[\])}]$/s.exec(value) ?? [];
  if (!within || depth === maxDepth) return [{ path, value }];
  const parts = splitTopLevel(within, /,/).flatMap((item, at) => {
    const [key = "", ...rest] = splitTopLevel(item, bracket === "{" ? /:/ : /=/);
    if (rest.length === 0) return bracket === "{" || name ? [] : resultParts(item, `${path}[${at}]`, depth + 1);
    return resultParts(rest.join(":"), path + (/^[a-z_$]/i.test(key) ? `.${key}` : `[${key}]`), depth + 1);
  });
  return [{ path, value }, ...parts];
}

function listItems(list: string): string[] {
  return splitTopLevel(list.slice(1, -1), /,/).filter(Boolean);
}

function lengthExpression(code: string, language: Language): string {
  return language === "python" ? `len(${code})` : `${code}.length`;
}

/** Whether a result is unlikely to be given by chance. */
export function isRare(value: string, given: readonly string[]): boolean {
  const values = valuesIn(value);
  return !values.every((each) => given.includes(each)) && values.join("").length >= 3 && !/^-?10*(\.0)?$/.test(value);
}

export function actualResult({ actual }: ExampleResult): string | undefined {
  return /^(?:gives|shows) (.*)/s.exec(actual)?.[1];
}

/** If an example expects one field of a result as if it were the whole result, makes it read that field. */
export function narrowed(run: ExampleResult, report: string): Example | undefined {
  const { expects, expected = "" } = run.example;
  const result = actualResult(run);
  const isOfField =
    result && expects === "value" && /^(number|text)$/.test(valueShape(expected)) && /[\])}]$/.test(result);
  // If the result contains the wanted value, the bug is in its format.
  const isOfForm = resultParts(result ?? "").some(({ value }) => isSame(value, expected));
  return run.status === "failed" && isOfField && !isOfForm ? caseForWrongValue(run, report) : undefined;
}

/** Makes a test case from a call whose result contains the reported wrong value. */
function caseForWrongValue(run: ExampleResult, report: string): Example | undefined {
  const { language, setup = [], code, expected = "" } = run.example;
  const result = actualResult(run);
  if (result === undefined || language === "shell") return undefined;
  const told = findReportedValues(report, language);
  const call = [...setup, code].join("\n");
  const given = valuesIn(call);
  const isShown = told.some(({ value }) => valueShape(value) === valueShape(result) && isSame(value, result));
  const expectations = resultParts(expected);
  const count = result.startsWith("[") ? [{ path: "length", value: String(listItems(result).length) }] : [];
  const cases = [...resultParts(result), ...count].flatMap(({ path, value }) => {
    const mentions = told.filter((each) => isSame(each.value, value));
    // A call that gives the wanted value misses the bug, and the report's other value is the wrong one.
    if (mentions.length > 0 && mentions.every(({ stance }) => stance === "wanted")) return [];
    const isArgument = valuesIn(value).length === 1 && given.includes(valuesIn(value)[0] ?? "");
    const isSeen =
      path === "" ? appearsIn(report, value) : (isShown && path !== "length") || mentions.length > Number(isArgument);
    if (!isSeen || valuesIn(value).every((each) => wordless.test(each))) return [];
    const fits = (other: string): boolean =>
      valueShape(other) === valueShape(value) &&
      !isSame(other, value) &&
      isValue(other, language) &&
      appearsIn(report, other);
    const others = told.filter((each) => fits(each.value) && each.stance !== "seen");
    const wished = others.filter(({ stance }) => stance === "wanted");
    // With no word such as "should", the wanted value is next to the wrong one.
    const at = told.indexOf((mentions.findLast(({ stance }) => stance === "seen") ?? mentions.at(-1)) as ReportedValue);
    const isNew = ({ value }: ReportedValue): boolean => !valuesIn(value).every((one) => given.includes(one));
    const beside =
      at < 0 ? [] : others.filter((each) => each === told[at + 1] || (each === told[at - 1] && isNew(each)));
    const own = expectations.find((each) => each.path === path)?.value ?? expected;
    // The model's value counts unless the report clearly wants another.
    const isOwnRight =
      fits(own) &&
      (wished.length === 0 ||
        wished.some((each) => isSame(each.value, own)) ||
        own === "0" ||
        valuesIn(own).length > 1);
    const choice = new Set((wished.length > 0 ? wished : beside.slice(-1)).map((each) => each.value));
    const wanted = isOwnRight ? own : choice.size === 1 ? [...choice][0] : undefined;
    // Many calls give a common value, so one with the wrong expectation must have all of the report's values.
    const isComplete = told.every((each) => appearsIn(`${call} ${value} ${wanted}`, each.value));
    if (!isOwnRight && !isComplete && !isRare(value, given)) return [];
    if (wanted === undefined) return [];
    const whole = path && language === "javascript" && code.startsWith("await ") ? `(${code})` : code;
    const read = path === "length" ? lengthExpression(whole, language) : whole + path;
    return { path, example: createExample({ language, setup, code: read, expects: "value", expected: wanted }) };
  });
  // If several fields have that value, use only one that the report names.
  const prose = report.toLowerCase().replace(/\{.*?\}|\w+\(.*?\)/g, "");
  const named = cases.filter(({ path }) => path === "" || prose.includes(/([a-z]{3,})\W*$/.exec(path)?.[1] ?? "\0"));
  return (cases.length === 1 ? cases[0] : named[0])?.example;
}

/**
 * A test case, if the guessed call reproduces the report. Among many guesses, some give the wrong value by chance. So
 * the report must name the function, unless that value is rare.
 */
export function guessedCase(run: ExampleResult, report: string, isNamed: boolean): Example | undefined {
  const found = caseForWrongValue(run, report);
  const { language, code } = run.example;
  if (!found || language === "shell") return undefined;
  const path = found.code.startsWith(code) ? found.code.slice(code.length) : undefined;
  const wrong = resultParts(actualResult(run) ?? "").find((part) => part.path === path)?.value;
  const told = findReportedValues(report, language);
  const mentions = told.filter(({ value }) => wrong && isSame(value, wrong));
  if (!wrong || mentions.length === 0 || /\[\d/.test(path ?? "")) return undefined;
  const call = [...(found.setup ?? []), code].join("\n");
  // A result that is built from the arguments may appear in the report only as an argument.
  const isEcho = valuesIn(wrong).every((value) => valuesIn(call).includes(value));
  if (isEcho && !mentions.some(({ stance }) => stance === "seen")) return undefined;
  return isNamed || isRare(wrong, valuesIn(call)) ? found : undefined;
}

/** The case with the most values from the report and the fewest others. `isTie` if other values fit as well. */
export function closestTo(report: string, cases: readonly Example[]): { best?: Example; isTie: boolean } {
  const [best, ...others] = cases
    .map((example) => {
      const values = [...new Set(valuesIn([...(example.setup ?? []), example.code].join("\n")))];
      const own = values.filter(
        (value) => value !== example.expected && appearsIn(report, number.test(value) ? value : `"${value}"`),
      );
      return { example, own: String(own.toSorted()), score: own.length - (values.length - own.length) / 10 };
    })
    .sort((a, b) => b.score - a.score);
  return { best: best?.example, isTie: others.some(({ own, score }) => score === best?.score && own !== best.own) };
}

/**
 * A test case, if the model's call reproduces the report: the code gives the reported wrong result. A model often
 * confuses the wrong value with the wanted one, or the shape of the result, so those come from the report.
 */
export function reportedCase(run: ExampleResult, report: string): Example | undefined {
  const { example, status, actual } = run;
  const { code, setup = [], expects, expected = "", language } = example;
  if (status === "unverified" || language === "shell") return undefined;
  const call = [...setup, code].join("\n");
  const hasArguments = valuesIn(call).length > 0 && appearsIn(report, call);
  const result = actualResult(run);
  const isWanted = expects !== "value" || appearsIn(report, expected);
  if (result === undefined) {
    // An error outside the project's code means that the call itself is wrong.
    const error = /^raises (\w+).*, line \d+\)$/s.exec(actual)?.[1];
    const errors: string[] = report.match(/\b[A-Z]\w+Error\b/g) ?? [];
    const isTold = error
      ? errors.includes(error) || (errors.length === 0 && hasArguments && crashWords.test(report))
      : actual.startsWith("does not end") && hangWords.test(report);
    // A boolean that the report does not state cannot be confirmed.
    const isGuess = yesOrNo.test(expected) && !report.toLowerCase().includes(expected.toLowerCase());
    return !isTold
      ? undefined
      : isWanted && !isGuess
        ? example
        : createExample({ language, setup, code, expects: "no error" });
  }
  const found = expects === "value" ? caseForWrongValue(run, report) : undefined;
  if (found) return found;

  // If the wrong result is described only in prose, the call must use exactly the report's values.
  const used = new Set(numbersIn(`${call} ${expected} ${result}`));
  const isComplete = wordless.test(result) || numbersIn(report).every((each) => used.has(each));
  const isSameShape = expects !== "value" || valueShape(expected) === valueShape(result) || wordless.test(result);
  const isRight = findReportedValues(report, language).some(
    ({ value, stance }) => stance === "wanted" && isSame(value, result),
  );
  // The report says that this call is wrong. So a model that expects its boolean has described the current behavior.
  const hasAll = hasArguments && findReportedValues(report, language).every(({ value }) => appearsIn(call, value));
  if (
    status === "passed" &&
    yesOrNo.test(result) &&
    hasAll &&
    !new RegExp(`(should|expect)[^.]*${result}`, "i").test(report)
  )
    return createExample({
      language,
      setup,
      code,
      expects: "value",
      expected: inLanguage(String(/^f/i.test(result)), language),
    });
  if (status !== "failed" || !isWanted || !hasArguments || !isComplete || !isSameShape || isRight) return undefined;
  // A model that has not seen a record guesses its shape, so only the number of records counts.
  const isOfRecords =
    result === "[]" &&
    /[ ({]/.test(listItems(expected)[0] ?? "") &&
    !normalizeCode(report).includes(normalizeCode(expected));
  return isOfRecords && expected.startsWith("[")
    ? createExample({
        language,
        setup,
        code: lengthExpression(code, language),
        expects,
        expected: String(listItems(expected).length),
      })
    : example;
}
