import { assertionOf, assertStart } from "./asserts.js";
import { claimsIn, tracebackIn } from "./claims.js";
import { inputsAt } from "./inputs.js";
import { type Finding, findingOf, type Mention } from "./mention.js";
import type { Request } from "./request.js";
import { Session } from "./session.js";
import { commandAt } from "./shell.js";
import {
  afterCall,
  argumentsOf,
  commentStart,
  depthOf,
  endOfLine,
  inLanguage,
  longestCode,
  variablesIn,
} from "./syntax.js";
import { doctestAt, scriptAt } from "./transcripts.js";

/** What a reader took from the start of a line on, and where the next line to read begins. */
export interface Taken {
  readonly mentions: readonly Mention[];
  readonly next: number;
}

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
  for (let at = 0; at < text.length; ) {
    const traceback = text.startsWith("Traceback", at) ? tracebackIn(text.slice(at)) : undefined;
    const taken = traceback
      ? { mentions: [], next: at + traceback.end + 1 }
      : (doctestAt(request, at, session) ??
        commandAt(request, at, commands) ??
        scriptAt(request, at, session) ??
        assertAt(request, at, session) ??
        inputsAt(request, at));
    if (taken) findings.push(...taken.mentions.map((mention) => findingOf(request, mention)));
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
  let at = lineStart;
  for (const { 0: head, index } of text.slice(lineStart, lineEnd).matchAll(callStart)) {
    const start = lineStart + index;
    if (start < at) continue;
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
    const finding = findingOf(request, { code, setup: session.setupFor(code), start, end, form: "prose" });
    findings.push(finding);
    at = finding.end;
    if (end > lineEnd) lineEnd = endOfLine(text, end);
  }
  return lineEnd + 1;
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
