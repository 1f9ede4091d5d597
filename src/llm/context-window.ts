import { capabilitiesOf } from "../config/api-types.js";
import type { LlmSettings } from "../config/schema.js";
import { TroupeError } from "../util/errors.js";
import { clip } from "../util/text.js";
import type { PromptPart } from "./chat.js";
import type { ToolSpec } from "./provider.js";

export interface Fitted {
  readonly parts: readonly PromptPart[];
  readonly maxTokens: number | undefined;
  readonly estimate: number;
  readonly dropped: number;
  /** Estimated tokens that go along with the parts, such as the list of tools. */
  readonly overhead: number;
}

const usualAnswer = 4096;
const leastAnswer = 64;
const leastToolOutput = 400;
const tokensPerImage = 1000;

/** A rough count that needs no tokenizer. The server has the last word: see `ContextWindow.refit`. */
export function estimateTokens(parts: readonly PromptPart[]): number {
  const tokensIn = (text?: string): number => (text === undefined ? 0 : Math.ceil(Buffer.byteLength(text) / 4) + 4);
  let sum = 0;
  for (const { content, cue, images, toolCalls = [], extra } of parts) {
    sum += tokensIn(content) + tokensIn(cue) + (images?.length ?? 0) * tokensPerImage;
    for (const call of toolCalls) sum += tokensIn(call.name + call.arguments) + tokensIn(call.result);
    for (const field of Object.values(extra ?? {})) if (typeof field === "string") sum += tokensIn(field);
  }
  return sum;
}

export function estimateTools(tools: readonly ToolSpec[] = []): number {
  return tools.length === 0 ? 0 : estimateTokens([{ role: "system", content: JSON.stringify(tools) }]);
}

/** The part with the results of its tools shortened, so that it is smaller by this share. */
function withLessOutput(part: PromptPart, share: number): PromptPart {
  const results = (part.toolCalls ?? []).map(({ result }) => result.length);
  const total = results.reduce((sum, length) => sum + length, 0);
  const each = Math.max(Math.floor((total * (1 - share)) / results.length), leastToolOutput);
  const toolCalls = part.toolCalls?.map((call) => ({ ...call, result: clip(call.result, each) }));
  return { ...part, toolCalls, round: undefined };
}

/** Makes a prompt and its answer fit a model's context, and never by cutting a text other than a tool's output. */
export class ContextWindow {
  readonly #llm: LlmSettings;
  #size: number;
  /** Real tokens for each estimated one. */
  #density = 1;
  /** Set if a server refused a prompt without saying its size. A guess trims history, but refuses nothing. */
  #isGuess = false;
  #maxTokens: number | undefined;

  constructor(llm: LlmSettings) {
    this.#llm = llm;
    this.#maxTokens = llm.max_token;
    this.#size = llm.context_length ?? capabilitiesOf(llm.api_type).window ?? Infinity;
  }

  get size(): number {
    return this.#size;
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
    const wanted = this.#maxTokens;
    const sizes = parts.map((part) => estimateTokens([part]) * this.#density);
    const total = sizes.reduce((sum, size) => sum + size, overhead * this.#density);
    const allowance = this.#size - Math.min(wanted ?? usualAnswer, this.#size / 4);
    // Whole steps of half the allowance keep the prompt's start the same for many turns, so caches still hit.
    const step = allowance / 2;
    const toFree = total > allowance ? Math.ceil((total - allowance) / step) * step : 0;

    let freed = 0;
    const kept = parts.filter((part, index) => {
      if (freed >= toFree || !part.droppable) return true;
      freed += sizes[index] as number;
      return false;
    });
    const dropped = parts.length - kept.length;
    if (dropped > 0) {
      const gap = parts.findIndex((part) => part.droppable);
      kept.splice(gap, 0, { role: "user", content: "[Older messages were left out here for lack of room.]" });
    }
    const newest = kept.findLastIndex((part) => part.toolCalls);
    if (newest >= 0 && total - freed > allowance) {
      const part = kept[newest] as PromptPart;
      const size = estimateTokens([part]) * this.#density;
      kept[newest] = withLessOutput(part, (total - freed - allowance) / size);
      freed += size - estimateTokens([kept[newest]]) * this.#density;
    }
    const estimate = Math.ceil(total - freed);
    const room = Math.floor(this.#size - estimate);
    if (room < Math.min(wanted ?? leastAnswer, leastAnswer)) {
      return this.#isGuess ? { parts: kept, maxTokens: wanted, estimate, dropped, overhead } : undefined;
    }
    return { parts: kept, maxTokens: wanted && Math.min(wanted, room), estimate, dropped, overhead };
  }

  /** Takes a server's word that a request was too long, and gives a smaller one. The same one is never sent again. */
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
    // A guess that led nowhere must not hold back the next prompt.
    [this.#size, this.#density, this.#isGuess] = before;
    throw error;
  }
}
