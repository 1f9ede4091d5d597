import { assertStart, parseAssertion } from "./asserts.js";
import { findClaims, findTraceback } from "./claims.js";
import type { Mention, ParsedLines } from "./mention.js";
import type { Request } from "./request.js";
import { assignedNames, importStart, isStatement, type Session } from "./session.js";
import {
  afterCall,
  bracketDepth,
  calleeName,
  commentStart,
  inLanguage,
  maxCodeChars,
  splitTopLevel,
} from "./syntax.js";

const fence = /^(```(?:py\w*|js|javascript|ts|typescript|mjs|node)?\n)([\s\S]*?)\n```(?!\w)/;
const definition = /^(?:export |async )*(?:def|class|function)\b/;
const printing = /\b(?:print|console\.log)\(/;

function isCode({ code }: Mention): boolean {
  const isCall = calleeName(code) !== undefined && afterCall(code, code.indexOf("(")) === code.length;
  return isCall || isStatement(code) || assertStart.test(code);
}

/** Parses a fenced script. Its asserts, commented lines and last line become examples, with earlier lines as setup. */
export function scriptAt(request: Request, at: number, session: Session): ParsedLines | undefined {
  const { text, language } = request;
  if (!text.startsWith("```", at)) return undefined;
  const [block, opening = "", body = ""] = fence.exec(text.slice(at, at + 2 * maxCodeChars)) ?? [];
  if (!block) return undefined;
  const statements = splitStatements(request, body, at + opening.length);
  const defined = statements.flatMap(({ code }) =>
    definition.test(code) ? assignedNames(code.replace("export ", "")) : [],
  );
  // A block with definitions and no imports only quotes the project. The project's own code must run instead.
  const imports = statements.some(({ code }) => importStart.test(code));
  const isQuote = defined.length > 0 && (!imports || /^def test|"""|'''|^export /m.test(body));
  if (isQuote || statements.length === 0 || !statements.every(isCode)) return undefined;
  // Words after a block that prints several things could be about any of them.
  const hasOneResult = statements.filter(({ code }) => printing.test(code)).length <= 1;
  const mentions: Mention[] = [];
  for (const [n, statement] of statements.entries()) {
    const { code, end } = statement;
    const mention = { ...statement, setup: session.setupFor(code) };
    const assertion = assertStart.test(code) ? parseAssertion(code) : undefined;
    const comment = text.slice(end, statements[n + 1]?.start ?? at + block.length - 3);
    const [claim] = isStatement(code) ? [] : findClaims(comment, language).claims;
    const callee = calleeName(code);
    const isOneOfMany =
      !printing.test(code) &&
      !session.isUsedBy(code) &&
      statements.some((one) => one !== statement && callee && calleeName(one.code) === callee);
    if (defined.some((name) => code.includes(`${name}(`)) && !isStatement(code)) continue;
    if (assertion) {
      const { code: left, ...outcome } = assertion;
      mentions.push({ ...mention, code: left, shown: { stance: "wanted", ...outcome } });
    } else if (claim) mentions.push(mention);
    else if (n === statements.length - 1 && hasOneResult && !isOneOfMany) {
      const value = isStatement(code) ? splitTopLevel(code, /=/)[1] : code;
      if (value && calleeName(value)) mentions.push({ ...mention, code: value, end: at + block.length });
    }
    const hasEffect = session.isUsedBy(code) || (!claim && !printing.test(code) && !isOneOfMany);
    if (!assertion && claim?.expects !== "error" && (isStatement(code) || hasEffect)) session.add(code);
  }
  return { mentions, next: at + block.length + 1 };
}

function splitStatements({ language }: Request, body: string, offset: number): Mention[] {
  const statements: Mention[] = [];
  if (findTraceback(body)) return statements;
  let [at, depth] = [offset, 0];
  for (const line of body.split("\n")) {
    const code = line.slice(0, commentStart(line, language)).trimEnd();
    const last = statements.at(-1);
    const end = at + code.length;
    if (code.trim() !== "") {
      const continues = last && (depth > 0 || /^(?:\s|(?:else|elif|except|finally)\b)/.test(code));
      if (continues) statements[statements.length - 1] = { ...last, code: `${last.code}\n${code}`, end };
      else statements.push({ code, start: at, end, form: "code" });
      depth += bracketDepth(code);
    }
    at += line.length + 1;
  }
  return statements.map((one) => ({ ...one, code: inLanguage(one.code.replace(/;$/, ""), language) }));
}
