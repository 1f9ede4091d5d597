import type { ActionContext } from "../../../src/index.js";
import { cut, sections } from "../../text.js";
import { assertsIn } from "./asserts.js";
import { type Example, languageNamed, type Outcome } from "./example.js";
import { exampleFrom, type Finding } from "./mention.js";
import { Request } from "./request.js";
import { findingsIn } from "./scan.js";
import { argumentsOf, calleeOf, keyOf, literalsIn, splitTop } from "./syntax.js";

const mostExamples = 40;
/** A small model reads about 60 characters a second. */
const longestShown = 2400;
const exampleWords = /\b(?:examples?|e\.g\.|for instance|input|output|expect\w*|should|correct)\b/i;

/** The examples that a request gives. A model is asked only if it seems to have some that the rules cannot read. */
export async function examplesIn(
  ctx: ActionContext,
  text: string,
  languageName: string | undefined,
): Promise<Example[]> {
  const language = languageNamed(languageName);
  const request = new Request(text, language ?? "python");
  const findings = withRightNames(request, findingsIn(request));
  const examples = examplesOf(request, findings).filter((example) => language || example.language === "shell");
  if (examples.length > 0 || !language || !seemsToHaveExamples(request, findings)) return examples;
  const form =
    language === "python" ? "assert name(arguments) == result" : "assert.deepEqual(name(arguments), result);";
  const asking = ctx.ask(
    sections(
      cut(request.text, 0, longestShown),
      `Copy the examples of the text above, at most five, each as one line: ${form}\nThe result is the one that is wanted, not a wrong one that is reported. Invent nothing, and write no other code. If it has no example, reply: none`,
    ),
    { system: "You copy examples exactly.", tools: [], partial: true },
  );
  const reply = await asking.catch((error) => (error?.code === "EMPTY_ANSWER" ? "" : Promise.reject(error)));
  const seen = findings.flatMap((finding) => finding.seen);
  return assertsIn(reply, language)
    .filter((example) => standsIn(request, example, seen))
    .slice(0, mostExamples);
}

function examplesOf(request: Request, findings: readonly Finding[]): Example[] {
  const groups = new Map<string, Finding[]>();
  for (const finding of findings) {
    const key = keyOf(
      [...(finding.mention.setup ?? []).filter((line) => !/import|require/.test(line)), finding.mention.code].join(";"),
    );
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(finding);
  }
  const examples: Example[] = [];
  for (const group of groups.values()) {
    const wanted = group.filter((finding) => finding.wanted);
    const exact = wanted.filter((finding) => finding.wanted?.expects !== "no error");
    const [first] = exact.length > 0 ? exact : wanted;
    // Where the request says two things of one call, one of them was misread.
    if (!first || new Set(exact.map((finding) => keyOf(finding.wanted?.expected ?? ""))).size > 1) continue;
    const example = exampleFrom(
      request,
      first,
      group.flatMap((finding) => finding.seen),
    );
    if (example && examples.push(example) === mostExamples) break;
  }
  return examples;
}

