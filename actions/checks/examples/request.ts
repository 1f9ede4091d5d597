import type { Language } from "./example.js";
import { afterBracket, splitTopLevel } from "./syntax.js";

/** A function whose signature appears in the request. */
export interface Signature {
  readonly name: string;
  readonly parameters: readonly string[];
  readonly at: number;
  /** Where its docstring or its comment begins and ends, if it has one. */
  readonly doc?: readonly [number, number];
}

/** Whether the text around a statement marks it as the wanted behavior, as the bug, or as neither. */
export type StatementIntent = "wanted" | "seen" | "unsure";

const signaturePatterns =
  /\b(?:def|function) +([\w$]+) ?\(|\b(?:const|let) ([\w$]+) = (?:async )?\((?=[^()\n]{0,200}\)[^=\n]{0,40}=>)/g;
const maxSignatures = 200;
const strongBugWords = /\b(?:bug|buggy|regression|currently|today|at the moment|right now|actual|reproduce)\b/i;
const bugWords =
  /\b(?:fix|wrong(?:ly)?|incorrect(?:ly)?|broken?|breaks|crash\w*|fail(?:s|ed|ing)|unexpected\w*|off.by.one|(?:is|are) off|instead of|problem:|no longer|(?:does|do|is)(?: not|n['’]t) (?:work|right|correct))/i;
const featureWords =
  /\b(?:write|implement|create|build|complete|add|define|(?:a|an|the following) (?:\w+ )?(?:function|program|class|script|tool|command))\b/i;
const markers = new RegExp(
  [
    "(?<wanted>\\b(?:expect\\w*|desired|wanted|want|would like|after(?:wards| (?:the|this|your) (?:fix|change))|once fixed|so that|such that|make(?: sure| it so)|make(?= `?$)|ensure|correct (?:behaviou?r|output|result)|propos\\w+)\\b|^\\W*after\\W*$)",
    "(?<should>\\b(?:should|must)\\b)",
    "(?<seen>\\b(?:currently|current behaviou?r|today|right now|at (?:the moment|present)|so far|since|because|actual(?:ly)?|observed|but|however|yet|wrong(?:ly)?|incorrectly|reproduce|happens|I (?:get|got|see)|used to|previously)\\b|^\\W*(?:before|now)\\W*$)",
  ].join("|"),
  "gim",
);
const complaintWords =
  /^[^\n]{0,40}?(?:\b(?:wrong|incorrect|bug|currently|today|now|at (?:the moment|present)|so far|unexpected|not (?:right|correct|what))\b|[✗❌])/i;

/** A request, with facts about its whole text. */
export class Request {
  readonly text: string;
  readonly language: Language;
  readonly signatures: readonly Signature[];
  /** A bug report shows wrong behavior, so its examples are not necessarily the wanted results. */
  readonly kind: "report" | "specification" | "unknown";
  readonly speaksOfRounding: boolean;
  readonly speaksOfPrinting: boolean;

  constructor(text: string, language: Language) {
    this.text = text
      .replace(/^\uFEFF/, "")
      .replace(/\r\n?/g, "\n")
      .replaceAll("\u00a0", " ");
    this.language = language;
    this.signatures = findSignatures(this.text);
    this.speaksOfRounding = /\b(?:round|decimal|precision|truncat|cents?\b)/i.test(text);
    this.speaksOfPrinting = /\b(?:prints?|logs)\b(?!\()/i.test(text);
    // A docstring may mention invalid input, and a name may contain any word.
    let [prose, at] = ["", 0];
    for (const { doc } of this.signatures)
      if (doc && doc[0] >= at) [prose, at] = [prose + this.text.slice(at, doc[0]), doc[1]];
    prose += this.text.slice(at);
    const isOrder = /^\W{0,20}(?:please )?(?:write|implement|create|build|complete|add)\b/i.test(prose);
    const isReport = strongBugWords.test(prose) || (!isOrder && bugWords.test(prose));
    this.kind = isReport
      ? "report"
      : featureWords.test(prose) || this.signatures.some(({ doc }) => doc)
        ? "specification"
        : "unknown";
  }

  /** The function whose documentation contains this position. */
  documented(at: number): Signature | undefined {
    return this.signatures.find(({ doc }) => doc && doc[0] <= at && at < doc[1]);
  }

  /** How to interpret a plain statement, such as "f(1) returns 3", between these positions. */
  reading(start: number, end: number, isSigned: boolean): StatementIntent {
    if (this.documented(start)) return "wanted";
    const rest = this.text.slice(end, end + 80);
    // In a specification, "the input is odd" may be the reason for the result.
    if (
      complaintWords.test(rest) ||
      (this.kind !== "specification" && /^[^\n]{0,40}?(?:\?|\b(?:too|odd|strange|weird|why|sense)\b)/.test(rest))
    )
      return "seen";
    const lines = this.text.slice(Math.max(0, start - 1000), start).split("\n");
    const sentence =
      lines
        .pop()
        ?.split(/[.!?;]\s/)
        .at(-1) ?? "";
    // The nearest line of prose counts if it is a heading or introduces what follows.
    const above = lines.findLast((line) => /^#+ \w|:[*_ ]*$|^\*\*.*\*\*$|^[A-Z][a-z]* [^(]*\.$/.test(line.trim()));
    const label = above?.trim().endsWith(".") ? "" : (above?.split(/[.!?]\s/).at(-1) ?? "");
    const own = [...sentence.matchAll(markers)].at(-1)?.groups;
    const marker = own ?? [...label.matchAll(markers)].at(-1)?.groups;
    const isContrast = /^(?:but|however|yet)$/i.test(marker?.seen ?? "");
    if (marker?.seen && !(isContrast && this.kind === "specification")) return "seen";
    if (marker?.wanted || this.kind === "specification") return "wanted";
    // "It should sort, and does not:" introduces the bug, and "It should give:" the wanted behavior.
    if (marker?.should && !own && /\b(?:should|must)(?: \w+){1,4}:\W*$/.test(label) && !/n['’o]t\b/.test(label))
      return /(?:be|give|return|print|show|get|this|follows|so|hold|pass):\W*$/.test(label) ? "wanted" : "unsure";
    if (this.kind === "unknown" && (isSigned || /\bexamples?\b|\be\.g\./i.test(label + sentence))) return "wanted";
    return "unsure";
  }
}

function findSignatures(text: string): Signature[] {
  const signatures: Signature[] = [];
  let tried = 0;
  for (const { 0: head, 1: declared, 2: assigned, index: at } of text.matchAll(signaturePatterns)) {
    if (++tried > maxSignatures) break;
    const open = at + head.length - 1;
    const end = afterBracket(text, open);
    if (end === undefined) continue;
    const parameters = splitTopLevel(text.slice(open + 1, end - 1), /,/).flatMap((part) => /^[\w$]+/.exec(part) ?? []);
    // "The function f(1) returns 3" is no signature.
    if (/^\s*[\d"'[-]/.test(text.slice(open + 1, end))) continue;
    signatures.push({ name: declared ?? assigned ?? "", parameters, at, doc: findDocRange(text, at, end) });
  }
  return signatures;
}

function findDocRange(text: string, start: number, end: number): [number, number] | undefined {
  const [opening, quotes] =
    /^[^\n]*:\s*(?:(?:import |from |#).*\s+)*r?("""|''')/.exec(text.slice(end, end + 300)) ?? [];
  if (opening && quotes) {
    const close = text.indexOf(quotes, end + opening.length);
    return [end + opening.length, close < 0 ? text.length : close];
  }
  const before = text.slice(Math.max(0, start - 4000), start).replace(/(?:export |default |async )+$/, "");
  const comment = before.trimEnd().endsWith("*/") ? before.lastIndexOf("/*") : -1;
  return comment < 0 ? undefined : [Math.max(0, start - 4000) + comment, start];
}
