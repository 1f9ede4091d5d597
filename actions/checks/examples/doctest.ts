import { assertStart, parseAssertion } from "./asserts.js";
import { type Claim, findClaims, parseOutcome } from "./claims.js";
import type { Mention, ParsedLines } from "./mention.js";
import type { Request } from "./request.js";
import { isStatement, type Session } from "./session.js";
import {
  afterCall,
  bracketDepth,
  calleeName,
  commentStart,
  inLanguage,
  isValue,
  maxCodeChars,
  valueAt,
} from "./syntax.js";

const notOutput =
  /^(?:>>>|>$|> |\$ |```|~~~|"""|'''|\*\/|(?:expected|actual|but|instead|it should|should|I expect|note|explanation|example)\b)/i;

/** The output lines below a REPL prompt, without their indentation. */
export function outputAt(text: string, at: number, margin: string): { output: string; next: number } {
  const lines: string[] = [];
  let next = at;
  for (const line of text.slice(at, at + 2 * maxCodeChars).split("\n", 60)) {
    const own = line.startsWith(margin) ? line.slice(margin.length) : line.trimStart();
    if (own.trim() === "" || line.trim() === margin.trim() || notOutput.test(own.trim())) break;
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
export function doctestAt(request: Request, at: number, session: Session): ParsedLines | undefined {
  const { text, language } = request;
  const prompt =
    language === "python"
      ? /^([ \t]*)>>> ?(?=\S)/
      : /^([ \t]*(?:\* |\/\/ )?)(?:>>>|>) (?=(?:const|let|var|await|new) |(?:\[\.\.\.)?[\w$.]+\()/;
  const [lead, margin = ""] = prompt.exec(text.slice(at, at + 120)) ?? [];
  if (lead === undefined) return undefined;
  const start = at + lead.length;
  const [first = "", ...others] = text.slice(start, start + maxCodeChars).split("\n", 30);
  let source = first.slice(0, commentStart(first, language)).trimEnd();
  let end = start + source.length;
  let lineEnd = start + first.length;
  for (const line of others) {
    const more =
      /^\s*\.\.\.(?: |$)(.*)/.exec(line)?.[1] ??
      (line.trim() !== "" && !prompt.test(line) && bracketDepth(source) > 0 ? line : undefined);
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
    const shown = { stance: "stated", ...parseOutcome(output, language) } as const;
    return { mentions: fails ? [{ code, setup, start, end: next - 1, shown, form: "code" }] : [], next };
  }
  const mention = promptMention(request, { code, setup, start, end, form: "code" }, output, lineEnd + 1, next);
  const isCheck = mention.shown !== undefined || mention.code !== code || end !== lineEnd;
  if (
    mention.shown?.expects !== "error" &&
    (session.isUsedBy(code) || (!isCheck && calleeName(code) !== request.documented(start)?.name))
  )
    session.add(mention.code);
  return { mentions: [mention], next };
}

function promptMention(request: Request, mention: Mention, output: string, outputStart: number, next: number): Mention {
  const { text, language } = request;
  const { code, start } = mention;
  const assertion = parseAssertion(assertStart.test(code) ? code : `assert ${code}`);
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
    const outcome = parseOutcome(isAlone ? value : output, language);
    const asText = outcome.expects === "value" && (isPrinted || isRepr);
    const shown: Claim = {
      // A traceback that names files was copied from a real run.
      stance: /^ *File "[^<]/m.test(output) && !request.documented(start) ? "seen" : "stated",
      ...(asText ? { expects: "output", expected: isAlone ? value : output } : outcome),
    };
    const end = isAlone && !value.includes("\n") ? text.indexOf(value, outputStart) + value.length : next - 1;
    // In `>>> f(1)  # should be 4`, the comment takes priority over the output.
    const isCorrected = findClaims(text.slice(mention.end, outputStart), language).claims[0]?.stance === "wanted";
    return { ...mention, shown, end: isCorrected ? mention.end : end };
  }
  const name = calleeName(code);
  const callEnd = name ? afterCall(code, code.indexOf("(")) : undefined;
  const rest = code.slice(callEnd ?? code.length);
  if (/^ /.test(rest) && isValue(rest.trim(), language))
    return {
      ...mention,
      code: code.slice(0, callEnd),
      shown: { stance: "stated", ...parseOutcome(rest.trim(), language) },
    };
  if (callEnd && findClaims(rest, language).claims.length > 0)
    return { ...mention, code: code.slice(0, callEnd), end: start + callEnd };
  // A REPL prints nothing for None. But a call with no output may also just show the syntax.
  const about = text.slice(...(request.documented(start)?.doc ?? [0, 0])).slice(0, maxCodeChars);
  const isNone = name === request.documented(start)?.name && /\bNone\b/.test(about) && mention.end === outputStart - 1;
  return isNone && rest === ""
    ? { ...mention, shown: { stance: "stated", expects: "value", expected: "None" } }
    : mention;
}
