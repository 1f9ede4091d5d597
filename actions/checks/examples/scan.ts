import { assertionOf, assertStart } from "./asserts.js";
import { type Claim, claimsIn, outcomeOf, tracebackIn } from "./claims.js";
import { doctestAt } from "./doctest.js";
import type { Language } from "./example.js";
import { inputsAt } from "./inputs.js";
import { type Finding, findingOf, type Taken } from "./mention.js";
import type { Request } from "./request.js";
import { scriptAt } from "./script.js";
import { Session } from "./session.js";
import { commandAt } from "./shell.js";
import {
  afterCall,
  argumentsOf,
  calleeOf,
  commentStart,
  depthOf,
  endOfLine,
  inLanguage,
  isValue,
  longestCode,
  variablesIn,
} from "./syntax.js";

const mostPieces = 3000;
const mostCallsInLine = 200;
const lastPart = 4000;
const callStart = /(?<![\w$.\\])(?:await )?(?:new )?[A-Za-z_$][\w$]{0,80}(?:\.[A-Za-z_$][\w$]{0,80}){0,6}\(/g;
/** After these, a call is a definition, a condition or a part of a larger expression. */
const withinCode =
  /(?:\b(?:def|class|if|elif|while|return|not|lambda)|[\w)\]] ?[+*/%^<]|[\d)\]] ?[->]|[\w)\]] [!=<>]?=)\s*$/;

