import type { ActionContext } from "../../../src/index.js";
import { cut, sections } from "../../text.js";
import { assertsIn } from "./asserts.js";
import type { Example } from "./example.js";
import type { Finding } from "./mention.js";
import type { Request } from "./request.js";
import { callArguments, calleeName, literalsIn, normalizeCode } from "./syntax.js";

/** A small model reads about 60 characters a second. */
const maxShownChars = 2400;
const exampleWords = /\b(?:examples?|e\.g|for instance|input|output|expect\w*|should|correct)\b/gi;
const inexact =
  /\b(?:than|least|most|about|around|roughly|contains?|includes?|between|under|over|above|below|with|not|as)\W*$/i;
const expectationWords =
  /\b(?:should|must|ought|expect\w*|instead of|rather than|correct|right|want\w*)\b(?:(?!\b(?:but|got|get|actual\w*|instead|not)\b)[^.])*$/i;

/**
 * Asks a model for the examples that the rules could not parse. Keeps only those whose values appear in the request.
 */
export async function extractWithModel(
  ctx: ActionContext,
  request: Request,
  findings: readonly Finding[],
): Promise<Example[]> {
  const shown = cut(request.text, 0, maxShownChars);
  if (!seemsToHaveExamples(shown, findings.length > 0)) return [];
  const form =
    request.language === "python" ? "assert name(arguments) == result" : "assert.deepEqual(name(arguments), result);";
  const task = `Copy the examples of the text above, at most five, each as one line: ${form}\nThe result is the one that is wanted, not a wrong one that is reported. Invent nothing, and write no other code. If it has no example, reply: none`;
  const reply = await ctx
    .ask(sections(shown, task), { system: "You copy examples exactly.", tools: [], partial: true })
    .catch((error) => (error?.code === "EMPTY_ANSWER" ? "" : Promise.reject(error)));
  const seen = new Set(findings.flatMap((finding) => finding.seen).map(({ expected = "" }) => normalizeCode(expected)));
  return assertsIn(reply, request.language).filter(
    (example) => !seen.has(normalizeCode(example.expected ?? "")) && appearsIn(request, normalize(shown), example),
  );
}

/** An example needs a function, an argument and a result, near a word such as "example". */
function seemsToHaveExamples(text: string, hasCalls: boolean): boolean {
  if (!/\w\(|`[a-z_]\w*`|\b[a-z]+_[a-z]|\b[a-z]+[A-Z]|\bfunction\b/.test(text)) return false;
  return [...text.matchAll(exampleWords)].some(({ 0: word, index }) => {
    const near = text.slice(Math.max(0, index - (/should|correct|expect/i.test(word) ? 120 : 0)), index + 160);
    const values = literalsIn(near.replace(/"""|'''|\w'\w/g, " "));
    return values.length >= 2 && (hasCalls || /^(?:ex|e\.g|for)/i.test(word) || /[=[(]\s*[-\d"'[]|["'] /.test(near));
  });
}

/** Removes the differences that a model may introduce when it copies a value. */
function normalize(text: string): string {
  return text
    .replace(/["'“”‘’]/g, '"')
    .replace(/\s*([,:[\]{}()])\s*/g, "$1")
    .replace(/\b(?:true|false)\b/gi, (word) => word.toLowerCase())
    .replace(/\bNone\b/g, "null");
}

/** The positions where the whole value appears in the text. */
function findPositions(value: string, text: string): { start: number; end: number }[] {
  const escaped = normalize(value).replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const pattern = `${/^[-\w]/.test(escaped) ? "(?<![\\w.-])" : ""}${escaped}${/\w$/.test(escaped) ? "(?!\\w|\\.\\d)" : ""}`;
  const isInList = (at: number) => /\[[^\]]*$/.test(text.slice(Math.max(0, at - 200), at));
  return [...text.matchAll(new RegExp(pattern, "g"))]
    .filter(({ index }) => !isInList(index))
    .map(({ 0: found, index }) => ({
      start: index,
      end: index + found.length,
    }));
}

/** Whether the text names the function, and has the arguments in order with the result soon after them. */
function appearsIn({ signatures, kind }: Request, text: string, { code, expects, expected = "" }: Example): boolean {
  const name = calleeName(code)?.split(".").at(-1);
  const [first, ...others] = callArguments(code).map((argument) => argument.replace(/^\w+ ?=(?!=) ?/, ""));
  if (expects !== "value" || !name || !first || findPositions(name, text).length === 0) return false;
  const fits = signatures.some((one) => one.name === name && others.length < one.parameters.length);
  if (signatures.length > 0 && !fits) return false;
  const results = findPositions(expected, text).filter(({ start }) => {
    const before = text.slice(Math.max(0, start - 60), start);
    return !inexact.test(before) && (kind === "specification" || expectationWords.test(before));
  });
  return findPositions(first, text).some((place) => {
    let { end } = place;
    for (const argument of others) {
      const next = findPositions(argument, text).find(({ start }) => start >= end && start < end + 40);
      if (!next) return false;
      end = next.end;
    }
    return results.some(({ start }) => start >= end && start < end + 160);
  });
}
