import { assertionOf, assertStart } from "./asserts.js";
import { type Claim, claimsIn, outcomeOf, tracebackIn } from "./claims.js";
import type { Mention } from "./mention.js";
import type { Request } from "./request.js";
import type { Taken } from "./scan.js";
import { boundBy, importStart, type Session } from "./session.js";
import {
  afterCall,
  calleeOf,
  commentStart,
  depthOf,
  inLanguage,
  isValue,
  longestCode,
  splitTop,
  valueAt,
} from "./syntax.js";

const keyword =
  /^(?:for|while|if|with|try|del|def|class|function|async|raise|throw|return|export)\b|^[\w.[\]"']+ ?[-+*/]?=(?![=>])/;
const notOutput =
  /^(?:>>>|>$|> |\$ |```|~~~|"""|'''|\*\/|(?:expected|actual|but|instead|it should|should|I expect|note|explanation|example)\b)/i;

function isStatement(code: string): boolean {
  return importStart.test(code) || keyword.test(code) || boundBy(code).length > 0;
}

/** The lines under a prompt, without its margin. */
export function outputAt(text: string, at: number, margin: string): { output: string; next: number } {
  const lines: string[] = [];
  let next = at;
  for (const line of text.slice(at, at + 2 * longestCode).split("\n", 60)) {
    const own = line.startsWith(margin) ? line.slice(margin.length) : line.trimStart();
    if (own.trim() === "" || own.trim() === "*" || notOutput.test(own.trim())) break;
    lines.push(
      own
        .replace(/(?<=\S)\s*(?:"""|''')\s*$/, "")
        .trimEnd()
        .replace("<BLANKLINE>", ""),
    );
    next += line.length + 1;
  }
  return { output: lines.join("\n"), next };
}

/** A line of a Python or Node prompt, with its continuation lines and its output. */
export function doctestAt(request: Request, at: number, session: Session): Taken | undefined {
  const { text, language } = request;
  const prompt =
    language === "python"
      ? /^([ \t]*)>>> ?(?=\S)/
      : /^([ \t]*(?:\* |\/\/ )?)(?:>>>|>) (?=(?:const|let|var|await|new) |[\w$.]+\()/;
  const [lead, margin = ""] = prompt.exec(text.slice(at, at + 120)) ?? [];
  if (lead === undefined) return undefined;
  const start = at + lead.length;
  const [first = "", ...others] = text.slice(start, start + longestCode).split("\n", 30);
  let source = first.slice(0, commentStart(first, language)).trimEnd();
  let end = start + source.length;
  let lineEnd = start + first.length;
  for (const line of others) {
    const more = /^\s*\.\.\.(?: |$)(.*)/.exec(line)?.[1] ?? (depthOf(source) > 0 ? line : undefined);
    if (more === undefined) break;
    source += `\n${more}`;
    lineEnd += line.length + 1;
    end = lineEnd;
  }
  const { output, next } = outputAt(text, lineEnd + 1, margin);
  const code = inLanguage(source.trim().replace(/;$/, ""), language);
  const setup = session.setupFor(code);
  if (isStatement(code)) {
    const fails = output.startsWith("Traceback");
    if (!fails) session.add(code);
    const shown = { stance: "stated", ...outcomeOf(output, language) } as const;
    return { mentions: fails ? [{ code, setup, start, end: next - 1, shown, form: "code" }] : [], next };
  }
  const mention = promptMention(request, { code, setup, start, end, form: "code" }, output, lineEnd + 1, next);
  const isCheck = mention.shown !== undefined || mention.code !== code;
  if (mention.shown?.expects !== "error" && (session.isUsedBy(code) || (!isCheck && code.includes("."))))
    session.add(mention.code);
  return { mentions: [mention], next };
}

function promptMention(request: Request, mention: Mention, output: string, outputStart: number, next: number): Mention {
  const { text, language } = request;
  const { code, start } = mention;
  const assertion = assertionOf(assertStart.test(code) ? code : `assert ${code}`);
  if (assertion && (assertStart.test(code) || (assertion.expects === "value" && /^(?:true)?$/i.test(output)))) {
    const { code: left, ...outcome } = assertion;
    return {
      ...mention,
      code: left,
      shown: { stance: assertStart.test(code) ? "wanted" : "stated", sign: "==", ...outcome },
    };
  }
  if (output !== "") {
    const value = valueAt(output.trimStart(), language) ?? "";
    const rest = output.trimStart().slice(value.length);
    // A value may be followed by a comment, or by prose with no empty line before it.
    const isAlone = value !== "" && /^(?:$|\s+(?:#|\/\/|<-|←|\((?:should|expected))|\n\s*[A-Za-z]+ [a-z])/.test(rest);
    const isPrinted = /^(?:print|console\.log)\(/.test(code) || (request.speaksOfPrinting && isAlone && rest === "");
    const isRepr = /^[A-Za-z_][\w.]*\(/.test(value);
    const outcome = outcomeOf(isAlone ? value : output, language);
    const asText = outcome.expects === "value" && (isPrinted || isRepr);
    const shown: Claim = {
      stance: "stated",
      ...(asText ? { expects: "output", expected: isAlone ? value : output } : outcome),
    };
    const end = isAlone && !value.includes("\n") ? text.indexOf(value, outputStart) + value.length : next - 1;
    // In `>>> f(1)  # should be 4`, the comment outranks the output.
    const isCorrected = claimsIn(text.slice(mention.end, outputStart), language).claims[0]?.stance === "wanted";
    return { ...mention, shown, end: isCorrected ? mention.end : end };
  }
  const name = calleeOf(code);
  const callEnd = name ? afterCall(code, code.indexOf("(")) : undefined;
  const rest = code.slice(callEnd ?? code.length);
  if (/^ /.test(rest) && isValue(rest.trim(), language))
    return {
      ...mention,
      code: code.slice(0, callEnd),
      shown: { stance: "stated", ...outcomeOf(rest.trim(), language) },
    };
  if (callEnd && claimsIn(rest, language).claims.length > 0)
    return { ...mention, code: code.slice(0, callEnd), end: start + callEnd };
  // A prompt shows nothing for None. But a call may also be shown only for how it is written.
  const about = text.slice(...(request.documented(start)?.doc ?? [0, 0])).slice(0, longestCode);
  const isNone = name === request.documented(start)?.name && /\bNone\b/.test(about) && mention.end === outputStart - 1;
  return isNone && rest === ""
    ? { ...mention, shown: { stance: "stated", expects: "value", expected: "None" } }
    : mention;
}

