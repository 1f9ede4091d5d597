import { assertionOf, assertStart } from "./asserts.js";
import { tracebackIn } from "./claims.js";
import { doctestAt } from "./doctest.js";
import { inputsAt } from "./inputs.js";
import { type Finding, findingOf, type Taken } from "./mention.js";
import { readProse } from "./prose.js";
import type { Request } from "./request.js";
import { scriptAt } from "./script.js";
import { Session } from "./session.js";
import { commandAt } from "./shell.js";
import { commentStart, depthOf, endOfLine, inLanguage, longestCode, variablesIn } from "./syntax.js";

const mostPieces = 3000;
const lastPart = 4000;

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
