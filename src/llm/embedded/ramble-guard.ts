import type { LlamaModel, Token, TokenBias } from "node-llama-cpp";
import type { LoadedModel } from "./model.js";

/** A reply is in a loop when it ends in this many copies of one passage, filling at least `loopLength` characters. */
const loopCopies = 4;
const loopLength = 160;
const longestPassage = 600;
/** A limit below this leaves no room to finish in good order, so the reply is simply cut off. */
const leastLimit = 256;
/** While finishing, each string that is still required gets this many characters. */
const hurriedStringLength = 40;
const certain = { logit: 100 };

/**
 * Small models seldom end a list or a string by themselves. A bound in the grammar would forbid long, valid answers,
 * so this follows the JSON as it is written, and favours the closing tokens once the reply is in a loop or has used
 * three quarters of its limit. The grammar still decides where closing is allowed.
 */
export class RambleGuard {
  /** True once the nearness of the limit has changed the reply. */
  hurried = false;
  readonly #model: LoadedModel;
  readonly #hurryAt: number;
  #text = "";
  /** The nesting after each character. A string counts as a level. */
  readonly #depths: number[] = [];
  #depth = 0;
  #stringStart?: number;
  #escaped = false;
  /** The level that holds a loop, until it is closed. */
  #loopDepth?: number;

  constructor(model: LoadedModel, maxTokens: number) {
    this.#model = model;
    this.#hurryAt = maxTokens < leastLimit ? Number.POSITIVE_INFINITY : maxTokens * 0.75;
  }

  read(piece: string): void {
    for (const character of piece.split("")) {
      this.#follow(character);
      this.#text += character;
      this.#depths.push(this.#depth);
      if (this.#loopDepth !== undefined && this.#depth < this.#loopDepth) this.#loopDepth = undefined;
    }
    this.#loopDepth ??= this.#findLoop();
  }

  /** The bias for the next token. */
  bias(tokensWritten: number): TokenBias {
    const { runtime, weights } = this.#model;
    const bias = new runtime.library.TokenBias(weights.tokenizer);
    const hurry = tokensWritten >= this.#hurryAt && this.#depth > 0;
    this.hurried ||= hurry;
    if (!hurry && this.#loopDepth === undefined) return bias;

    const { quote, brackets, continuers } = punctuationOf(weights);
    for (const token of continuers) bias.set(token, { logit: -certain.logit });
    const inLoop = this.#depth === this.#loopDepth;
    if (this.#stringStart === undefined) {
      if (hurry || inLoop) for (const token of brackets) bias.set(token, certain);
    } else if (!this.#escaped && (inLoop || (hurry && this.#text.length - this.#stringStart > hurriedStringLength))) {
      for (const token of quote) bias.set(token, certain);
    }
    return bias;
  }

  #follow(character: string): void {
    if (this.#stringStart === undefined) {
      if (character === '"') this.#stringStart = this.#text.length;
      if ('"[{'.includes(character)) this.#depth++;
      else if ("]}".includes(character)) this.#depth--;
    } else if (this.#escaped) this.#escaped = false;
    else if (character === "\\") this.#escaped = true;
    else if (character === '"') {
      this.#stringStart = undefined;
      this.#depth--;
    }
  }

  #findLoop(): number | undefined {
    for (let period = 1; period <= longestPassage; period++) {
      const span = Math.max(period * loopCopies, loopLength);
      if (span > this.#text.length) break;
      if (this.#text.endsWith(this.#text.slice(-span, -period))) return Math.min(...this.#depths.slice(-period));
    }
    return undefined;
  }
}

interface Punctuation {
  readonly quote: Token[];
  readonly brackets: Token[];
  /** Tokens such as `",` that end one item and ask for the next, leaving no moment at which to close the list. */
  readonly continuers: Token[];
}

const punctuation = new WeakMap<LlamaModel, Punctuation>();

function punctuationOf(weights: LlamaModel): Punctuation {
  let found = punctuation.get(weights);
  if (found === undefined) {
    const vocabulary = weights.fileInfo.metadata.tokenizer.ggml.tokens;
    const matching = (pattern: RegExp): Token[] =>
      vocabulary.flatMap((text, id) => (pattern.test(text) ? [id as Token] : []));
    found = { quote: matching(/^"$/), brackets: matching(/^[\]}]$/), continuers: matching(/["\]}].*,/) };
    punctuation.set(weights, found);
  }
  return found;
}
