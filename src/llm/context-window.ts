import { capabilitiesOf } from "../config/api-types.js";
import type { LlmSettings } from "../config/schema.js";
import { TroupeError } from "../util/errors.js";
import { clip } from "../util/text.js";
import { countCommonParts, type PromptPart } from "./chat.js";
import { estimatePages } from "./pdf.js";
import { PrefixCache } from "./prefix-cache.js";
import type { ChatFile, ToolSpec } from "./provider.js";

export interface Fitted {
  readonly parts: readonly PromptPart[];
  readonly maxTokens: number | undefined;
  readonly estimate: number;
  readonly dropped: number;
  /** Estimated tokens that go along with the parts, such as the list of tools. */
  readonly overhead: number;
}

export const leftOutNote = "[Older messages were left out here for lack of room.]";

const defaultAnswerTokens = 4096;
const minAnswerTokens = 64;
const minToolOutputLength = 400;
const tokensPerImage = 1000;
/** A page is commonly given to a model twice: as its text, and as an image. */
const tokensPerPage = 1000 + tokensPerImage;

/** A rough count that needs no tokenizer. If the server counts more, see `ContextWindow.refit`. */
export function estimateTokens(parts: readonly PromptPart[]): number {
  const tokensIn = (text?: string): number => (text === undefined ? 0 : Math.ceil(Buffer.byteLength(text) / 4) + 4);
  let sum = 0;
  for (const { content, cue, images, files, toolCalls = [], extra } of parts) {
    sum += tokensIn(content) + tokensIn(cue) + (images?.length ?? 0) * tokensPerImage;
    if (files) sum += estimateFiles(files);
    for (const call of toolCalls) sum += tokensIn(call.name + call.arguments) + tokensIn(call.result);
    for (const field of Object.values(extra ?? {})) if (typeof field === "string") sum += tokensIn(field);
  }
  return sum;
}

export function estimateFiles(files: readonly ChatFile[]): number {
  return files.reduce((sum, file) => sum + estimatePages(file) * tokensPerPage, 0);
}

export function estimateTools(tools: readonly ToolSpec[] = []): number {
  return tools.length === 0 ? 0 : estimateTokens([{ role: "system", content: JSON.stringify(tools) }]);
}

/** A linked list, newest first, so that the cached sizes of a conversation can share it. */
interface Indexes {
  readonly index: number;
  readonly earlier: Indexes | undefined;
}

interface PromptSize {
  readonly tokens: number;
  readonly droppableTokens: number;
  /** The parts that may not be dropped. */
  readonly required?: Indexes;
}

const sizeCaches = new WeakMap<object, PrefixCache<PromptPart, PromptSize>>();

function measure(parts: readonly PromptPart[], cacheOwner: object): PromptSize {
  const cache = sizeCaches.get(cacheOwner) ?? new PrefixCache<PromptPart, PromptSize>(countCommonParts);
  sizeCaches.set(cacheOwner, cache);
  return cache.reduce(parts, {
    initial: () => ({ tokens: 0, droppableTokens: 0 }),
    next({ tokens, droppableTokens, required }, chunk, offset) {
      for (const [index, part] of chunk.entries()) {
        const size = estimateTokens([part]);
        tokens += size;
        if (part.droppable) droppableTokens += size;
        else required = { index: offset + index, earlier: required };
      }
      return { tokens, droppableTokens, required };
    },
  });
}

/** Drops as few of the oldest parts as will free so many tokens. It works from the end, so it reads only what is kept. */
function dropOldest(
  parts: readonly PromptPart[],
  { droppableTokens, required }: PromptSize,
  tokensToFree: number,
): { kept: PromptPart[]; freedTokens: number } {
  if (tokensToFree === 0) return { kept: parts.slice(), freedTokens: 0 };
  let freedTokens = droppableTokens;
  let start = parts.length;
  for (; start > 0; start--) {
    const part = parts[start - 1] as PromptPart;
    const size = part.droppable ? estimateTokens([part]) : 0;
    if (freedTokens - size < tokensToFree) break;
    freedTokens -= size;
  }
  const older: PromptPart[] = [];
  for (let next = required; next; next = next.earlier)
    if (next.index < start) older.push(parts[next.index] as PromptPart);
  return { kept: older.reverse().concat(parts.slice(start)), freedTokens };
}

/** The part with the results of its tools shortened, so that it is smaller by this share. */
function shortenToolResults(part: PromptPart, share: number): PromptPart {
  const results = (part.toolCalls ?? []).map(({ result }) => result.length);
  const total = results.reduce((sum, length) => sum + length, 0);
  const each = Math.max(Math.floor((total * (1 - share)) / results.length), minToolOutputLength);
  const toolCalls = part.toolCalls?.map((call) => ({ ...call, result: clip(call.result, each) }));
  return { ...part, toolCalls, round: undefined };
}

