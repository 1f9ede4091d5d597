import type { Language, Outcome } from "./example.js";
import { afterCall, inLanguage, isValue, maxCodeChars, valueAt, variablesIn } from "./syntax.js";

/** What a text says that some code does. "stated" could be either the wanted behavior or the bug. */
export interface Claim extends Outcome {
  readonly stance: "wanted" | "seen" | "stated" | "instead of" | "not";
  /** Set if it follows a sign such as `=>`, and no verb. */
  readonly sign?: string;
}

const maxClaimDistance = 400;
const adverbs = "(?:(?:always|instead|really|just|still|simply|now|then|also|actually|clearly|obviously|have) )*";
const modal = `(?:should|must|shall|ought to|(?:needs?|has|supposed|meant|expected|(?:expect(?:ed)?|want|like) (?:it|this|that)) to) ${adverbs}`;
const resultVerbs =
  "(?:return(?:ed)?|given?(?: back| me)?|be(?:en| equal to)?|equal|yield|produce|evaluate to|result in|output|print|show|get|come out as)";
const noun = "(?:return value|value|result|output|answer|behaviou?r)";
const sign =
  /^[ \t`*;]{0,40}(?:\n[ \t]{0,40}(?=#|\/\/|[-=]+>|[➞→]))?(?:(?:#|\/\/) ?)?(={1,3}>|-{1,2}>|[➞→⇒⟶➔➜↦]|={1,3}|(?<=#|# |\/\/|\/\/ )|:|\|(?= `[^`|]+` \|\n| `[^`|]+` \|$))/;
const cues = new RegExp(
  `\\b(?:${[
    `(?<safe>(?:should|must)(?: not|n['’]t| never) (?:raise|throw|crash|fail|hang))`,
    `(?<denied>(?:not|never|\\w+n['’]t) (?:${resultVerbs}|raise|throw)(?<!never return))`,
    `(?<wantedError>${modal}(?:raise|throw|fail with|reject with)d?)`,
    `(?<wanted>${modal}${resultVerbs}|(?:expect(?:ed|ing|s)?|want(?:ed)?|desired)(?: ${noun})?(?: (?:is|was|to get|to see)|[:*\\s]+(?:it )?(?:returns|gives))?(?! (?:it|this|that|to)\\b)|(?:correct|right) ${noun}(?: is| would be)?)`,
    "(?<instead>(?:instead of|rather than)(?: the (?:expected|correct)| returning| giving| printing| raising| throwing)?)",
    "(?<not>not)",
    "(?<crash>crash(?:es|ed)?|fails with|failed with|dies|blows up|raised|threw|hangs|never (?:returns|ends|finishes|terminates)|(?:loops|runs|recurses) forever|(?:infinite|endless) (?:loop|recursion)|overflows the stack|Traceback)",
    "(?<error>raises|throws|will (?:raise|throw)|(?:to )?(?:raise|throw))",
    `(?<seen>got|(?:I|we) (?:get|see)|says|comes (?:out|back) as|gave|returned|printed|(?:actual|observed|current|received)(?: ${noun})?(?: is| was)?)`,
    `(?<stated>returns|gives(?: back| me)?|yields|produces|evaluates to|results in|outputs|prints|shows|equals|is(?: equal to)?|(?:will|would|to) ${resultVerbs}|return|give|output|result)`,
  ].join("|")})\\b`,
  "gi",
);
/** Words that may come between some code and a claim about that code. */
const linkingWords =
  /^(?:[^\p{L}\d]|\b(?:it|this|that|which|but|and|so|yet|while|whereas|when|where|though|although|however|instead|the|i|we|d|would|have|was|is|s|am|call|function|command|script|result|output|answer|value|return|behaviou?r|of course|actually|clearly|obviously|really|currently|now|today|still|just|wrongly|incorrectly|correctly|think|believe|here|expected|what|goes into an?)\b)*$/iu;
const otherCase = /\b(?:for|if|unless|otherwise|given|empty|else|other|when(?! (?:it|I|we|the result)\b))\b/i;
/** After a value, any other word changes its meaning: "3 items", "0 for an empty list", "1 or 2". */
const valueEnd =
  /^(?:[`*]*[ \t]*(?:$|\n|[;!?)|#—–✓✗←]|\/\/|<-|- |"""|'''|\*\/|\.(?![\w.])|,(?! ?[-\d"'[(])|\((?!or\b))|[`*]* +(?:but|instead|rather|not|and(?! [-\d"'[(])|because|since|as|which|while|whereas|where|when(?= it| I)|now|today|here|though|although|however|again|too|expected|so)\b)/i;
const errorName = /^(?:\w+\.)*((?:[A-Z]\w*)?(?:Error|Exception)|StopIteration|SystemExit)\b/;
const phrases = { list: "[]", array: "[]", string: '""', tuple: "()", dict: "{}", dictionary: "{}", object: "{}" };

/** The error that a traceback ends with, and the length of the traceback. */
export function findTraceback(text: string): { name: string; end: number } | undefined {
  const start = text.slice(0, 4 * maxCodeChars);
  const margin = /^[ \t]*(?=Traceback \(most)/.exec(start)?.[0].length;
  if (margin === undefined) return undefined;
  const last = new RegExp(`\\n[ \\t]{0,${margin}}(?:\\w+\\.)*([A-Za-z]\\w*).*`).exec(start);
  return last ? { name: last[1] ?? "", end: last.index + last[0].length } : undefined;
}

/** Parses a piece of output as a value, an error or printed text. */
export function parseOutcome(output: string, language: Language): Outcome {
  const name = findTraceback(output)?.name ?? errorName.exec(output.replace(/^Uncaught /, ""))?.[1];
  if (name) return { expects: "error", expected: name };
  return isValue(output, language)
    ? { expects: "value", expected: inLanguage(output, language) }
    : { expects: "output", expected: output };
}

/** The value, error or output that a text begins with. */
function outcomeAt(text: string, language: Language): (Outcome & { end: number }) | undefined {
  const lead = /^[\s:*=]{0,60}(?:(?:the|an?) (?:value|string|list|number|tuple|array|integer) )?/.exec(text)?.[0] ?? "";
  const rest = text.slice(lead.length, lead.length + maxCodeChars);
  const [block, content] = /^```\w*\n([\s\S]*?)\n[ \t]*```/.exec(rest) ?? [];
  if (block && content) {
    const isCode = /^\s*(?:>>>|\$ |> |assert|import |from )|^[a-z_][\w.]*\(/.test(content);
    return isCode ? undefined : { ...parseOutcome(content.trim(), language), end: lead.length + block.length };
  }
  const error = /^(?:an? )?`?/.exec(rest)?.[0] ?? "";
  const [thrown, name] = errorName.exec(rest.slice(error.length)) ?? [];
  if (thrown) return { expects: "error", expected: name, end: lead.length + error.length + thrown.length };
  const [empty, kind] = /^(?:an|the) empty (list|array|string|tuple|dict|dictionary|object)\b/.exec(rest) ?? [];
  const [ticked, inner] = /^`([^`\n]+)`/.exec(rest) ?? [];
  const written = empty ?? ticked ?? valueAt(rest, language);
  const after = rest.slice(written?.length);
  if (!written || !valueEnd.test(after) || /^.{0,12}\b(?:any order|or so|roughly)/.test(after)) return undefined;
  if (inner && /^[a-z_][\w.]*\(|^(?:int|str|float|bool|list|dict|number|string)$/.test(inner)) return undefined;
  const value = kind ? phrases[kind as keyof typeof phrases] : (inner ?? written);
  return { ...parseOutcome(value, language), end: lead.length + written.length };
}

/** The position where the text starts to talk about other code. */
function nextSubject(text: string, language: Language): number {
  for (const { 0: found, index } of text.matchAll(
    /\n[ \t]*(?:>>>|\$ |def |function )|"""|'''|\bInput\b|\w\((?!s?\))/g,
  )) {
    if (!found.endsWith("(")) return index;
    const end = afterCall(text, index + 1);
    if (end === undefined || variablesIn(text.slice(index + 1, end), language).length === 0) return index;
  }
  return text.length;
}

function isAboutIt(gap: string, name: string): boolean {
  const sentence = gap.split(/[.!?]\s|\n/).at(-1) ?? "";
  const clause = sentence.split(/ (?:but|when|where|whereas|while|although|though) |[,;:]|(?<!\w)\(/).at(-1) ?? "";
  return !otherCase.test(sentence) && linkingWords.test(clause.replace(name, ""));
}

/** The claims that follow some code, up to the next piece of code. `name` is what the code calls. */
export function findClaims(after: string, language: Language, name = ""): { claims: Claim[]; end: number } {
  const claims: Claim[] = [];
  let end = 0;
  const [lead, symbol] = sign.exec(after) ?? [];
  // In "f(2) = 1 + 2 = 3", the last part is the result.
  const signed =
    lead &&
    lead + (/^(?:[\d (.]{1,40}[-+*/^][\d ()+*/^.-]{1,80}=){1,3}/.exec(after.slice(lead.length, 300))?.[0] ?? "");
  const first = signed === undefined ? undefined : outcomeAt(after.slice(signed.length), language);
  if (signed !== undefined && first) {
    end = signed.length + first.end;
    claims.push({ stance: "stated", sign: symbol || "#", expects: first.expects, expected: first.expected });
  }
  while (claims.length < 4) {
    const next = nextClaim(after.slice(end), language, name, claims.length === 0);
    if (!next) break;
    claims.push(next.claim);
    end += next.end;
  }
  return { claims, end };
}

function nextClaim(text: string, language: Language, name: string, isFirst: boolean) {
  const near = text.slice(0, maxClaimDistance);
  const own = near.slice(0, nextSubject(near, language));
  const late =
    /^[^.\n]{0,20}?\b(?:where|whereas|when|but|while) (.{1,200}?) (?:is|was|would be) (?:expected|correct|right)\b/.exec(
      own,
    );
  if (late?.[1]) {
    const outcome = outcomeAt(late[1], language);
    if (outcome) return makeClaim("wanted", outcome, late[0].length);
  }
  for (const { 0: cue, index, groups = {} } of own.matchAll(cues)) {
    const [kind] = Object.entries(groups).find(([, matched]) => matched) ?? [];
    const gap = own.slice(0, index);
    const end = index + cue.length;
    const trace = cue === "Traceback" && findTraceback(text.slice(text.lastIndexOf("\n", index) + 1));
    if (trace)
      return makeClaim("seen", { expects: "error", expected: trace.name }, gap.lastIndexOf("\n") + 1 + trace.end);
    if (kind === "denied" || !isAboutIt(gap, name)) continue;
    // In a later sentence, a plain verb is more likely to describe the function than this call.
    const stance = isFirst && !/[.\n]/.test(gap.replace(/^`?\n[ \t]*(?:#|\/\/)?/, "")) ? "stated" : "seen";
    const rest = text.slice(end);
    if (kind === "safe") return makeClaim("wanted", { expects: "no error" }, end);
    if (kind === "crash" || kind === "error" || kind === "wantedError") {
      const [named = "", expected = ""] = /^(?: with)?:? (?:an? )?`?(?:\w+\.)*([A-Z]\w*)/.exec(rest) ?? [];
      if (/^`? (?:if|when|for|on|unless)\b(?! it should)/.test(rest.slice(named.length)) && gap.trim().length > 1)
        continue;
      const how = kind === "crash" ? "seen" : kind === "error" ? stance : "wanted";
      return makeClaim(how, { expects: "error", expected }, end + named.length);
    }
    const outcome = outcomeAt(rest, language);
    if (!outcome || ((kind === "not" || kind === "instead") && gap.length > 80)) continue;
    const how = kind === "instead" ? "instead of" : kind === "stated" ? stance : (kind as Claim["stance"]);
    const isPrinted = /print/i.test(cue) && outcome.expects === "value";
    const printed = { expects: "output", expected: unquoted(outcome.expected ?? "") } as const;
    return makeClaim(how, isPrinted ? printed : outcome, end + outcome.end);
  }
  return undefined;
}

function makeClaim(
  stance: Claim["stance"],
  { expects, expected }: Outcome,
  end: number,
): { claim: Claim; end: number } {
  return { claim: { stance, expects, expected }, end };
}

export function unquoted(value: string): string {
  return /^["']/.test(value) ? value.slice(1, -1).replaceAll("\\n", "\n") : value;
}