/** Mends what docstrings often get wrong: an old name of the function, and a tuple of one with no comma. */
function withRightNames(request: Request, findings: readonly Finding[]): Finding[] {
  const defined = new Set(request.signatures.map(({ name }) => name));
  const called = new Set(
    findings
      .filter(({ wanted }) => wanted)
      .flatMap(({ mention }) => mention.code.match(/(?<![\w$])[\w$]+(?=\()/g) ?? []),
  );
  const isTuple = (value = "") => value.startsWith("(") && splitTop(value.slice(1, -1), /,/).length > 1;
  const hasTuples = request.language === "python" && findings.some(({ wanted }) => isTuple(wanted?.expected));
  return findings.flatMap((finding) => {
    let { mention, wanted } = finding;
    const name = calleeOf(mention.code) ?? "";
    const owner = request.documented(mention.start);
    const usesDefined = mention.code.match(/(?<![\w$])[\w$]+(?=\()/g)?.some((one) => defined.has(one));
    if (owner && name && !usesDefined && !name.includes(".") && !mention.setup?.length) {
      const isOldName =
        !called.has(owner.name) && argumentsOf(mention.code).length === owner.parameters.length && name.length > 3;
      if (isOldName) mention = { ...mention, code: mention.code.replace(name, owner.name) };
      // Otherwise it is notation, as in "F(0) = 0".
      else if (mention.form === "prose") return [];
    } else if (
      mention.form === "prose" &&
      !usesDefined &&
      name.length === 1 &&
      /^ ?=[^=>]/.test(request.text.slice(mention.end, mention.end + 3))
    )
      return [];
    if (hasTuples && wanted?.expects === "value" && /^\(.+\)$/.test(wanted.expected ?? "") && !isTuple(wanted.expected))
      wanted = { expects: "value", expected: `${wanted.expected?.slice(0, -1)},)` };
    return [{ ...finding, mention, wanted }];
  });
}

function seemsToHaveExamples({ text, signatures }: Request, findings: readonly Finding[]): boolean {
  const shown = text.slice(0, longestShown);
  const namesFunction =
    signatures.length > 0 || /\w\(|`[a-z_]\w*`|\b[a-z]+_[a-z]|\b[a-z]+[A-Z]|\bfunction\b/.test(shown);
  // An example needs an argument and a result, close to a word that announces it.
  const hasValues = [...shown.matchAll(new RegExp(exampleWords, "gi"))].some(({ 0: word, index }) => {
    const isModal = /should|correct|expect/i.test(word);
    const near = shown.slice(Math.max(0, index - (isModal ? 120 : 0)), index + 160);
    const values = literalsIn(near.replace(/"""|'''|\w'\w/g, " "));
    return (
      values.length >= 2 &&
      (/^(?:ex|e\.g|for)/i.test(word) || /[=[(]\s*[-\d"'[]|["'] /.test(near) || findings.length > 0)
    );
  });
  return namesFunction && hasValues;
}

/** Whether the request has the function's name, then the arguments in order, and the result close to them. */
function standsIn({ text, signatures, kind }: Request, example: Example, seen: readonly Outcome[]): boolean {
  const { code, expects, expected = "" } = example;
  const name = calleeOf(code)?.split(".").at(-1) ?? "";
  const signature = signatures.find((one) => one.name === name);
  const given = argumentsOf(code).map((argument) => argument.replace(/^\w+ ?=(?!=)/, ""));
  if (
    expects !== "value" ||
    given.length === 0 ||
    !name ||
    !(text.match(/[\w$]+/g) ?? []).some((word) => word === name)
  )
    return false;
  if (signatures.length > 0 && (!signature || given.length > signature.parameters.length)) return false;
  if (seen.some((outcome) => keyOf(outcome.expected ?? "") === keyOf(expected))) return false;
  const plain = (value: string) =>
    value
      .replace(/["'“”‘’`]/g, '"')
      .replace(/\s*([,:[\]{}()])\s*/g, "$1")
      .replace(/\b(?:true|false)\b/gi, (word) => word.toLowerCase())
      .replace(/\bNone\b/g, "null")
      .trim();
  const source = plain(text.slice(0, longestShown));
  const places = (value: string) => {
    const pattern = plain(value).replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
    return [
      ...source.matchAll(
        new RegExp(
          `${/^[-\w]/.test(pattern) ? "(?<![\\w.-])" : ""}${pattern}${/\w$/.test(pattern) ? "(?!\\w|\\.\\d)" : ""}`,
          "g",
        ),
      ),
    ];
  };
  const isReportedFault = (at: number) =>
    kind !== "specification" &&
    /\b(?:got|get|gave|gives|returns|returned|actual\w*|currently|not)\W+(?:\w+\W+)?$/i.test(
      source.slice(Math.max(0, at - 30), at),
    );
  return places(given[0] ?? "").some((first) => {
    let end = first.index + first[0].length;
    for (const argument of given.slice(1)) {
      const next = places(argument).find(({ index }) => index >= end && index < end + 40);
      if (!next) return false;
      end = next.index + next[0].length;
    }
    return places(expected).some(
      ({ index }) =>
        (index >= end
          ? index < end + 160
          : index < first.index &&
            index > first.index - 60 &&
            /expect\w*\W+$/i.test(source.slice(Math.max(0, index - 15), index))) && !isReportedFault(index),
    );
  });
}
