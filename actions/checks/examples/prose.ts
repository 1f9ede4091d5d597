import { type Claim, findClaims, parseOutcome } from "./claims.js";
import type { Language } from "./example.js";
import { type Finding, toFinding } from "./mention.js";
import type { Request } from "./request.js";
import type { Session } from "./session.js";
import {
  afterCall,
  callArguments,
  calleeName,
  endOfLine,
  inLanguage,
  isValue,
  maxCodeChars,
  valueAt,
  variablesIn,
} from "./syntax.js";

const maxCallsInLine = 200;
const callStart = /(?<![\w$.\\])(?:await )?(?:new )?[A-Za-z_$][\w$]{0,80}(?:\.[A-Za-z_$][\w$]{0,80}){0,6} ?\(/g;
/** After these, a call is a definition, a condition or a part of a larger expression. */
const withinCode =
  /(?:\b(?:def|class|if|elif|while|return|not|lambda)|[\w)\]] ?[+*/%^<]|[\d)\]] ?[->]|[\w)\]] [!=<>]?=)\s*$/;

const comprehension = /[[{](?:[^[\]{}]|\[[^[\]]*\])+ for [\w, ()]+ in $/;

/** Reads the calls of one line, and gives the position of the next line. */
export function readProse(request: Request, lineStart: number, session: Session, findings: Finding[]): number {
  const { text, language } = request;
  let lineEnd = endOfLine(text, lineStart);
  let [at, calls] = [lineStart, 0];
  const line = text
    .slice(lineStart, Math.min(lineEnd, lineStart + maxCodeChars))
    .trim()
    .replace(/;$/, "");
  const assigned = /^(?:(?:const|let) )?[A-Za-z_]\w* = (.+)$/.exec(line)?.[1];
  if (assigned && isValue(assigned, language)) session.add(inLanguage(line, language));
  else session.forget(/^(\w+)(?:[.[]| ?[-+*/]?=(?!=))/.exec(line)?.[1] ?? "");
  if (!request.documented(lineStart)) addGiven(line, language, session);
  for (const { 0: head, index } of text.slice(lineStart, lineEnd).matchAll(callStart)) {
    let start = lineStart + index;
    const isSpaced = head.endsWith(" (");
    if (start < at || (isSpaced && request.documented(start)?.name !== head.slice(0, -2))) continue;
    if (++calls > maxCallsInLine) break;
    let end = afterCall(text, start + head.length - 1);
    // In `[x.name for x in f(1)]`, the result is that of the whole comprehension.
    const loop = comprehension.exec(text.slice(Math.max(lineStart, at, start - 120), start))?.[0];
    if (loop) [start, end] = [start - loop.length, afterCall(text, start - loop.length)];
    at = end ?? start + maxCodeChars;
    if (end === undefined) continue;
    const before = text.slice(Math.max(lineStart, start - 30), start);
    const code = resolveCall(
      request,
      inLanguage(text.slice(start, end).replace(/^([\w$]+) \(/, "$1("), language),
      start,
      session,
    );
    if (!code || withinCode.test(before)) continue;
    const [first] = findClaims(text.slice(end), language).claims;
    // `median()` is how prose names a function, and `close(force=False) -> None` is a signature.
    const isName = /^[\w$.]+\(\)$/.test(code) && (!first?.sign || first.sign === ":");
    const isSignature =
      first?.sign === "->" && first.expected === "None" && callArguments(code).every((one) => /^\w+ ?=/.test(one));
    if (isName || isSignature) continue;
    const shown =
      claimBefore(text.slice(Math.max(lineStart, start - 200), start), language) ??
      valueBelow(request, start, end) ??
      bareWord(request, start, end);
    const finding = toFinding(request, { code, setup: session.setupFor(code), start, end, shown, form: "prose" });
    findings.push(finding);
    at = finding.end;
    if (end > lineEnd) lineEnd = endOfLine(text, end);
  }
  return lineEnd + 1;
}

/** The variables of a sentence such as "With xs = load('a'), f(xs) gives 3". */
function addGiven(line: string, language: Language, session: Session): void {
  for (const { 0: lead, 1: name, index } of line.matchAll(
    /\b(?:with|given|after|and) `?(?:const |let )?([a-z_]\w*) = /gi,
  )) {
    const rest = line.slice(index + lead.length);
    const callee = /^(?:new )?[A-Za-z_$][\w$.]*\(/.exec(rest)?.[0];
    const value = callee ? rest.slice(0, afterCall(rest, callee.length - 1) ?? 0) : valueAt(rest, language);
    const isWhole = value && /^`?(?:[,:;]| and | then )/.test(rest.slice(value.length));
    if (!isWhole || !session.defines(variablesIn(value, language))) continue;
    session.add(inLanguage(`${language === "python" ? "" : "const "}${name} = ${value}`, language));
  }
}

/** "Expected 4 from f(1)". */
function claimBefore(before: string, language: Language): Claim | undefined {
  const value = /\bexpect(?:ed)? `?([^`]+?)`? (?:from|for) `?$/i.exec(before)?.[1];
  return value && isValue(value, language) ? { stance: "wanted", ...parseOutcome(value, language) } : undefined;
}

/** A doctest without ">>>": a call and its value on separate lines of a docstring. */
function valueBelow(request: Request, start: number, end: number): Claim | undefined {
  const { text, language } = request;
  if (!request.documented(start) || !/\n *$/.test(text.slice(Math.max(0, start - 40), start))) return undefined;
  const value = /^ {0,9}\n(.*)/.exec(text.slice(end, end + maxCodeChars))?.[1]?.trim();
  return value && isValue(value, language) && !calleeName(value)
    ? { stance: "stated", ...parseOutcome(value, language) }
    : undefined;
}

/** In a docstring, "f(1) => YES" means a string if the word is in quotes elsewhere. */
function bareWord(request: Request, start: number, end: number): Claim | undefined {
  const doc = request.documented(start)?.doc;
  const word = /^ ?(?:=+>?|-+>|[➞→]) ?([A-Za-z]+) *\n/.exec(request.text.slice(end, end + 60))?.[1];
  if (!doc || !word || isValue(word, request.language)) return undefined;
  const isQuoted = new RegExp(`["']${word}["']`).test(
    request.text.slice(doc[0], Math.min(doc[1], doc[0] + maxCodeChars)),
  );
  return isQuoted ? { stance: "stated", expects: "value", expected: `"${word}"` } : undefined;
}

/** The call, if it has no unknown variable. A docstring about strings may leave out their quotes. */
function resolveCall(request: Request, call: string, at: number, session: Session): string | undefined {
  if (session.defines(variablesIn(call, request.language))) return call;
  const { name, parameters = [], doc = [0, 0] } = request.documented(at) ?? {};
  const word = /^[\w$]+\(([A-Za-z]+)\)$/.exec(call)?.[1];
  if (!word || call !== `${name}(${word})` || parameters.length !== 1 || parameters.includes(word)) return undefined;
  const about = request.text.slice(doc[0], Math.min(doc[1], doc[0] + maxCodeChars));
  const hasOthers = about.split(`${name}(`).length > 3 && !/\(["']/.test(about);
  return hasOthers && /\bstring\b/.test(about) ? `${name}("${word}")` : undefined;
}
