import type { TroupeError } from "../../../util/errors.js";

/** Wordings that mean an overflow under any status. */
const overflowPhrases =
  /context[_ ](length|size|window|limit)|context (is )?too (small|long)|maximum context|exceeds? (the )?(available )?context|(prompt|input) is too long|too many (input )?tokens|input token count.*exceeds|n_keep.*n_ctx|maximum prompt length|prompt exceeds max/i;
/** In a 400, any wording counts that names a size and says that it is too much. */
const sizeWords =
  /\btokens\b|token (limit|count)|(input|prompt|sequence|messages?|text)[_ ](tokens?|length|(is |are )?too)|model_len|string too long|上下文|长度|输入/i;
const tooMuchWords =
  /exceed|too (long|large|many|big|high)|(longer|larger|greater|more|higher) than|(less|fewer|lower|smaller) than|at most|<=|\brange\b|\bbetween\b|\babove\b|\bover\b|\b(maximum|limit)\b|\d > \d|超/i;
const outputCapNames = /\bmax[_ ]?(completion|output|new)?[_ ]?tokens?\b|(completion|output) tokens/i;
const otherCapFaults =
  /below minimum|budget_tokens|(un|not |n't )(support|known|recogni|permitted|allowed\W*$)|use \W?max_/i;
/** A smaller number in such an error is more likely to be a code or a part of a name. */
const minOutputCap = 256;

export function isOverflow(status: number, words: string, body: string): boolean {
  if (status === 413 || overflowPhrases.test(body)) return true;
  if (status !== 400 && status !== 422) return false;
  return isAboutOutputCap(words) || (sizeWords.test(words) && tooMuchWords.test(words) && !otherCapFaults.test(words));
}

function isAboutOutputCap(words: string): boolean {
  return outputCapNames.test(words) && tooMuchWords.test(words) && !otherCapFaults.test(words);
}

/** The figures of an overflow error. `sentCap` is the request's cap on the output. */
export function readOverflow(message: string, sentCap: number | undefined): NonNullable<TroupeError["overflow"]> {
  const words = message.replace(/(\d),(?=\d{3})/g, "$1");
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
  const isOfWindow = window !== undefined || promptTokens !== undefined || /context|prompt|input/i.test(words);
  return { window, promptTokens, outputLimit: isOfWindow ? undefined : outputLimitIn(words, sentCap) };
}

/** The largest number below the cap that was sent. If the error has none, half of that cap. */
function outputLimitIn(words: string, sentCap = Infinity): number | undefined {
  if (!isAboutOutputCap(words)) return undefined;
  const numbers = (words.match(/(?<![\w.<-])\d+(?![\w>-]|\.\d)/g) ?? []).map(Number);
  const limits = numbers.filter((each) => each >= minOutputCap && each < sentCap && each !== 400 && each !== 422);
  if (limits.length > 0) return Math.max(...limits);
  return Number.isFinite(sentCap) ? Math.floor(sentCap / 2) : undefined;
}
