import type { TroupeError } from "../../../util/errors.js";

/** Wordings that mean an overflow under any status. */
const overflowPhrases =
  /context[_ ](length|size|window|limit)|context (is )?too (small|long)|maximum context|exceeds? (the )?(available )?context|(prompt|input) is too long|too many input tokens|input token count.*exceeds|n_keep.*n_ctx|maximum prompt length|prompt exceeds max/i;
/** In a 400, any wording counts that names a size and says that it is too much. */
const sizeWords =
  /\btokens\b|token (limit|count)|(input|prompt|sequence|messages?|text)[_ ](tokens?|length|(is |are )?too)|model_len|\b(content|text|input|output|arguments)\W+string too long|上下文|长度|输入/i;
const tooMuchWords =
  /exceed|too (long|large|many|big|high)|(longer|larger|greater|more|higher) than|(less|fewer|lower|smaller) than|at most|<=|\brange\b|\bbetween\b|\babove\b|\bover\b|\b(maximum|limit)\b|\d > \d|\[\d+, ?\d+\]|超/i;
const outputCapParameter = /\bmax_?(completion|output|new)?_?tokens?\b/i;
const outputCapWords = /\bmax(imum)? (completion |output |new )?tokens?\b|(completion|output) tokens/i;
/** "Input should be" is how pydantic speaks of any value. */
const promptWords = /\b(prompt|messages)\b|\binput(?! should| validation)|tokens in (the )?request/i;
const otherCapFaults =
  /below minimum|budget_tokens|(un|not |n't )(support|known|recogni|permitted|allowed\W*$)|use \W?max_/i;
/** A smaller number in such an error is more likely to be a code or a part of a name. */
const minFigure = 256;

export function isOverflow(status: number, words: string, body: string): boolean {
  if (status === 413 || overflowPhrases.test(body)) return true;
  // A busy server may say this of all its requests together.
  if (status !== 503 && /too many tokens/i.test(body)) return true;
  if (status !== 400 && status !== 422) return false;
  return isAboutOutputCap(words) || (sizeWords.test(words) && tooMuchWords.test(words) && !otherCapFaults.test(words));
}

function isAboutOutputCap(words: string): boolean {
  const namesCap = outputCapParameter.test(words) || outputCapWords.test(words);
  return namesCap && tooMuchWords.test(words) && !otherCapFaults.test(words);
}

/** The figures of an overflow error. `sentCap` is the request's cap on the output. */
export function readOverflow(message: string, sentCap: number | undefined): NonNullable<TroupeError["overflow"]> {
  const words = message.replace(/(?<!\[\d*)(\d),(?=\d{3}(?!\d))/g, "$1");
  const numberIn = (...patterns: RegExp[]): number | undefined =>
    patterns.map((pattern) => Number(pattern.exec(words)?.[1])).find((found) => found > 0);
  const window = numberIn(
    /context (?:length|size|window)(?: is| of)?(?: only)? \(?(\d+)/i,
    /> (\d+) maximum/,
    /\d \+ \d+ > (\d+)/,
    /n_ctx\W+(\d+)/,
    /prompt length is (\d+)/,
    /Limit (\d+), Requested/,
    /tokens allowed \((\d+)/,
    /max_model_len[\w= ]*?\W(\d+)/,
    /input length should be \[\d+, (\d+)/,
    /(?:token|configured) limit(?::| of) (\d+)/,
    /(\d+) maximum context/,
  );
  const promptTokens = numberIn(
    /(\d+) in (?:the|your) (?:messages|prompt)/,
    /resulted in (\d+)/,
    /too long: (\d+)/,
    /(\d+) \+ \d+ > \d/,
    /(?:request|prompt) contains (\d+)/i,
    // vLLM's "at least" is only the least that would not fit.
    /(?<!at least |\d)(\d+) input tokens/,
    /(?:token count|input) \((\d+)/,
  );
  if (window !== undefined) return { window, promptTokens };
  const outputLimit = promptTokens === undefined ? outputLimitIn(words, sentCap) : undefined;
  if (outputLimit !== undefined) return { outputLimit };
  // In any other wording, the window is the number after the word for a limit, and the prompt is a larger one.
  const isInTokens = /tokens?\b/i.test(words) && !/bytes|characters|string/i.test(words);
  const limit = isInTokens ? numberIn(/(?:limit|maximum|max_\w+_len|context_window|<=)[^\d.]{0,30}(\d{3,8})\b/i) : 0;
  if (!limit || limit === sentCap) return { promptTokens };
  return { window: limit, promptTokens: promptTokens ?? figuresIn(words, sentCap).find((each) => each > limit) };
}

/** The numbers that may be counts of tokens, other than the cap that was sent. */
function figuresIn(words: string, sentCap: number | undefined): number[] {
  return [...words.matchAll(/(?<![\w.<-])(\d{1,8})(?![\w>-]|\.\d)( \(exclusive)?/g)]
    .map(([, digits, isExclusive]) => Number(digits) - (isExclusive ? 1 : 0))
    .filter((each) => each >= minFigure && ![sentCap, 400, 422].includes(each));
}

/** The largest number below the cap that was sent. If the error names the parameter and no number, half of that cap. */
function outputLimitIn(words: string, sentCap = Infinity): number | undefined {
  if (!isAboutOutputCap(words) || promptWords.test(words)) return undefined;
  const figures = figuresIn(words, sentCap);
  const limits = figures.filter((each) => each < sentCap);
  if (limits.length > 0) return Math.max(...limits);
  const mayHalve = figures.length === 0 && Number.isFinite(sentCap) && !/context/i.test(words);
  return mayHalve && outputCapParameter.test(words) ? Math.floor(sentCap / 2) : undefined;
}