/** Makes a prompt and its answer fit a model's context, and never by cutting a text other than a tool's output. */
export class ContextWindow {
  readonly #llm: LlmSettings;
  readonly #cacheOwner: object;
  #size: number;
  /** Real tokens for each estimated one. */
  #density = 1;
  /** Set if a server refused a prompt without saying its size. A guessed size trims history, but causes no error. */
  #isGuess = false;
  #maxTokens: number | undefined;

  /** Windows with the same `cacheOwner` share what they have measured. A run makes new ones whenever it is given a config. */
  constructor(llm: LlmSettings, cacheOwner: object = llm) {
    this.#cacheOwner = cacheOwner;
    this.#llm = llm;
    this.#maxTokens = llm.max_token;
    this.#size = llm.context_length ?? capabilitiesOf(llm.api_type).window ?? Infinity;
  }

  get size(): number {
    return this.#size;
  }

  /** How many estimated tokens a prompt may have, with room left for the answer. */
  get allowance(): number {
    return this.#promptTokens / this.#density;
  }

  get #promptTokens(): number {
    return this.#size - Math.min(this.#maxTokens ?? defaultAnswerTokens, this.#size / 4);
  }

  fit(parts: readonly PromptPart[], overhead = 0): Fitted {
    const fitted = this.#shrink(parts, overhead);
    if (fitted) return fitted;
    const promptTokens = Math.ceil(
      (estimateTokens(parts.filter((part) => !part.droppable)) + overhead) * this.#density,
    );
    throw new TroupeError(
      "CONTEXT_OVERFLOW",
      `The prompt needs about ${promptTokens} tokens, which leaves no room for an answer in the window of ` +
        `${this.#llm.model} (${this.#size} tokens). Shorten it, or raise context_length if the model can take more.`,
      { overflow: { window: this.#size, promptTokens } },
    );
  }

  #shrink(parts: readonly PromptPart[], overhead: number): Fitted | undefined {
    const maxTokens = this.#maxTokens;
    const size = measure(parts, this.#cacheOwner);
    const total = (size.tokens + overhead) * this.#density;
    const allowance = this.#promptTokens;
    // Whole steps of half the allowance keep the prompt's start the same for many turns, so caches still hit.
    const step = allowance / 2;
    const toFree = total > allowance ? Math.ceil((total - allowance) / step) * step : 0;

    const { kept, freedTokens } = dropOldest(parts, size, toFree / this.#density);
    let freed = freedTokens * this.#density;
    const dropped = parts.length - kept.length;
    if (dropped > 0) {
      const gap = parts.findIndex((part) => part.droppable);
      kept.splice(gap, 0, { role: "user", content: leftOutNote });
    }
    const newest = kept.findLastIndex((part) => part.toolCalls);
    if (newest >= 0 && total - freed > allowance) {
      const part = kept[newest] as PromptPart;
      const tokens = estimateTokens([part]) * this.#density;
      kept[newest] = shortenToolResults(part, (total - freed - allowance) / tokens);
      freed += tokens - estimateTokens([kept[newest]]) * this.#density;
    }
    const estimate = Math.ceil(total - freed);
    const room = Math.floor(this.#size - estimate);
    if (room < Math.min(maxTokens ?? minAnswerTokens, minAnswerTokens)) {
      return this.#isGuess ? { parts: kept, maxTokens, estimate, dropped, overhead } : undefined;
    }
    return { parts: kept, maxTokens: maxTokens && Math.min(maxTokens, room), estimate, dropped, overhead };
  }

  /** Gives a smaller request after a server has refused one as too long. The same one is never sent again. */
  refit(parts: readonly PromptPart[], refused: Fitted, error: TroupeError): Fitted {
    const { window, outputLimit, promptTokens } = error.overflow ?? {};
    if (outputLimit !== undefined && outputLimit < (refused.maxTokens ?? 0)) {
      this.#maxTokens = outputLimit;
      return this.fit(parts, refused.overhead);
    }
    const counted = estimateTokens(refused.parts) + refused.overhead;
    const answer = refused.maxTokens ?? 0;
    const before = [this.#size, this.#density, this.#isGuess] as const;
    this.#isGuess = window === undefined;
    this.#size = Math.min(this.#size, window ?? Math.floor(((promptTokens ?? refused.estimate) + answer) * 0.75));
    // If it fitted by our count, our count is too low.
    const atLeast = promptTokens ?? (refused.estimate + answer <= this.#size ? (this.#size - answer) * 1.1 : 0);
    this.#density = Math.max(this.#density, (atLeast / counted) * 1.02);

    const next = this.#shrink(parts, refused.overhead);
    const isShorter = next && (next.dropped > refused.dropped || estimateTokens(next.parts) + next.overhead < counted);
    if (next && (isShorter || (next.maxTokens ?? 0) < answer)) return next;
    // A guess that did not help must not limit the next prompt.
    [this.#size, this.#density, this.#isGuess] = before;
    throw error;
  }
}