/** A fenced script. Its statements are the set-up of its asserts, of its lines with a comment, and of its last line. */
export function scriptAt(request: Request, at: number, session: Session): Taken | undefined {
  const { text, language } = request;
  if (!text.startsWith("```", at)) return undefined;
  const [block, opening = "", body = ""] =
    /^(```(?:py\w*|js|javascript|ts|typescript|mjs|node)?\n)([\s\S]*?)\n```(?!\w)/.exec(
      text.slice(at, at + 2 * longestCode),
    ) ?? [];
  if (!block) return undefined;
  const statements = statementsOf(request, body, at + opening.length);
  const isCode = ({ code }: Mention) =>
    isStatement(code) ||
    assertStart.test(code) ||
    (calleeOf(code) && afterCall(code, code.indexOf("(")) === code.length);
  // A block that defines things and imports nothing quotes the project, whose own code must be the one that runs.
  const defines = statements.filter(({ code }) => /^(?:export |async )*(?:def|class|function)\b/.test(code));
  const isQuote =
    defines.length > 0 && (!statements.some(({ code }) => importStart.test(code)) || /"""|'''|^export /m.test(body));
  if (isQuote || statements.length === 0 || !statements.every(isCode)) {
    // Its imports and plain values may still serve the examples that stand in it.
    for (const { code } of statements)
      if (!isQuote && isValue(splitTop(code, /=/)[1] ?? "-", language) && boundBy(code).length > 0) session.add(code);
    return undefined;
  }
  const own = new Set(defines.flatMap(({ code }) => boundBy(code)));
  const prints = statements.filter(({ code }) => /\b(?:print|console\.log)\(/.test(code)).length;
  const mentions: Mention[] = [];
  for (const [n, statement] of statements.entries()) {
    const { code, end } = statement;
    const setup = session.setupFor(code);
    const assertion = assertStart.test(code) ? assertionOf(code) : undefined;
    const hasComment =
      claimsIn(text.slice(end, statements[n + 1]?.start ?? at + block.length - 3), language).claims.length > 0;
    const isOwn = [...own].some((name) => code.includes(`${name}(`));
    if (assertion && !isOwn) {
      const { code: left, ...outcome } = assertion;
      mentions.push({ ...statement, setup, code: left, shown: { stance: "wanted", ...outcome } });
    } else if (!isOwn && hasComment && !isStatement(code)) mentions.push({ ...statement, setup });
    // Words after a block of several calls could be about any of them.
    else if (
      !isOwn &&
      n === statements.length - 1 &&
      prints <= 1 &&
      (n === 0 || isStatement(statements[n - 1]?.code ?? "") || session.isUsedBy(code))
    )
      mentions.push({
        ...statement,
        setup,
        code: isStatement(code) ? (splitTop(code, /=/)[1] ?? code) : code,
        end: at + block.length,
      });
    if (
      !assertion &&
      (isStatement(code) ||
        session.isUsedBy(code) ||
        (!hasComment && /^(?!console)[\w$]+\./.test(code) && n < statements.length - 1))
    )
      session.add(code);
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
