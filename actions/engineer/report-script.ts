import { assertStart, parseAssertion } from "../checks/examples/asserts.js";
import { createExample, type Example, type Language } from "../checks/examples/example.js";
import { isStatement } from "../checks/examples/session.js";
import {
  bracketDepth,
  callArguments,
  commentStart,
  maskStrings,
  maxCodeChars,
  splitTopLevel,
} from "../checks/examples/syntax.js";
import { indentWidth, splitLines } from "../project/definitions.js";
import { openCall } from "./guesses.js";

const maxStatements = 60;
const maxCalls = 8;
const lead = /^\s*(?:>>> |> |\.\.\. |[-*] |\d+[.)] )?/;
const testHeader = /^(?:(?:async )?def test\w*\(\w*\):|(?:test|it)\(.*\{)$/;
const printing = /^(?:print|console\.log)\(/;
const codeWords =
  /\b(?:const|let|var|new|await|async|import|from|as|for|of|in|if|else|is|not|and|or|while|with|def|function|assert|lambda)\b/g;

/**
 * The code of a report as one script, wherever its lines stand: in blocks, in a transcript, in a list of steps or bare.
 * Gives each of its calls after the statements before it, the last call first. An assert gives a whole example.
 */
export function scriptIn(report: string, language: Language): Example[] {
  const statements = statementsIn(report, language).slice(0, maxStatements);
  const calls: Example[] = [];
  const setup: string[] = [];
  for (const statement of statements) {
    const assertion = assertStart.test(statement) ? parseAssertion(statement) : undefined;
    const code = assertion?.code ?? (printing.test(statement) ? printedBy(statement) : statement);
    if (assertion) calls.push(createExample({ language, setup: [...setup], ...assertion }));
    else if (!isStatement(code)) calls.push(openCall({ setup: [...setup], code }, language));
    setup.push(code);
  }
  return calls.reverse().slice(0, maxCalls);
}

function printedBy(statement: string): string {
  const values = callArguments(statement).filter((value) => !/^\w+=/.test(value));
  return values.length === 1 ? (values[0] as string) : `[${values.join(", ")}]`;
}

function statementsIn(report: string, language: Language): string[] {
  const lines = splitLines(report);
  const found: string[] = [];
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at] as string;
    const margin = lead.exec(line)?.[0].length ?? 0;
    const own = withoutComment(line.slice(margin), language);
    if (testHeader.test(own) || /^test\w*\(\)$/.test(own)) continue;
    if (!isCode(own)) {
      found.push(...codeInProse(line).filter(isCode));
      continue;
    }
    let statement = own;
    while (
      at + 1 < lines.length &&
      statement.length < maxCodeChars &&
      goesOn(statement, line, lines[at + 1] as string)
    ) {
      const next = (lines[++at] as string).replace(new RegExp(`^(?:\\s*\\.\\.\\. | {0,${margin}})`), "");
      statement += `\n${isInString(statement) ? next : withoutComment(next, language)}`;
    }
    found.push(statement);
  }
  return found.flatMap((statement) => splitTopLevel(statement, /;(?!\n)/)).filter(Boolean);
}

/** In backticks, or as the argument of `python -c` or `node -e`. */
function codeInProse(line: string): string[] {
  const [, , program] = /\b(?:python3? -c|node -[ep]) (["'])(.+)\1/.exec(line) ?? [];
  const spans = program ? [program.replaceAll('\\"', '"')] : (line.match(/(?<=`)[^`]+(?=`)/g) ?? []);
  // A bare `name()` only mentions a function.
  return spans.filter((span, at) => (program || at % 2 === 0) && /[(=]/.test(span) && !/^\w+\(\)$/.test(span));
}

function withoutComment(line: string, language: Language): string {
  return line.slice(0, commentStart(line, language)).trimEnd();
}

function isCode(line: string): boolean {
  if (!isStatement(line) && !assertStart.test(line) && !/^(await |new |\[\.\.\.)*[A-Za-z_$][\w$.]*[([]/.test(line))
    return false;
  let outside = maskStrings(line).replace(/[([{][^)\]}]*$/, "");
  for (let before = ""; before !== outside; )
    [before, outside] = [outside, outside.replace(/[([{][^()[\]{}]*[)\]}]/g, "§")];
  // Prose has words side by side, and ends its sentences.
  const parts = outside.replace(/^(?:from|import) [\w., ]+$|^for .*§/, "").split(codeWords);
  return !parts.some(
    (part) => /[\w§"],? +\p{L}|[.?!]$| -> /u.test(part.trim()) && !/^\w+(, \w+)+( =|$)/.test(part.trim()),
  );
}

const isInString = (code: string): boolean => (code.match(/"""|'''|`/g)?.length ?? 0) % 2 === 1;

/** Whether the next line is a part of the statement that began with `first`. */
function goesOn(statement: string, first: string, next: string): boolean {
  if (isInString(statement) || bracketDepth(statement) > 0) return true;
  const isBlock = /:$/.test(splitLines(statement)[0] ?? "");
  const isDeeper = next.trim() !== "" && (indentWidth(next) > indentWidth(first) || /^\s*\.\.\. +\S/.test(next));
  return (isBlock && isDeeper) || /^\s*\.[a-z]\w*\(/.test(next);
}