/** Every piece of code in the request of which something is said, in order. */
export function findingsIn(request: Request): Finding[] {
  const { text } = request;
  const session = new Session(request.language);
  const commands: string[] = [];
  const findings: Finding[] = [];
  let [lines, isPastMiddle] = [0, false];
  for (let at = 0; at < text.length; ) {
    // So much code is a pasted log or data. What is wanted stands before it or after it.
    if (!isPastMiddle && lines + findings.length > mostPieces) {
      [at, isPastMiddle] = [Math.max(at, endOfLine(text, Math.max(0, text.length - lastPart)) + 1), true];
      continue;
    }
    const line = text.slice(at, endOfLine(text, at));
    if (!/[(>$`=:➞→]/.test(line)) {
      session.endBlock();
      at += line.length + 1;
      continue;
    }
    lines++;
    const traceback = text.startsWith("Traceback", at) ? tracebackIn(text.slice(at)) : undefined;
    const taken = traceback
      ? { mentions: [], next: at + traceback.end + 1 }
      : (doctestAt(request, at, session) ??
        commandAt(request, at, commands) ??
        scriptAt(request, at, session) ??
        assertAt(request, at, session) ??
        inputsAt(request, at));
    if (taken) findings.push(...taken.mentions.map((mention) => findingOf(request, mention)));
    if (!taken || text.startsWith("```", at)) session.endBlock();
    at = taken?.next ?? readProse(request, at, session, findings);
  }
  return findings;
}

function assertAt({ text, language }: Request, at: number, session: Session): Taken | undefined {
  const start = at + (/^[ \t>*`-]*/.exec(text.slice(at, at + 60))?.[0].length ?? 0);
  if (!assertStart.test(text.slice(start, start + 40))) return undefined;
  const lines = text.slice(start, start + longestCode).split("\n", 20);
  let [statement, next] = ["", start];
  for (const line of lines) {
    if (statement !== "" && assertStart.test(line.trim())) break;
    statement += line.slice(0, commentStart(line, language)).trim();
    next += line.length + 1;
    if (depthOf(statement) <= 0) break;
  }
  const assertion = assertionOf(inLanguage(statement.replace(/`\.?$|(?:"""|''')(?<=\s...)$/, ""), language));
  const used = `${assertion?.code}, ${assertion?.expects === "value" ? assertion.expected : ""}`;
  if (!assertion?.code.includes("(") || !session.defines(variablesIn(used, language))) return undefined;
  const { code, ...outcome } = assertion;
  const shown = { stance: "wanted", ...outcome } as const;
  return { mentions: [{ code, setup: session.setupFor(used), start, end: next - 1, shown, form: "code" }], next };
}

/** Reads the calls of one line, and gives the position of the next line. */
function readProse(request: Request, lineStart: number, session: Session, findings: Finding[]): number {
  const { text, language } = request;
  let lineEnd = endOfLine(text, lineStart);
  let [at, calls] = [lineStart, 0];
  const line = text
    .slice(lineStart, Math.min(lineEnd, lineStart + longestCode))
    .trim()
    .replace(/;$/, "");
  const assigned = /^(?:(?:const|let) )?[A-Za-z_]\w* = (.+)$/.exec(line)?.[1];
  if (assigned && isValue(assigned, language)) session.add(inLanguage(line, language));
  for (const { 0: head, index } of text.slice(lineStart, lineEnd).matchAll(callStart)) {
    const start = lineStart + index;
    if (start < at) continue;
    if (++calls > mostCallsInLine) break;
    const end = afterCall(text, start + head.length - 1);
    at = end ?? start + longestCode;
    if (end === undefined) continue;
    const before = text.slice(Math.max(lineStart, start - 30), start);
    const code = closed(request, inLanguage(text.slice(start, end), language), start, session);
    if (!code || withinCode.test(before)) continue;
    const [first] = claimsIn(text.slice(end), language).claims;
    // `median()` is how prose names a function, and `close(force=False) -> None` is a signature.
    const isName = /^[\w$.]+\(\)$/.test(code) && (!first?.sign || first.sign === ":");
    const isSignature =
      first?.sign === "->" && first.expected === "None" && argumentsOf(code).every((one) => /^\w+ ?=/.test(one));
    if (isName || isSignature) continue;
    const shown =
      claimBefore(text.slice(Math.max(lineStart, start - 200), start), language) ?? valueBelow(request, start, end);
    const finding = findingOf(request, { code, setup: session.setupFor(code), start, end, shown, form: "prose" });
    findings.push(finding);
    at = finding.end;
    if (end > lineEnd) lineEnd = endOfLine(text, end);
  }
  return lineEnd + 1;
}

/** "Expected 4 from f(1)". */
function claimBefore(before: string, language: Language): Claim | undefined {
  const value = /\bexpect(?:ed)? `?([^`]+?)`? (?:from|for) `?$/i.exec(before)?.[1];
  return value && isValue(value, language) ? { stance: "wanted", ...outcomeOf(value, language) } : undefined;
}

/** A doctest without its prompt: in a docstring, a call and a value that each have a line of their own. */
function valueBelow(request: Request, start: number, end: number): Claim | undefined {
  const { text, language } = request;
  if (!request.documented(start) || !/\n *$/.test(text.slice(Math.max(0, start - 40), start))) return undefined;
  const value = /^ {0,9}\n(.*)/.exec(text.slice(end, end + longestCode))?.[1]?.trim();
  return value && isValue(value, language) && !calleeOf(value)
    ? { stance: "stated", ...outcomeOf(value, language) }
    : undefined;
}

/** The call, if it has no unknown variable. A docstring about strings may leave out their quotes. */
function closed(request: Request, call: string, at: number, session: Session): string | undefined {
  if (session.defines(variablesIn(call, request.language))) return call;
  const { name, parameters = [], doc = [0, 0] } = request.documented(at) ?? {};
  const word = /^[\w$]+\(([A-Za-z]+)\)$/.exec(call)?.[1];
  if (!word || call !== `${name}(${word})` || parameters.length !== 1 || parameters.includes(word)) return undefined;
  const about = request.text.slice(doc[0], Math.min(doc[1], doc[0] + longestCode));
  const hasOthers = about.split(`${name}(`).length > 3 && !/\(["']/.test(about);
  return hasOthers && /\bstring\b/.test(about) ? `${name}("${word}")` : undefined;
}
