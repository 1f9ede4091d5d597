import type { LlamaModel, Token, TokenBias } from "node-llama-cpp";
import type { LoadedModel } from "./model.js";

/** A reply is in a loop when it ends in this many copies of one passage, filling at least `loopLength` characters. */
const loopCopies = 4;
const loopLength = 160;
const maxPassageLength = 600;
const certain = { logit: 100 };

/**
 * Small models seldom end a list or a string by themselves. A bound in the grammar would forbid long, valid answers,
 * so this follows the JSON as it is written, and favours the closing tokens once the reply is in a loop. The grammar
 * still decides where closing is allowed. A reply that is merely long is never closed: that would hide a cut.
 */
export class RepetitionGuard {
  /** True once a loop has been ended. */
  intervened = false;
  readonly #model: LoadedModel;
  #text = "";
  /** The nesting after each character. A string counts as a level. */
  readonly #depths: number[] = [];
  #depth = 0;
  #inString = false;
  #escaped = false;
  /** The level that holds a loop, until it is closed. */
  #loopDepth?: number;

  constructor(model: LoadedModel) {
    this.#model = model;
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
  bias(): TokenBias {
    const { runtime, weights } = this.#model;
    const bias = new runtime.library.TokenBias(weights.tokenizer);
    if (this.#loopDepth === undefined) return bias;
    this.intervened = true;

    const { quote, brackets, continuers } = findPunctuation(weights);
    for (const token of continuers) bias.set(token, { logit: -certain.logit });
    if (this.#depth === this.#loopDepth && !this.#escaped) {
      for (const token of this.#inString ? quote : brackets) bias.set(token, certain);
    }
    return bias;
  }

  #follow(character: string): void {
    if (!this.#inString) {
      this.#inString = character === '"';
      if ('"[{'.includes(character)) this.#depth++;
      else if ("]}".includes(character)) this.#depth--;
    } else if (this.#escaped) this.#escaped = false;
    else if (character === "\\") this.#escaped = true;
    else if (character === '"') {
      this.#inString = false;
      this.#depth--;
    }
  }

  #findLoop(): number | undefined {
    for (let period = 1; period <= maxPassageLength; period++) {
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

function findPunctuation(weights: LlamaModel): Punctuation {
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
