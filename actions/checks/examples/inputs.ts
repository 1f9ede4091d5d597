import { findClaims, parseOutcome } from "./claims.js";
import type { ParsedLines } from "./mention.js";
import type { Request, Signature } from "./request.js";
import { endOfLine, inLanguage, maxCodeChars, valueAt } from "./syntax.js";

const opening = /^[ \t*-]{0,40}(?:Example ?\d*:? *)?(?:(Input)\**:\**\s*|(?:For|Given|With|If|When) (?=`?\w+ ?=))/i;
/** A line such as "[1, 2] -> 3". */
const bareOpening = /^[ \t*]{0,40}(?=(?:\w+ ?= ?)?[-\d"'[({].*(?:[-=]>|[➞→]))/;
const outputLabel = /^[\s,;`*-]{0,60}(?:Expected )?(?:Output|Result|Returns?)\**:\**\s*`?/i;
const outputClause =
  /^[^\n]{0,200}?\b(?:the )?(?:output|result|answer|function|it|you|then) (?=(?:should|must|will) |is |returns? )/i;

/** Parses "Input: ... Output: ..." and "For n = 3 the output should be 6", if it is clear which function is meant. */
export function inputsAt(request: Request, at: number): ParsedLines | undefined {
  const { text, language } = request;
  const line = text.slice(at, at + 200);
  const [lead, isLabelled] = opening.exec(line) ?? (request.documented(at) && bareOpening.exec(line)) ?? [];
  const signature = request.documented(at) ?? (request.signatures.length === 1 ? request.signatures[0] : undefined);
  if (lead === undefined || !signature) return undefined;
  const given = argumentsAt(request, text.slice(at + lead.length, at + lead.length + maxCodeChars), signature);
  if (!given) return undefined;
  let end = at + lead.length + given.length;
  const rest = text.slice(end, end + maxCodeChars);
  // Without a label, "1 -> 'one'" may be a row of a table that the function uses.
  const hasHeading = /\bexamples?\b/i.test(text.slice(Math.max(signature.at, at - 600), at));
  if (lead.trim().length < 2 && !(hasHeading && /^ *(?:[-=]+>|[➞→])/.test(rest))) return undefined;
  const mention = { code: `${signature.name}(${given.values.join(", ")})`, start: at, form: "prose" } as const;
  const label = outputLabel.exec(rest)?.[0];
  if (label) {
    const value = valueAt(rest.slice(label.length), language);
    end += label.length + (value?.length ?? 0);
    if (!value || !/^[`. ]*(?:$|\n|#|\(|"""|''')/.test(text.slice(end, end + 20))) return undefined;
    const stance = /expected/i.test(label) ? "wanted" : "stated";
    const shown = { stance, sign: ":", ...parseOutcome(value, language) } as const;
    return { mentions: [{ ...mention, end, shown }], next: endOfLine(text, end) + 1 };
  }
  end += isLabelled || lead.trim().length < 2 ? 0 : (outputClause.exec(rest)?.[0].length ?? 0);
  if (findClaims(text.slice(end), language).claims.length === 0) return undefined;
  return { mentions: [{ ...mention, end }], next: endOfLine(text, end) + 1 };
}

/** One value for each parameter, in their order. */
function argumentsAt({ language }: Request, text: string, { parameters }: Signature) {
  const given: { name?: string; value: string }[] = [];
  let length = 0;
  while (given.length < parameters.length) {
    const [lead = "", name] = /^[\s,`]{0,60}(?:and )?`?(?:(\w+) ?[=:] ?)?/.exec(text.slice(length)) ?? [];
    const value = valueAt(text.slice(length + lead.length), language);
    if (!value) return undefined;
    given.push({ name, value: inLanguage(value, language) });
    length += lead.length + value.length;
  }
  if (/^[,`]* *(?:and )?(?:\w+ ?=|[-+*/\d"'[])/.test(text.slice(length, length + 40).replace(/^[,` ]*-+>/, ">")))
    return undefined;
  const byName = parameters.map((parameter) => given.find(({ name }) => name === parameter));
  const isInOrder = given.every(({ name = "" }, n) => name === parameters[n] || !parameters.includes(name));
  const ordered = byName.every(Boolean) ? byName : isInOrder ? given : [];
  return ordered.length > 0 ? { values: ordered.map((one) => one?.value), length } : undefined;
}
