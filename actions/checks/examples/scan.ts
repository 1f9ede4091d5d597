import { assertStart, parseAssertion } from "./asserts.js";
import { findTraceback } from "./claims.js";
import { doctestAt } from "./doctest.js";
import { inputsAt } from "./inputs.js";
import { type Finding, type ParsedLines, toFinding } from "./mention.js";
import { readProse } from "./prose.js";
import type { Request } from "./request.js";
import { scriptAt } from "./script.js";
import { Session } from "./session.js";
import { commandAt } from "./shell.js";
import { bracketDepth, commentStart, endOfLine, inLanguage, maxCodeChars, variablesIn } from "./syntax.js";

const maxMentions = 3000;
const tailChars = 4000;

/** Every piece of code that the request makes a claim about, in order. */
export function scanRequest(request: Request): Finding[] {
  const { text } = request;
  const session = new Session(request.language);
  const commands: string[] = [];
  const findings: Finding[] = [];
  let [lines, isPastMiddle] = [0, false];
  for (let at = 0; at < text.length; ) {
    // This much code is a pasted log or data. The actual request is before or after it.
    if (!isPastMiddle && lines + findings.length > maxMentions) {
      [at, isPastMiddle] = [Math.max(at, endOfLine(text, Math.max(0, text.length - tailChars)) + 1), true];
      continue;
    }
    const line = text.slice(at, endOfLine(text, at));
    if (!/[(>$`=:➞→]/.test(line)) {
      session.endBlock();
      at += line.length + 1;
      continue;
    }
    lines++;
    const traceback = text.startsWith("Traceback", at) ? findTraceback(text.slice(at)) : undefined;
    const taken = traceback
      ? { mentions: [], next: at + traceback.end + 1 }
      : (doctestAt(request, at, session) ??
        commandAt(request, at, commands) ??
        scriptAt(request, at, session) ??
        assertAt(request, at, session) ??
        inputsAt(request, at));
    if (taken) findings.push(...taken.mentions.map((mention) => toFinding(request, mention)));
    if (!taken || text.startsWith("```", at)) session.endBlock();
    at = taken?.next ?? readProse(request, at, session, findings);
  }
  return findings;
}

function assertAt({ text, language }: Request, at: number, session: Session): ParsedLines | undefined {
  const start = at + (/^[ \t>*`-]*/.exec(text.slice(at, at + 60))?.[0].length ?? 0);
  if (!assertStart.test(text.slice(start, start + 40))) return undefined;
  const lines = text.slice(start, start + maxCodeChars).split("\n", 20);
  let [statement, next] = ["", start];
  for (const line of lines) {
    if (statement !== "" && assertStart.test(line.trim())) break;
    statement += line.slice(0, commentStart(line, language)).trim();
    next += line.length + 1;
    if (bracketDepth(statement) <= 0) break;
  }
  const assertion = parseAssertion(inLanguage(statement.replace(/`\.?$|(?:"""|''')(?<=\s...)$/, ""), language));
  const used = `${assertion?.code}, ${assertion?.expects === "value" ? assertion.expected : ""}`;
  if (!assertion?.code.includes("(") || !session.defines(variablesIn(used, language))) return undefined;
  const { code, ...outcome } = assertion;
  const shown = { stance: "wanted", ...outcome } as const;
  return { mentions: [{ code, setup: session.setupFor(used), start, end: next - 1, shown, form: "code" }], next };
}
