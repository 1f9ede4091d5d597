import { assertionOf, assertStart } from "./asserts.js";
import { claimsIn, tracebackIn } from "./claims.js";
import type { Mention, Taken } from "./mention.js";
import type { Request } from "./request.js";
import { boundBy, importStart, isStatement, type Session } from "./session.js";
import { afterCall, calleeOf, commentStart, depthOf, inLanguage, longestCode, splitTop } from "./syntax.js";

const fence = /^(```(?:py\w*|js|javascript|ts|typescript|mjs|node)?\n)([\s\S]*?)\n```(?!\w)/;
const definition = /^(?:export |async )*(?:def|class|function)\b/;
const printing = /\b(?:print|console\.log)\(/;

function isCode({ code }: Mention): boolean {
  const isCall = calleeOf(code) !== undefined && afterCall(code, code.indexOf("(")) === code.length;
  return isCall || isStatement(code) || assertStart.test(code);
}

/** A fenced script. Its examples are its asserts, its lines with a comment and its last line, each after those above it. */
export function scriptAt(request: Request, at: number, session: Session): Taken | undefined {
  const { text, language } = request;
  if (!text.startsWith("```", at)) return undefined;
  const [block, opening = "", body = ""] = fence.exec(text.slice(at, at + 2 * longestCode)) ?? [];
  if (!block) return undefined;
  const statements = statementsOf(request, body, at + opening.length);
  const defined = statements.flatMap(({ code }) => (definition.test(code) ? boundBy(code.replace("export ", "")) : []));
  // A block that defines things and imports nothing quotes the project, whose own code must be the one that runs.
  const imports = statements.some(({ code }) => importStart.test(code));
  const isQuote = defined.length > 0 && (!imports || /^def test|"""|'''|^export /m.test(body));
  if (isQuote || statements.length === 0 || !statements.every(isCode)) return undefined;
  // Words after a block that prints several things could be about any of them.
  const hasOneResult = statements.filter(({ code }) => printing.test(code)).length <= 1;
  const mentions: Mention[] = [];
  for (const [n, statement] of statements.entries()) {
    const { code, end } = statement;
    const mention = { ...statement, setup: session.setupFor(code) };
    const assertion = assertStart.test(code) ? assertionOf(code) : undefined;
    const comment = text.slice(end, statements[n + 1]?.start ?? at + block.length - 3);
    const [claim] = isStatement(code) ? [] : claimsIn(comment, language).claims;
    const callee = calleeOf(code);
    const isOneOfMany =
      !printing.test(code) &&
      !session.isUsedBy(code) &&
      statements.some((one) => one !== statement && callee && calleeOf(one.code) === callee);
    if (defined.some((name) => code.includes(`${name}(`)) && !isStatement(code)) continue;
    if (assertion) {
      const { code: left, ...outcome } = assertion;
      mentions.push({ ...mention, code: left, shown: { stance: "wanted", ...outcome } });
    } else if (claim) mentions.push(mention);
    else if (n === statements.length - 1 && hasOneResult && !isOneOfMany) {
      const value = isStatement(code) ? splitTop(code, /=/)[1] : code;
      if (value && calleeOf(value)) mentions.push({ ...mention, code: value, end: at + block.length });
    }
    const hasEffect = session.isUsedBy(code) || (!claim && !printing.test(code) && !isOneOfMany);
    if (!assertion && claim?.expects !== "error" && (isStatement(code) || hasEffect)) session.add(code);
  }
  return { mentions, next: at + block.length + 1 };
}

function statementsOf({ language }: Request, body: string, offset: number): Mention[] {
  const statements: Mention[] = [];
  if (tracebackIn(body)) return statements;
  let [at, depth] = [offset, 0];
  for (const line of body.split("\n")) {
    const code = line.slice(0, commentStart(line, language)).trimEnd();
    const last = statements.at(-1);
    const end = at + code.length;
    if (code.trim() !== "") {
      const continues = last && (depth > 0 || /^(?:\s|(?:else|elif|except|finally)\b)/.test(code));
      if (continues) statements[statements.length - 1] = { ...last, code: `${last.code}\n${code}`, end };
      else statements.push({ code, start: at, end, form: "code" });
      depth += depthOf(code);
    }
    at += line.length + 1;
  }
  return statements.map((one) => ({ ...one, code: inLanguage(one.code.replace(/;$/, ""), language) }));
}
