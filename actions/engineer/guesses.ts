import { createExample, type Example, type Language } from "../checks/examples/example.js";
import {
  afterBracket,
  callArguments,
  calleeName,
  maskStrings,
  normalizeCode,
  splitTopLevel,
} from "../checks/examples/syntax.js";
import { findReportedValues, numberWords } from "./reported.js";
import { blocksIn, type Template, withoutBlocks } from "./written.js";

const hole = "HOLE";
const maxPerTemplate = 60;
const maxParameters = 3;
/** Matches numbers, strings that are not keys, and lists of those, in masked code. */
const slots =
  /(?<![\w)\]])\[(?:[\d\s.,[\]-]*|(?:"\s*",?\s*)+)\]|(?<![\w)\]]\[)" *"(?!:)|(?<![\w.]|[\w)\]]\[)-?\d+(?:\.\d+)?|HOLE|" *"/g;

function valueKind(value: string): string {
  if (/^["']\d{4}-\d\d-\d\d/.test(value)) return value.length === 12 ? "date" : "record";
  if (/^["']\d+\.\d+["']$/.test(value)) return "amount";
  return /^\[\s*\[/.test(value) ? "table" : /^\[/.test(value) ? "list" : /^["']/.test(value) ? "text" : "number";
}

/** The values that a report may mean as arguments. `known` are the project's short strings, which prose leaves unquoted. */
export function argumentsIn(whole: string, language: Language, known: readonly string[]): string[] {
  const report = withoutBlocks(whole);
  const values = findReportedValues(report, language);
  const wanted = values.findLast(({ stance }) => stance === "wanted");
  const told = values.flatMap((each) => (each === wanted ? [] : each.value));
  const words = report.split(/\W+/);
  const ticked = [...report.matchAll(/`([^`()]+)`/g)].map(([, text]) => text);
  // As in "the line 2025-03-03 site 2h", whose end is not marked.
  const records = [...report.matchAll(/(?<!["'`])\d{4}-\d\d-\d\d(?: [^\s,;]*[^\s,;.]){1,4}/g)].flatMap(([text]) =>
    text.split(" ").flatMap((word, at, all) => (at > 0 && /[\d#]/.test(word) ? all.slice(0, at + 1).join(" ") : [])),
  );
  const codes = report.match(/(?<![\w"'`-])(?:\d+[a-z][a-z\d]*|[A-Z][A-Z\d]+)\b/g) ?? [];
  const named = known.filter((text) =>
    words.some((word) => word === text || word.toLowerCase().replace(/s$/, "") === text),
  );
  const properNames = report.replace(/^[ \t].*|(["'`]).*?\1/gm, "").match(/(?<=[a-z,] )[A-Z][a-z]+\b(?!\()/g) ?? [];
  const texts = [...ticked, ...records, ...codes, ...properNames, ...named].map((text) => JSON.stringify(text));
  const all = [...told, ...texts];
  const quoted = values.flatMap(({ value, stance }) => (!stance && valueKind(value) === "text" ? value : []));
  const lists = told.filter((value) => valueKind(value) === "list");
  const lines = [...new Set(all.filter((value) => valueKind(value) === "record").map((value) => value.slice(1, -1)))];
  const runs =
    report.replace(/\[.*?\]/g, "").match(/-?\d+(?:\.\d+)?(?:(?:, |,? and )-?\d+(?:\.\d+)?(?![\w-]))+/g) ?? [];
  return [
    ...new Set([
      ...blocksIn(whole).flatMap((text) => [JSON.stringify(text), JSON.stringify(text.split("\n"))]),
      ...words.flatMap((word) =>
        numberWords.includes(word.toLowerCase()) ? String(numberWords.indexOf(word.toLowerCase())) : [],
      ),
      ...(lines.length > 1 ? [`"${lines.join("\\n")}"`] : []),
      ...all,
      ...conversionsIn(report, language),
      ...lists.flatMap((list) => list.match(/"[^"]*"|'[^']*'/g) ?? []),
      ...(lists.length > 1 ? [`[${lists.join(", ")}]`] : []),
      ...runs.map((run) => `[${run.replace(/,? and /, ", ")}]`),
      ...(quoted.length > 1 ? [`[${quoted.join(", ")}]`] : []),
      ...quoted.map((text) => `[${text}]`),
    ]),
  ];
}

/** The other forms in which code may have a report's amounts, percentages and dates. */
export function conversionsIn(report: string, language: Language): string[] {
  const results = findReportedValues(report, language).flatMap(({ value, stance }) =>
    stance ? Number(value.replace(/["$,]/g, "")) : [],
  );
  const amounts = [...report.matchAll(/(?<![\w.])\d+\.\d\d(?![\w%]|\.\d)|(?<=[$€£])\d+(?!\d|[.,]\d)/g)].flatMap(
    ([text]) => {
      const [amount, cents] = [Number(text), Math.round(Number(text) * 100)];
      // The result in another form would reproduce itself.
      return results.includes(amount) || results.includes(cents) ? [] : [text, String(cents), `"${text}"`];
    },
  );
  const rates = [...report.matchAll(/(\d+(?:\.\d+)?) ?(?:%|percent)/g)].map(([, text]) => String(Number(text) / 100));
  const dates = [
    ...report.matchAll(/\b(?:\d\d?(?:st|nd|rd|th)? [A-Z][a-z]+|[A-Z][a-z]+ \d\d?(?:st|nd|rd|th)?),? \d{4}/g),
  ]
    .map(([text]) => new Date(`${text.replace(/(?<=\d)[a-z]{2}/, "")} UTC`).toJSON())
    .flatMap((date) => (date ? `"${date.slice(0, 10)}"` : []));
  return [...amounts, ...rates, ...dates];
}

/** The arguments for the required parameters of a signature, if they are few. */
export function holesFor(head: string): string | undefined {
  const all = callArguments(head)
    .filter((parameter) => !/^\w+(:[^=]*)? ?=|^\*|^\.\.\.|\} = /.test(parameter))
    .map((parameter) => {
      const fields = /^\{(.*?)\}/.exec(parameter)?.[1];
      const required = fields?.split(",").filter((field) => /^\s*\w+\s*$/.test(field));
      return required ? `{ ${required.map((field) => `${field.trim()}: ${hole}`).join(", ")} }` : hole;
    })
    .join(", ");
  return all.split(hole).length - 1 <= maxParameters ? all : undefined;
}

/** A call without the field that is read from its result. */
function withoutFieldAccess(code: string): string {
  const name = calleeName(code);
  const end = name && afterBracket(code, code.indexOf("("));
  return end && !maskStrings(code).slice(end).includes("(") ? code.slice(0, end) : code;
}

/** Merges the options of all calls of a function, since a report may need two that no test combines. */
function withAllOptions(code: string, all: readonly string[]): string {
  const optionsOf = (call: string): string[] =>
    callArguments(call)
      .slice(1)
      .flatMap((one) => (one.startsWith("{") ? splitTopLevel(one.slice(1, -1), /,/) : /^\w+=/.test(one) ? one : []));
  const name = calleeName(code);
  const own = callArguments(code);
  const options = new Map(
    [...all.filter((other) => calleeName(other) === name), code]
      .flatMap(optionsOf)
      .map((one) => [/\w+/.exec(one)?.[0], one]),
  );
  if (!code.endsWith(")") || options.size === optionsOf(code).length) return code;
  const list = [...options.values()].filter(Boolean).join(", ");
  const plain = own.filter((one, at) => at === 0 || !/^(\{|\w+=)/.test(one));
  return `${name}(${[...plain, /^\w+=/.test(list) ? list : `{ ${list} }`].join(", ")})`;
}

/** The ways to fill a template. Those that keep the fewest original values come first. No value is used twice. */
function fillTemplate(text: string, values: readonly string[]): string[] {
  let partial = [{ text: "", used: [] as string[], kept: 0 }];
  let end = 0;
  for (const { 0: found, index } of maskStrings(text).matchAll(slots)) {
    const own = text.slice(index, index + found.length);
    const isKey = text[index + found.length] === ":" || /[\w)\]]\[$/.test(text.slice(0, index));
    if (isKey) continue;
    const between = text.slice(end, index);
    end = index + found.length;
    const fitting = values.filter((value) => own === hole || valueKind(value) === valueKind(own));
    partial = partial
      .flatMap(({ text, used, kept }) => [
        ...fitting
          .filter((value) => !used.includes(value) || !(text + between).split("\n").at(-1)?.includes(value))
          .map((value) => ({ text: text + between + value, used: [...used, value], kept })),
        ...(own === hole ? [] : [{ text: text + between + own, used, kept: kept + 1 }]),
      ])
      .sort((a, b) => a.kept - b.kept)
      .slice(0, 20 * maxPerTemplate);
  }
  // Different values are more likely to help than the same values in another order.
  const counts = new Map<string, number>();
  const ranked = partial
    .filter(({ used }) => used.length > 0)
    .map((each) => {
      const key = String(each.used.toSorted());
      counts.set(key, (counts.get(key) ?? 0) + 1);
      return { ...each, rank: each.kept + (counts.get(key) ?? 0) / 3 };
    });
  return ranked
    .sort((a, b) => a.rank - b.rank)
    .slice(0, maxPerTemplate)
    .map((each) => each.text + text.slice(end));
}

/** Fills the templates with the report's values. Running the calls shows which one reproduces the bug. */
export function guessesFrom(templates: readonly Template[], values: readonly string[], language: Language): Example[] {
  const codes = templates.map(({ code }) => withoutFieldAccess(code));
  const texts = templates.flatMap(({ setup = [], code }) => [
    [...setup, withoutFieldAccess(code)].join("\n"),
    [...setup, withAllOptions(withoutFieldAccess(code), codes)].join("\n"),
    // Many bugs of an object show only when a method is called a second time.
    ...setup
      .slice(1)
      .map((statement, at) => [...setup.slice(0, at + 2), statement, withoutFieldAccess(code)].join("\n")),
    // A report may have fewer steps than a test.
    ...setup.slice(1).map((_, at) => [...setup.toSpliced(at + 1, 1), withoutFieldAccess(code)].join("\n")),
    ...(code.match(/(?<=\))\.\w+\([^()]*\)(?=\.)/g) ?? []).map((step) => [...setup, code.replace(step, "")].join("\n")),
  ]);
  // The best guesses of every template come first, since not all may be run.
  const ranked = [...new Set(texts)]
    .flatMap((text) => fillTemplate(text, values).map((call, rank) => ({ call, rank })))
    .sort((a, b) => a.rank - b.rank);
  const calls = new Map(ranked.map(({ call }) => [normalizeCode(call), call]));
  return [...calls.values()].map((call) => toOpenCall(call, language));
}

/**
 * A report's call of a method, after the set-up of a test that has such an object. That set-up is tried as it is, and
 * with one of its values replaced by one of the report's.
 */
export function withTestSetups(
  calls: readonly Template[],
  tested: readonly Template[],
  values: readonly string[],
  language: Language,
): Example[] {
  const call = calls.findLast(({ code }) => /^\w+\.\w+\(/.test(code))?.code.replace(/^\w+/, "");
  const method = call?.split("(")[0];
  if (!call || !method) return [];
  const texts = tested.flatMap(({ setup = [], code }) => {
    const object = code.includes(`${method}(`) && code.slice(0, code.indexOf(`${method}(`)).match(/\w+$/)?.[0];
    if (!object) return [];
    const start = setup.join("\n");
    const varied = [...maskStrings(start).matchAll(slots)].flatMap(({ 0: { length }, index }) =>
      values
        .filter((value) => valueKind(value) === valueKind(start.slice(index, index + length)))
        .map((value) => start.slice(0, index) + value + start.slice(index + length)),
    );
    return [start, ...varied.slice(0, maxPerTemplate)].map((text) => `${text}\n${object}${call}`);
  });
  return [...new Set(texts)].map((text) => toOpenCall(text, language));
}

function toOpenCall(text: string, language: Language): Example {
  const lines = text.split("\n");
  return openCall({ setup: lines.slice(0, -1), code: lines.at(-1) ?? "" }, language);
}

/** An example that no result passes, so that its result is reported. */
export function openCall({ setup, code }: Template, language: Language): Example {
  return createExample({ language, setup, code, expects: "value", expected: '"(unknown)"' });
}
