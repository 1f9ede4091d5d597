import { type Claim, findClaims, unquoted } from "./claims.js";
import { createExample, type Example, type Outcome } from "./example.js";
import type { Request } from "./request.js";
import { callArguments, calleeName, isValue, normalizeCode } from "./syntax.js";

/** A place in the request where some code is shown. */
export interface Mention {
  readonly code: string;
  readonly setup?: readonly string[];
  readonly start: number;
  /** Where the text about it begins. */
  readonly end: number;
  /** The result that its syntax gives, such as the output below a doctest. */
  readonly shown?: Claim;
  readonly form: "prose" | "code" | "shell";
}

/** What a parser found from the start of a line, and the position of the next unread line. */
export interface ParsedLines {
  readonly mentions: readonly Mention[];
  readonly next: number;
}

/** What the request says about one mention. */
export interface Finding {
  readonly mention: Mention;
  readonly wanted?: Outcome;
  /** The current, possibly wrong, behavior. It must never become an example. */
  readonly seen: readonly Outcome[];
  /** Where the last claim about it ends. */
  readonly end: number;
}

const wantsAnError = /\b(?:should|must|expect\w*|better|instead)\b[^.\n]{0,80}(?:error|raise|throw|reject|exception)/i;

export function toFinding(request: Request, mention: Mention): Finding {
  const { text, language } = request;
  const after = text.slice(mention.end, request.documented(mention.start)?.doc?.[1]);
  const following = findClaims(after, language, calleeName(mention.code));
  const claims = mention.shown ? [mention.shown, ...following.claims] : following.claims;
  const end = mention.end + following.end;
  const [first] = claims;
  if (!first) return { mention, seen: [], end };
  const reading = first.stance === "stated" ? request.reading(mention.start, end, Boolean(first.sign)) : first.stance;
  const contrast = claims.find(({ stance }) => stance === "instead of" || stance === "not");
  const explicit = claims.find(({ stance, expects }) => stance === "wanted" && expects !== "no error");
  const isDocumented = request.documented(mention.start) !== undefined;
  let wanted: Outcome | undefined = explicit;
  if (reading === "wanted" && (isDocumented || !explicit)) wanted = first;
  // "Returns 3 instead of 4" reports a bug, unless the words before it ask for that behavior.
  if (contrast && !explicit && !isDocumented && !(reading === "wanted" && isAskedFor(request, mention)))
    wanted = contrast.stance === "instead of" || reading !== "wanted" ? contrast : undefined;
  if (wanted === contrast && contrast?.stance === "not" && request.kind !== "report") wanted = undefined;
  const seen = claims.filter((claim) => claim !== wanted && claim.stance !== "wanted");
  const crashes = seen.some(({ expects }) => expects === "error") && (reading === "seen" || request.kind === "report");
  const mayRaise = wantsAnError.test(text.slice(Math.max(0, mention.start - 200), end + 400));
  if (claims.some(({ expects }) => expects === "no error") || (crashes && !mayRaise))
    wanted ??= { expects: "no error" };
  return { mention, wanted, seen, end };
}

function isAskedFor({ text }: Request, { start }: Mention): boolean {
  return /\b(?:so that|such that|make|ensure|want|like|expect\w*)\b[^.]*$/i.test(
    text.slice(Math.max(0, start - 80), start),
  );
}

/** Turns a finding into an example. `seen` is all the current behavior that the request reports for its code. */
export function exampleFrom(
  request: Request,
  { mention, wanted }: Finding,
  seen: readonly Outcome[],
): Example | undefined {
  if (!wanted) return undefined;
  let { code } = mention;
  let { expects, expected } = wanted;
  const setup = [...(mention.setup ?? [])];
  if (mention.form === "shell") {
    if (expects === "error") return undefined;
    // "It should be 4" may refer to one number in the output.
    const isPart = expects === "value" && !/^["']/.test(expected ?? "") && seen.some((one) => one.expects === "output");
    if (isPart) return undefined;
    if (expects === "value") [expects, expected] = ["output", unquoted(expected ?? "")];
    return createExample({ language: "shell", setup, code, expects, expected });
  }
  const { language } = request;
  if (/^(?:print|console\.log)\(/.test(code) && expects === "value") {
    const [only, other] = callArguments(code);
    // A number that is printed may have been a string.
    if (only && !other && !/^-?\d/.test(expected ?? "")) code = only;
    else [expects, expected] = ["output", unquoted(expected ?? "")];
  }
  const tolerance = expects === "value" ? chooseTolerance(request, mention, expected ?? "", seen) : undefined;
  return createExample({ language, setup, code, expects, expected, ...(tolerance !== undefined && { tolerance }) });
}

function chooseTolerance(
  request: Request,
  { form }: Mention,
  expected: string,
  seen: readonly Outcome[],
): number | undefined {
  const rough = (value = "") =>
    normalizeCode(value).replace(/-?\d+(?:\.\d+)?(?:e-?\d+)?/g, (n) => Number(n).toFixed(5));
  // The bug may be as small as 3.0 for 3, or 0.30000000000000004 for 0.3.
  if (seen.some((one) => one.expects === "value" && rough(one.expected) === rough(expected))) return 0;
  if (form !== "prose" || seen.length > 0 || request.speaksOfRounding || !isValue(expected, request.language))
    return undefined;
  const digits = Math.max(0, ...(expected.match(/(?<=\d\.)\d+/g) ?? []).map(({ length }) => length));
  return digits >= 2 && digits < 6 ? Number(`5e-${digits + 1}`) : undefined;
}
